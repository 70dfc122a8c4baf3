package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/loopback"
)

type eraseRig struct {
	shell
	site *loopback.Site
}

func newEraseRig(t *testing.T) eraseRig {
	t.Parallel()
	site := loopback.NewSite(t)
	site.Start()
	return eraseRig{shell{T: t, dir: site.Dir}, site}
}

// discovered gives a machine in discovery that has a USB stick too.
func (r eraseRig) discovered() *loopback.Machine {
	m := r.site.NewMachine()
	m.Hardware.Disks = append(m.Hardware.Disks, inventory.Disk{Name: "sdz", Serial: "STICK", SizeBytes: 8e9, Removable: true, Contents: inventory.Data})
	m.Discover()
	return m
}

// background runs a command, and gives the function that waits for its status and all that it has printed.
func (r eraseRig) background(command string) func() string {
	done := make(chan string, 1)
	go func() {
		status, stdout, stderr := r.run(strings.Fields(command)...)
		done <- fmt.Sprintf("status %d\n%s%s", status, stderr, stdout)
	}()
	return func() string { return <-done }
}

func (r eraseRig) begin(m *loopback.Machine) (url string) {
	r.Helper()
	url = m.BootEraser()
	if status, answer := m.EraseGuard(url); status != http.StatusOK || len(answer.Disks) != 1 || answer.Disks[0] != "/dev/vda" {
		r.Fatalf("the guard got %d %+v", status, answer)
	}
	return url
}

func (r eraseRig) awaitStep(text string) {
	r.Helper()
	r.site.Eventually("an operation says "+text, func() bool { return strings.Contains(r.ok("operations"), text) })
}

var erasedVDA = inventory.DiskProgress{Device: "/dev/vda", Method: inventory.Overwrite, Percent: 100, Verified: true}

func TestAnInstalledHostIsRemovedAndErased(t *testing.T) {
	r := newEraseRig(t)
	r.write("bootd.yaml", "interface: lo\ndhcp: {mode: off}\nnetwork: {gateway: 127.0.0.254, dns: 127.0.0.53}\ndiscovery: {image: kickstart}\ninstall: {reboot: manual}\n")
	r.site.Start()
	m := r.discovered()
	m.Drop("role: worker\nhostname: w0\n", boot.StatePending)
	m.Install()
	r.has(r.background("erase w0 --force")(), "status 1", "CoreOS, installed as worker w0", `"STICK") is left out, as it is removable`, "order the erase", "nothing was done")
	r.fails("erase w0 --force --yes --disk NOPE", `no disk with the serial, WWN or link "NOPE"`)

	finished := r.background("remove w0 --erase --force --yes")
	url := r.begin(m)
	r.awaitStep("wait until its disks are erased")
	r.site.Eventually("the command has its answer", func() bool {
		return strings.Contains(r.site.Log(), "POST /api/v1/hosts/"+m.MAC.String()+"/erasure")
	})
	// It outlasts an order's lifetime, and the box.
	r.site.Skip(30 * time.Hour)
	m.Await(boot.StateInstalled, "went silent while it erased")
	r.site.RestartBox()
	m.ReportErase(url, inventory.DiskProgress{Device: "/dev/vda", Method: inventory.Overwrite, Percent: 41})
	r.awaitStep("vda 41% (overwrite)")
	if d := m.Detail(); d.Stuck != nil || d.Erasing.Disks[0].Percent != 41 {
		t.Errorf("got %+v", d.Host)
	}
	if status := r.site.NewMachine().ReportErase(url, erasedVDA); status != http.StatusForbidden {
		t.Errorf("another machine's report got %d", status)
	}
	m.ReportErase(url, erasedVDA)
	r.has(finished(), "status 0", `"DISK1") is erased by overwrite, and verified; left as it was: sdz`)

	m.Hardware.Disks[0].Contents, m.Hardware.Disks[0].Stamp = inventory.Empty, nil
	m.Discover()
	if d := m.Detail(); d.State != boot.StateDiscovered || d.Install != nil || d.Hostname == "w0" || len(d.Reasons) > 0 {
		t.Errorf("got %+v", d.Host)
	}
	m.Drop("role: worker\nhostname: w9\n", boot.StatePending)
	m.Install()
	r.ok("show w9", "Erases", "DISK1", "overwrite", "erased")
}

