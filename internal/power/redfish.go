package power

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish"
	"github.com/stmcginnis/gofish/common"
	"github.com/stmcginnis/gofish/redfish"
)

const systemsPath = "/redfish/v1/Systems"

// system is the part of a ComputerSystem that power control needs. gofish's
// own type lacks ActionInfo and the allowable boot targets.
type system struct {
	ETag       string `json:"@odata.etag"`
	PowerState redfish.PowerState
	Boot       struct {
		Targets []redfish.BootSourceOverrideTarget `json:"BootSourceOverrideTarget@Redfish.AllowableValues"`
	}
	Actions struct {
		Reset struct {
			Target string
			Types  []redfish.ResetType `json:"ResetType@Redfish.AllowableValues"`
			Info   string              `json:"@Redfish.ActionInfo"`
		} `json:"#ComputerSystem.Reset"`
	}
}

// A redfishSession's client is bound to the context that it was opened with.
type redfishSession struct {
	bmc    BMC
	client *gofish.APIClient
	path   string
	// system is as isOn last read it.
	system system
}

// openRedfish uses basic authentication, which every service must have, and
// which leaves no session behind when bootd or the network fails.
func openRedfish(ctx context.Context, b BMC, address *url.URL) (controller, error) {
	origin := &url.URL{Scheme: address.Scheme, Host: address.Host}
	client, err := gofish.ConnectContext(ctx, gofish.ClientConfig{
		Endpoint:   origin.String(),
		Username:   b.Username,
		Password:   b.Password.reveal(),
		BasicAuth:  true,
		HTTPClient: newHTTPClient(origin, b.Insecure),
	})
	if err != nil {
		return nil, b.explainRedfish(err)
	}
	s := &redfishSession{bmc: b, client: client, path: address.EscapedPath()}
	if slices.Contains([]string{"", "/redfish/v1", systemsPath}, s.path) {
		err = s.findOnlySystem()
	}
	return s, err
}

func (s *redfishSession) close(context.Context) {}

func (s *redfishSession) findOnlySystem() error {
	var systems struct{ Members common.Links }
	if _, err := s.get(systemsPath, &systems); err != nil {
		return err
	}
	paths := systems.Members.ToStrings()
	switch len(paths) {
	case 0:
		return errors.New("it manages no system: give the address of the machine's own BMC")
	case 1:
		s.path = paths[0]
		return nil
	}
	return fmt.Errorf("it manages %d systems: end the address with one of %s", len(paths), s.bmc.quote(strings.Join(paths, ", ")))
}

func (s *redfishSession) get(path string, into any) (etag string, err error) {
	response, err := s.client.Get(path)
	if err != nil {
		return "", s.bmc.explainRedfish(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(into); err != nil {
		return "", s.bmc.explainRedfish(err)
	}
	return response.Header.Get("ETag"), nil
}

// discard reads an answer whose status has said it all.
func discard(response *http.Response, err error) error {
	if err == nil {
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
	return err
}

// isOn waits out PoweringOff, in which a BMC takes neither a reset nor On.
func (s *redfishSession) isOn(ctx context.Context) (bool, error) {
	for {
		s.system = system{}
		etag, err := s.get(s.path, &s.system)
		if err != nil {
			return false, err
		}
		s.system.ETag = cmp.Or(etag, s.system.ETag)
		switch s.system.PowerState {
		case "":
			return false, errors.New("it gives no power state: check that the address names a system, or try again once the BMC has started")
		case redfish.PoweringOffPowerState:
			if pause(ctx) != nil {
				return false, errors.New("the machine is still powering off: try again later")
			}
		default:
			return s.system.PowerState != redfish.OffPowerState, nil
		}
	}
}

func (s *redfishSession) switchTo(_ context.Context, on bool) error {
	if on {
		return s.post(redfish.OnResetType, redfish.ForceOnResetType)
	}
	return s.post(redfish.ForceOffResetType)
}

var errResetType = errors.New("it does not allow the reset type")

// reset never asks for GracefulRestart, which a hung machine ignores.
func (s *redfishSession) reset(ctx context.Context) error {
	err := s.post(redfish.ForceRestartResetType, redfish.PowerCycleResetType)
	if !errors.Is(err, errResetType) {
		return err
	}
	if err := ensure(ctx, s, false); err != nil {
		return err
	}
	return ensure(ctx, s, true)
}

// post sends the first of the reset types that the system allows.
func (s *redfishSession) post(choices ...redfish.ResetType) error {
	target := s.system.Actions.Reset.Target
	if target == "" {
		return errors.New("the system has no reset action: update the BMC's firmware, or use ipmi://")
	}
	allowed, err := s.resetTypes()
	if err != nil {
		return err
	}
	for _, choice := range choices {
		if len(allowed) == 0 || slices.Contains(allowed, choice) {
			body := struct{ ResetType redfish.ResetType }{choice}
			return s.bmc.explainRedfish(discard(s.client.Post(target, body)))
		}
	}
	return fmt.Errorf("%w %s, only %s: update the BMC's firmware, or use ipmi://", errResetType, choices[0], s.bmc.quote(fmt.Sprint(allowed)))
}

// resetTypes gives nothing if the service does not say. OpenBMC lists them in
// a resource of their own.
func (s *redfishSession) resetTypes() ([]redfish.ResetType, error) {
	action := s.system.Actions.Reset
	if len(action.Types) > 0 || action.Info == "" {
		return action.Types, nil
	}
	var info struct {
		Parameters []struct {
			Name            string
			AllowableValues []redfish.ResetType
		}
	}
	_, err := s.get(action.Info, &info)
	for _, parameter := range info.Parameters {
		if parameter.Name == "ResetType" {
			return parameter.AllowableValues, err
		}
	}
	return nil, err
}

// bootFromNetworkOnce leaves BootSourceOverrideMode alone: on some BMCs,
// writing it changes the firmware's mode for good.
func (s *redfishSession) bootFromNetworkOnce(ctx context.Context, _ bool) error {
	body := struct{ Boot redfish.Boot }{redfish.Boot{
		BootSourceOverrideEnabled: redfish.OnceBootSourceOverrideEnabled,
		BootSourceOverrideTarget:  redfish.PxeBootSourceOverrideTarget,
	}}
	// The ETag can go stale at any moment of a boot.
	const attempts = 3
	for attempt := 1; ; attempt++ {
		if _, err := s.isOn(ctx); err != nil {
			return err
		}
		if targets := s.system.Boot.Targets; len(targets) > 0 && !slices.Contains(targets, redfish.PxeBootSourceOverrideTarget) {
			return fmt.Errorf("it offers only %s: turn on PXE in the machine's firmware", s.bmc.quote(fmt.Sprint(targets)))
		}
		headers := map[string]string{}
		if s.system.ETag != "" {
			headers["If-Match"] = s.system.ETag
		}
		err := discard(s.client.PatchWithHeaders(s.path, body, headers))
		refusal, refused := errors.AsType[*common.Error](err)
		if !refused || refusal.HTTPReturnedStatusCode != http.StatusPreconditionFailed || attempt == attempts {
			return s.bmc.explainRedfish(err)
		}
	}
}
