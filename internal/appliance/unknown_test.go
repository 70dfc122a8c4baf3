package appliance_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

func TestOnlyKnownMachinesAreServed(t *testing.T) {
	s, earlier := start(t)
	installed, fresh := s.NewMachine(), s.NewMachine()
	earlier.Discover()
	installed.Hardware.Disks[0].Stamp = &inventory.Stamp{InstallID: "i"}
	installed.Discover()

	s.Write("bootd.yaml", strings.Replace(usual, "kickstart", "kickstart, unknown: ignore", 1))
	earlier.Await(boot.StateDiscovered, "discovery.unknown: ignore")
	bootsDisk(t, fresh)
	if code, body := earlier.Do(http.MethodPost, announceURL(s, earlier.MAC), nil); code != http.StatusForbidden || !strings.Contains(body, "bootd assign") {
		t.Errorf("its announcement got %d %s", code, body)
	}
	if got := installed.Announce().State; got != "installed" {
		t.Errorf("the installed machine is %q", got)
	}
	if _, err := s.Admin.Host(t.Context(), fresh.MAC.String()); err == nil || !strings.Contains(err.Error(), "discovery.unknown") {
		t.Errorf("show says %v", err)
	}
	if got := status(t, s).Ignored; !slices.Equal(got, []boot.MAC{earlier.MAC, fresh.MAC}) {
		t.Errorf("the status has %v", got)
	}

	_, err := s.Admin.Rediscover(t.Context(), earlier.MAC.String())
	must(t, err)
	earlier.Discover()
	bootsDisk(t, earlier)

	s.Write("profiles/two.yaml", fmt.Sprintf("mac: [\"52:54:00:00:00:01\", %q]\n", fresh.MAC))
	fresh.Await(boot.StateNew, "")
	fresh.Discover()
}

func TestAGuardOverALimitIsOnTheTimeline(t *testing.T) {
	s, m := start(t)
	m.Drop(worker, boot.StatePending)
	s.Settle()
	m.Hardware.GPUs = make([]inventory.GPU, inventory.MaxGPUs+1)
	guard(t, m, m.BootInstaller(), http.StatusBadRequest)
	if entries := fmt.Sprint(m.Detail().Timeline); !strings.Contains(entries, "more than 1024 gpus") {
		t.Errorf("the timeline is %s", entries)
	}
}
