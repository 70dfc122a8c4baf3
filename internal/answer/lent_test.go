package answer

import (
	"fmt"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/profiles"
)

const lentProfile = "role: bootstrap\nthen: control-plane\n"

func TestALentHostIsReinstalledOnceUnderItsName(t *testing.T) {
	r := newCluster(t)
	backends := func(want string) {
		t.Helper()
		if got := fmt.Sprint(r.backends(config.SectionDir, config.APIPort)); got != want {
			t.Errorf("the API's backends are %s, want %s", got, want)
		}
	}
	r.assign(0, "role: control-plane\n")
	r.is(node(1), boot.StateHeld, "or lend one of the control plane")
	name := r.is(node(0), boot.StateHeld, "0 hosts have the role bootstrap").Hostname
	r.assign(0, lentProfile)
	_, err := r.Ops.Assign(t.Context(), node(0).String(), profiles.Change{Role: boot.RoleControlPlane}, "")
	r.must(err)
	r.crash()
	r.is(node(1), boot.StatePending, "")
	r.install(node(0))
	first := r.is(node(0), boot.StateInstalled, "")
	if first.Role != boot.RoleBootstrap || first.Hostname != name || first.Host.Order != nil {
		t.Fatalf("got %+v", first.Status)
	}
	backends("[198.18.0.10 198.18.0.11 198.18.0.12]")

	r.completeBootstrap()
	r.crash()
	r.is(node(0), boot.StatePending, "reinstall")
	backends("[198.18.0.11 198.18.0.12]")
	answer, err := r.guardWith(node(0), first.Host.Inventory.Disks[0])
	if err != nil || answer.Stamp.Role != "control-plane" || answer.Stamp.Hostname != name || answer.Stamp.IP != "198.18.0.10" {
		t.Fatalf("got %+v, %v", answer, err)
	}
	backends("[198.18.0.10 198.18.0.11 198.18.0.12]")
}

func TestALentHostBesideAFullControlPlaneTouchesNoDisk(t *testing.T) {
	r := newCluster(t)
	r.assign(3, "role: master\n")
	r.assign(0, lentProfile)
	for n := range byte(4) {
		r.is(node(n), boot.StateHeld, "is full without it")
	}
	r.assign(0, "role: bootstrap\n")
	r.install(node(0))
	disk := r.is(node(0), boot.StateInstalled, "").Host.Inventory.Disks[0]
	r.completeBootstrap()
	r.assign(0, lentProfile)
	r.is(node(0), boot.StateHeld, "is full without it")
	if _, err := r.guardWith(node(0), disk); err == nil {
		t.Error("it would have become a fourth")
	}
}

func TestAssignTakesBackALentHostBesideAnotherBootstrapHost(t *testing.T) {
	r := newCluster(t)
	r.assign(3, lentProfile)
	r.is(node(1), boot.StateHeld, "`bootd assign "+node(3).String()+" control-plane`")
	_, err := r.Ops.Assign(t.Context(), node(3).String(), profiles.Change{Role: boot.RoleControlPlane}, "")
	r.must(err)
	r.crash()
	r.is(node(1), boot.StatePending, "")
}

func TestAMachineThatIsNoHostYetCanBeAssigned(t *testing.T) {
	r := newCluster(t)
	_, err := r.Ops.Assign(t.Context(), node(3).String(), profiles.Change{Role: boot.RoleControlPlane}, "")
	r.must(err)
	r.crash()
	r.is(node(3), boot.StatePending, "")
}

func TestASecondBootstrapHostIsHeldOnceTheInstallHasBegun(t *testing.T) {
	r := newCluster(t)
	r.assign(0, lentProfile)
	r.install(node(0))
	r.assign(3, "role: bootstrap\n")
	r.is(node(3), boot.StateHeld, "2 hosts have the role bootstrap")
	r.is(node(1), boot.StatePending, "")
}

func TestAControlPlaneHostTooManyIsHeldOnceTheInstallHasBegun(t *testing.T) {
	r := newCluster(t)
	r.assign(0, lentProfile)
	r.install(node(0))
	r.assign(3, "role: control-plane\n")
	r.is(node(3), boot.StateHeld, "or raise `cluster.control_planes`")
}
