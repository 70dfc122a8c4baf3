package restart_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/power/restart"
	"github.com/bootd/bootd/lab/bmc"
)

func TestAnotherMachinesBMCIsNeverUsed(t *testing.T) {
	r, machine := installed(t), new(bmc.Recorder)
	ctx, mac := t.Context(), r.m.MAC
	r.behind(bmc.Redfish{Identities: []bmc.Identity{{Serial: "SYS2"}}}, machine)
	r.order()
	second := func(_ any, err error) error { return err }
	for name, err := range map[string]error{
		"status":   second(r.Restarter.Powered(ctx, mac)),
		"restart":  second(r.Restarter.Restart(ctx, mac)),
		"off":      second(r.Restarter.PowerOff(ctx, mac, false)),
		"cut":      r.Restarter.Switch(ctx, mac, false),
		"on":       r.Restarter.Switch(ctx, mac, true),
		"shutdown": r.Restarter.Shutdown(ctx, mac),
	} {
		for _, want := range []string{`"SYS1"`, `"SYS2"`, "correct `bmc.address`"} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v lacks %s", name, err, want)
			}
		}
	}
	r.saw(machine, "disk")

	address := r.m.View().Profile.BMC.Address
	r.m.SetProfile(worker + "bmc: {username: admin, password_file: password, insecure: true, check_identity: false, address: '" + address + "'}\n")
	r.Must(r.Restarter.Switch(ctx, mac, false))
	r.saw(machine, "disk off")
}

func TestStatusSaysWhetherTheMachineWasRecognised(t *testing.T) {
	for serial, want := range map[string]bool{"sys1": true, "To Be Filled By O.E.M.": false} {
		r := installed(t)
		r.behind(bmc.Redfish{Identities: []bmc.Identity{{Serial: serial}}}, new(bmc.Recorder))
		if got, err := r.Restarter.Status(t.Context(), r.m.MAC); err != nil || !got.On || got.Verified != want {
			t.Errorf("%s: got %+v, %v", serial, got, err)
		}
	}
}

func TestNoOtherWayIsTriedAfterAnUnconfirmedReset(t *testing.T) {
	r, machine := installed(t), new(bmc.Recorder)
	r.behind(bmc.Redfish{Quirks: []bmc.Quirk{bmc.HangsUpOnReset}}, machine)
	r.order()
	_, err := r.Restarter.Restart(t.Context(), r.m.MAC)
	failure, _ := errors.AsType[restart.Error](err)
	if failure.Outcome != restart.Failed || !failure.Unconfirmed || strings.Contains(err.Error(), "SSH") {
		t.Errorf("got %#v: %[1]v", err)
	}
	r.saw(machine, "disk off network")
}
