package power

import (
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

type link struct {
	Path string `json:"@odata.id"`
}

// listed leaves out the items of a list that were not text.
func listed(values []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "" })
}

// system is the part of a ComputerSystem that power control needs.
type system struct {
	ETag                    string `json:"@odata.etag"`
	PowerState              string
	UUID, SerialNumber, SKU string
	Settings                struct{ SettingsObject link } `json:"@Redfish.Settings"`
	Boot                    struct {
		override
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
	_, err := s.get(ctx, serviceRoot, &struct{}{})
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
	var systems struct{ Members []link }
	if _, err := s.get(ctx, systemsPath, &systems); err != nil {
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

func (s *redfishSession) identity(ctx context.Context) (Identity, error) {
	_, err := s.state(ctx)
	return Identity{UUID: s.system.UUID, Serial: s.system.SerialNumber, SKU: s.system.SKU}, err
}

func (s *redfishSession) state(ctx context.Context) (state, error) {
	s.system = system{}
	_, err := s.get(ctx, s.path, &s.system)
	if err != nil {
		return stateOff, err
	}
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

// reset never asks for GracefulRestart, which a hung machine ignores.
func (s *redfishSession) reset(ctx context.Context) error {
	return s.post(ctx, "ForceRestart", "PowerCycle")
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
	cause := "only " + s.bmc.quote(fmt.Sprint(allowed))
	for _, choice := range choices {
		if len(allowed) > 0 && !slices.Contains(allowed, choice) {
			continue
		}
		_, err := s.call(ctx, request{method: http.MethodPost, path: target, body: `{"ResetType":"` + choice + `"}`}, nil)
		if !refusedFor(err, "ValueNotInList", "ActionParameterNotSupported") {
			return err
		}
		cause = "and refuses it when asked"
	}
	return fmt.Errorf("%w %s, %s: update the BMC's firmware, or use ipmi://", errResetType, choices[0], cause)
}

// resetTypes gives nothing if the service does not say. OpenBMC lists them in
// a resource of their own.
func (s *redfishSession) resetTypes(ctx context.Context) ([]string, error) {
	action := s.system.Actions.Reset
	if len(action.Types) > 0 || action.Info == "" {
		return listed(action.Types), nil
	}
	var info struct {
		Parameters []struct {
			Name            string
			AllowableValues []string
		}
	}
	_, err := s.get(ctx, action.Info, &info)
	if errors.Is(err, errNoResource) {
		return nil, nil
	}
	for _, parameter := range info.Parameters {
		if parameter.Name == "ResetType" {
			return listed(parameter.AllowableValues), err
		}
	}
	return nil, err
}
