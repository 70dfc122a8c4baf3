package power

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const (
	serviceRoot = "/redfish/v1/"
	systemsPath = serviceRoot + "Systems"
)

// system is the part of a ComputerSystem that power control needs.
type system struct {
	ETag       string `json:"@odata.etag"`
	PowerState string
	Boot       struct {
		Targets []string `json:"BootSourceOverrideTarget@Redfish.AllowableValues"`
	}
	Actions struct {
		Reset struct {
			Target string
			Types  []string `json:"ResetType@Redfish.AllowableValues"`
			Info   string   `json:"@Redfish.ActionInfo"`
		} `json:"#ComputerSystem.Reset"`
	}
}

type redfishSession struct {
	bmc BMC
	// origin is the BMC's scheme, host and port, and path the system's.
	origin, path string
	// system is as state last read it.
	system system
	// certificate is the fingerprint of the one that came with the last answer, if any.
	certificate string
}

// openRedfish first asks for the service root, which takes no login, so that the
// password goes to nothing but a Redfish service, and only once its certificate is pinned.
func openRedfish(ctx context.Context, b BMC, address *url.URL) (controller, error) {
	s := &redfishSession{bmc: b, origin: (&url.URL{Scheme: address.Scheme, Host: address.Host}).String(), path: address.EscapedPath()}
	_, err := s.call(ctx, http.MethodGet, serviceRoot, "", &struct{}{})
	if err == nil && b.Certificate != nil && s.certificate != "" {
		err = b.Certificate.learn(s.certificate)
	}
	if err == nil && slices.Contains([]string{"", "/redfish/v1", systemsPath}, s.path) {
		err = s.findOnlySystem(ctx)
	}
	return s, err
}

func (s *redfishSession) close(context.Context) {}

func (s *redfishSession) findOnlySystem(ctx context.Context) error {
	var systems struct {
		Members []struct {
			Path string `json:"@odata.id"`
		}
	}
	if _, err := s.call(ctx, http.MethodGet, systemsPath, "", &systems); err != nil {
		return err
	}
	switch len(systems.Members) {
	case 0:
		return errors.New("it manages no system: give the address of the machine's own BMC")
	case 1:
		s.path = systems.Members[0].Path
		return nil
	}
	var paths []string
	for _, member := range systems.Members {
		paths = append(paths, member.Path)
	}
	return fmt.Errorf("it manages %d systems: end the address with one of %s", len(paths), s.bmc.quote(strings.Join(paths, ", ")))
}

func (s *redfishSession) state(ctx context.Context) (state, error) {
	s.system = system{}
	etag, err := s.call(ctx, http.MethodGet, s.path, "", &s.system)
	if err != nil {
		return stateOff, err
	}
	s.system.ETag = cmp.Or(etag, s.system.ETag)
	switch s.system.PowerState {
	case "":
		return stateOff, errors.New("it gives no power state: check that the address names a system, or try again once the BMC has started")
	case "Off":
		return stateOff, nil
	case "PoweringOff":
		return stateStopping, nil
	}
	return stateOn, nil
}

// shutdown falls back on the button itself, which is all that iLO 4 has.
func (s *redfishSession) shutdown(ctx context.Context) error {
	err := s.post(ctx, "GracefulShutdown", "PushPowerButton")
	if errors.Is(err, errResetType) {
		return ErrNoShutdown
	}
	return err
}

func (s *redfishSession) switchTo(ctx context.Context, on bool) error {
	if on {
		return s.post(ctx, "On", "ForceOn")
	}
	return s.post(ctx, "ForceOff")
}

var errResetType = errors.New("it does not allow the reset type")

// reset never asks for GracefulRestart, which a hung machine ignores.
func (s *redfishSession) reset(ctx context.Context) error {
	err := s.post(ctx, "ForceRestart", "PowerCycle")
	if !errors.Is(err, errResetType) {
		return err
	}
	if err := ensure(ctx, s, false); err != nil {
		return err
	}
	return ensure(ctx, s, true)
}

// post sends the first of the reset types that the system allows.
func (s *redfishSession) post(ctx context.Context, choices ...string) error {
	target := s.system.Actions.Reset.Target
	if target == "" {
		return errors.New("the system has no reset action: update the BMC's firmware, or use ipmi://")
	}
	allowed, err := s.resetTypes(ctx)
	if err != nil {
		return err
	}
	for _, choice := range choices {
		if len(allowed) == 0 || slices.Contains(allowed, choice) {
			_, err := s.call(ctx, http.MethodPost, target, `{"ResetType":"`+choice+`"}`, nil)
			return err
		}
	}
	return fmt.Errorf("%w %s, only %s: update the BMC's firmware, or use ipmi://", errResetType, choices[0], s.bmc.quote(fmt.Sprint(allowed)))
}

// resetTypes gives nothing if the service does not say. OpenBMC lists them in
// a resource of their own.
func (s *redfishSession) resetTypes(ctx context.Context) ([]string, error) {
	action := s.system.Actions.Reset
	if len(action.Types) > 0 || action.Info == "" {
		return action.Types, nil
	}
	var info struct {
		Parameters []struct {
			Name            string
			AllowableValues []string
		}
	}
	_, err := s.call(ctx, http.MethodGet, action.Info, "", &info)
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
	const body = `{"Boot":{"BootSourceOverrideEnabled":"Once","BootSourceOverrideTarget":"Pxe"}}`
	// The ETag can go stale at any moment of a boot.
	const attempts = 3
	for attempt := 1; ; attempt++ {
		if _, err := settled(ctx, s); err != nil {
			return err
		}
		if targets := s.system.Boot.Targets; len(targets) > 0 && !slices.Contains(targets, "Pxe") {
			return fmt.Errorf("it offers only %s: turn on PXE in the machine's firmware", s.bmc.quote(fmt.Sprint(targets)))
		}
		_, err := s.call(ctx, http.MethodPatch, s.path, body, nil)
		if !errors.Is(err, errStale) || attempt == attempts {
			return err
		}
	}
}
