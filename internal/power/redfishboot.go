package power

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// overrideAttempts is how often an override is written before bootd gives up on a
// BMC that does not keep it.
const overrideAttempts = 4

// override is the part of a system's Boot that bootd writes.
type override struct {
	Enabled string `json:"BootSourceOverrideEnabled,omitempty"`
	Target  string `json:"BootSourceOverrideTarget,omitempty"`
	Mode    string `json:"BootSourceOverrideMode,omitempty"`
}

// isPXE also holds for a BMC that does not say.
func (o override) isPXE() bool {
	return o.Enabled != "Disabled" && (o.Target == "Pxe" || o.Target == "")
}

// bootFromNetworkOnce reads the override back, as some BMCs answer 204 and store
// something else (bmc-toolbox/bmclib, pull request 459). It names the mode only
// once that has proved necessary: iLO refuses the property, and on some BMCs it
// changes the firmware's mode for good.
func (s *redfishSession) bootFromNetworkOnce(ctx context.Context, next Boot) error {
	if _, err := settled(ctx, s); err != nil {
		return err
	}
	targets := listed(s.system.Boot.Targets)
	if len(targets) > 0 && !slices.Contains(targets, "Pxe") {
		return fmt.Errorf("it offers only %s: turn on PXE in the machine's firmware", s.bmc.quote(fmt.Sprint(targets)))
	}
	path, err := s.overridePath(ctx)
	if err != nil {
		return err
	}
	// The mode is the one that the BMC had, unless the machine is known to start by UEFI.
	mode := s.system.Boot.Mode
	if next.UEFI && !next.Guessed {
		mode = "UEFI"
	}
	want := override{Enabled: "Once", Target: "Pxe"}
	written := false
	err = retry(ctx, overrideAttempts, func() error {
		err := s.patch(ctx, path, want)
		if refusedFor(err, "BootSourceOverrideMode") && want.Mode == "" {
			want.Mode = mode
			return transient{err}
		}
		if err != nil {
			return err
		}
		written = true
		got, err := s.readOverride(ctx, path)
		if err != nil {
			return err
		}
		rightMode := got.Mode == "" || mode == "" || got.Mode == mode || got.Mode == "Legacy" && !next.UEFI
		if got.isPXE() && rightMode {
			return nil
		}
		if !rightMode {
			want.Mode = mode
		}
		return transient{fmt.Errorf("it takes the override but does not keep it, and shows %q: update or reset the BMC, or use ipmi://",
			s.bmc.quote(got.Enabled+" "+got.Target+" "+got.Mode))}
	})
	if err != nil && written {
		// Half an override would spoil the next boot. The first error is the one to mend.
		_ = s.patch(ctx, path, override{Enabled: "Disabled", Target: "Pxe", Mode: want.Mode})
	}
	return err
}

// overridePath gives the system's settings object if that has the override, as in
// iDRAC 10 and AMI, and else the system (openstack/sushy, set_system_boot_options).
func (s *redfishSession) overridePath(ctx context.Context) (string, error) {
	path := s.system.Settings.SettingsObject.Path
	if path == "" {
		return s.path, nil
	}
	var settings struct{ Boot map[string]any }
	_, err := s.get(ctx, path, &settings)
	if err != nil && !errors.Is(err, errNoResource) {
		return "", err
	}
	if _, found := settings.Boot["BootSourceOverrideTarget"]; found {
		return path, nil
	}
	return s.path, nil
}

// readOverride gives what the next boot will follow. A settings object holds only
// what is pending, so an override that has left it may be in force on the system.
func (s *redfishSession) readOverride(ctx context.Context, path string) (override, error) {
	if _, err := s.state(ctx); err != nil || path == s.path {
		return s.system.Boot.override, err
	}
	var settings system
	_, err := s.get(ctx, path, &settings)
	pending, current := settings.Boot.override, s.system.Boot.override
	if pending.Target == "" || !pending.isPXE() && current.Target == "Pxe" {
		return current, err
	}
	pending.Mode = cmp.Or(pending.Mode, current.Mode)
	return pending, err
}

// patch tries each If-Match that some BMC insists on (openstack/sushy, _etag_handler).
// It reads the ETag afresh each time, as that can go stale at any moment of a boot.
func (s *redfishSession) patch(ctx context.Context, path string, boot override) error {
	body, err := json.Marshal(map[string]override{"Boot": boot})
	if err != nil {
		return err
	}
	// A tag that keeps changing gets three tries as it is given.
	const asGiven, steps = 3, 6
	tried := map[string]bool{}
	for step := range steps {
		var resource system
		header, err := s.get(ctx, path, &resource)
		if err != nil {
			return err
		}
		tag := cmp.Or(header, resource.ETag)
		forms := []string{tag, strings.TrimPrefix(tag, "W/"), "", "*"}[max(0, step+1-asGiven):]
		i := slices.IndexFunc(forms, func(form string) bool { return !tried[form] })
		if i < 0 {
			break
		}
		tried[forms[i]] = true
		_, err = s.call(ctx, request{method: http.MethodPatch, path: path, body: string(body), ifMatch: forms[i]}, nil)
		if refusedFor(err, "UnableToModifyDuringSystemPOST") {
			return fmt.Errorf("%w: %w", errInPOST, err)
		}
		if !errors.Is(err, errETag) {
			return err
		}
	}
	return errETag
}