func TestMachinesAreErasedSideBySideWithAResultForEach(t *testing.T) {
	r := newEraseRig(t)
	good, cut, changed, stopped := r.discovered(), r.discovered(), r.discovered(), r.discovered()
	finished := r.background(fmt.Sprintf("erase --yes --quick %s %s %s %s", good.MAC, cut.MAC, changed.MAC, stopped.MAC))
	goodURL, stoppedURL := r.begin(good), r.begin(stopped)
	r.begin(cut)
	cut.Discover()

	changed.Hardware.Disks[0].Contents = inventory.Data
	if status, _ := changed.EraseGuard(changed.BootEraser()); status != http.StatusConflict {
		t.Errorf("a changed disk got %d", status)
	}
	if script := changed.Boot(); strings.Contains(script, boot.EraseArg) {
		t.Errorf("a refused machine loops:\n%s", script)
	}

	r.fails("reinstall --yes " + stopped.MAC.String())
	r.ok("erase --cancel "+stopped.MAC.String(), "cancelled")
	if status := stopped.ReportErase(stoppedURL, erasedVDA); status != http.StatusConflict {
		t.Errorf("a cancelled erase's report got %d", status)
	}
	good.ReportErase(goodURL, inventory.DiskProgress{Device: "/dev/vda", Method: inventory.Signatures, Verified: true})
	r.has(finished(), "status 1", `"DISK1") has had its signatures cleared`, `"DISK2") is not erased: the machine started again`,
		"it held nothing when the order was given", "was cancelled", "it failed for 3 of 4 hosts")
}

func TestOnlyThePlanThatWasShownIsErased(t *testing.T) {
	r := newEraseRig(t)
	unread := r.site.NewMachine()
	unread.Boot()
	r.fails("erase --yes "+unread.MAC.String(), "bootd rediscover")

	m := r.discovered()
	name := m.MAC.String()
	plan, err := r.site.Admin.PreviewErase(t.Context(), name, admin.EraseRequest{Quick: true})
	r.must(err)
	if _, err := r.site.Admin.Erase(t.Context(), name, admin.EraseRequest{Plan: plan.ID}); err == nil || m.Detail().Order != nil {
		t.Fatalf("a full erase passed for the quick one that was shown: %v", err)
	}
	op, err := r.site.Admin.Erase(t.Context(), name, admin.EraseRequest{Plan: plan.ID, Quick: true})
	r.must(err)
	url := m.BootEraser()
	r.site.RestartBox()
	if status, _ := m.EraseGuard(url); status != http.StatusConflict {
		t.Errorf("an order in doubt got %d", status)
	}
	op, err = r.site.Admin.FollowOperation(t.Context(), op, func(ops.Progress, bool) bool { return false })
	r.must(err)
	r.has(op.Error, "may be out of date")
}

func TestAnEraseBootAtAnotherAddressIsNotRepeated(t *testing.T) {
	r := newEraseRig(t)
	m := r.discovered()
	finished := r.background("erase --yes " + m.MAC.String())
	url, elsewhere := m.BootEraser(), r.site.NewMachine()
	elsewhere.Hardware = m.Hardware
	if status, _ := elsewhere.EraseGuard(url); status != http.StatusForbidden {
		t.Errorf("another address got %d", status)
	}
	if script := m.Boot(); strings.Contains(script, boot.EraseArg) {
		t.Fatalf("a refused machine loops:\n%s", script)
	}
	r.has(finished(), "status 1", "the erase has not begun", "asked for leave to erase, but")
}

func TestAnEraseIsNotCutShortByAccident(t *testing.T) {
	r := newEraseRig(t)
	m, other := r.discovered(), r.discovered()
	name := m.MAC.String()
	_, err := r.site.Admin.Erase(t.Context(), name, admin.EraseRequest{})
	r.must(err)
	r.begin(m)
	for _, command := range []string{"reboot ", "rediscover ", "power off ", "power off --yes " + other.MAC.String() + " "} {
		r.fails(command+name, "is being erased", "--force")
	}
	r.fails("power off --force "+name, "has no BMC")
	r.site.Skip(time.Hour)
	r.fails("power off "+name, "has no BMC")
}
