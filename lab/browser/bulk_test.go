//go:build real

package browser

import (
	"fmt"
	"slices"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/loopback"
)

// toggle ticks or unticks hosts in the list.
func (b *tab) toggle(machines ...*loopback.Machine) {
	b.t.Helper()
	for _, m := range machines {
		box := rowOf(m) + " [type=checkbox]"
		b.shows(box)
		eval[bool](b, "!document.querySelector(%q).click()", box)
	}
}

func resultOf(m *loopback.Machine) string { return ".results li[data-key='" + m.MAC.String() + "']" }

func (b *tab) closeForm() {
	b.t.Helper()
	b.press(kb.Escape)
	b.lacks("dialog")
}

func TestDiscoveredMachinesAreGivenRolesAndInstalled(t *testing.T) {
	site := withGroup(t, "overwrite: true\n")
	var machines []*loopback.Machine
	for i := range 5 {
		m := site.NewMachine()
		m.Hardware.System = inventory.System{Vendor: "Dell", Product: "PowerEdge R650", Serial: fmt.Sprint("7QX2K9", i)}
		m.Hardware.Interfaces[0].LLDP = inventory.Neighbour{Switch: "tor-a", Port: fmt.Sprint("Ethernet", i+1)}
		if i == 4 {
			m.Hardware.Disks[0].Contents = inventory.Data
		}
		m.Discover()
		machines = append(machines, m)
	}
	b := open(t, site, "")
	b.toggle(machines[:3]...)
	b.openForm(action("assign"))
	b.choose("dialog .primary")
	b.shows(".fault", "Choose what to change")
	b.pick("role", "control-plane")
	b.look("", "")
	b.choose("dialog .primary")
	b.shows("dialog + dialog", "7QX2K92", "Ethernet3", "CoreOS is installed on it", "Saving destroys nothing")
	b.choose("dialog + dialog .primary")
	b.shows("dialog [role=status]", "Done for 3 hosts")
	b.look("", "")
	b.closeForm()

	b.toggle(machines...)
	b.openForm(action("assign"))
	b.pick("role", "worker")
	b.chooseLast("group")
	b.choose("dialog .primary")
	b.shows(question, "the role worker and the group scratch", "What is on 1 disk of 1 host is given up")
	b.look("dashboard-many.png", "light")
	b.choose(question + " .destroy")
	b.shows(formFault, "Nothing was saved")
	if machines[3].Detail().Profile != "" {
		t.Fatal("a profile was saved without a yes")
	}
	b.fill("confirm", "wipe "+machines[4].MAC.String()+kb.Enter)
	b.shows(resultOf(machines[4]), "done", "Saved profiles/", "is pending")
	b.shows("dialog [role=status]", "Done for 2 hosts")
	b.closeForm()

	for i, m := range machines {
		m.Await(boot.StatePending, "")
		m.Install()
		b.shows(rowOf(m), "installed", []string{"control-plane", "worker"}[i/3])
	}
}

func TestEachOfManyHostsGetsItsOwnResult(t *testing.T) {
	site := started(t)
	good, _ := withChassis(t, site)
	bad := site.NewMachine()
	bad.Drop("role: worker\nhostname: w1\nbmc: {address: 'redfish://127.0.0.1:1', username: admin, password_file: secrets/missing}\n", boot.StatePending)
	b := open(t, site, "")
	b.expected = []string{"409", "503"}
	b.toggle(good, bad)
	for _, name := range []string{"power", "reboot"} {
		b.openForm(action(name))
		if name == "power" {
			b.pick("action", "Switch on")
		}
		b.choose("dialog .primary")
		b.shows(resultOf(good), "done", "BMC")
		b.shows(resultOf(bad), "failed", "secrets/missing")
		b.shows("dialog [role=status]", "It failed for 1 of 2 hosts: w1")
		b.closeForm()
		b.shows("main .notice.red", "failed for 1 of 2")
	}
}

func TestNodesGoInTurnAndAControlPlaneIsKept(t *testing.T) {
	site, _, machines := withNodes(t)
	cp0, cp1, cp2, w0, w1 := machines[0], machines[1], machines[2], machines[3], machines[4]
	b := open(t, site, "")
	b.toggle(cp0, cp1)
	b.openForm(action("remove"))
	b.shows("dialog", "bootd refuses", "leaves one control-plane node")
	b.lacks("dialog .destroy")
	b.closeForm()
	b.toggle(cp2)
	b.openForm(action("erase"))
	b.choose("dialog .primary")
	b.shows("dialog + dialog", "bootd refuses", "a whole control plane")
	b.press(kb.Escape)
	b.lacks("dialog + dialog")
	b.closeForm()
	b.openForm(action("reboot"))
	b.choose("dialog .primary")
	b.shows("dialog + dialog", "cannot spare cp0, cp1, cp2")
	b.press(kb.Escape)
	b.lacks("dialog + dialog")
	b.closeForm()
	wantNoOperation(t, site)

	b.toggle(cp1, cp2, w0, w1)
	b.openForm(action("reinstall"))
	b.shows("dialog", "stops the rest: w0, w1, cp0.", "What is on 3 disks of 3 hosts")
	b.fill("confirm", "reinstall 3 hosts"+kb.Enter)
	b.shows("dialog [role=status]", "has begun 3 operations")
	b.shows(resultOf(w1)+" .operation", "The reinstall of w1", "the reinstall of w0")
	b.shows(resultOf(cp0)+" .operation", "The reinstall of cp0", "the reinstall of w1")
	b.look("", "")
	all, err := site.Admin.Operations(t.Context())
	must(t, err)
	if len(all) != 3 || slices.ContainsFunc(all[1:], func(op ops.Progress) bool { return op.Steps[0].State == ops.Done }) {
		t.Errorf("the later nodes do not wait: %+v", all)
	}
}

func TestOneHostThatWouldBeRefusedStopsAll(t *testing.T) {
	site := started(t)
	worker, stranger := site.NewMachine(), site.NewMachine()
	worker.Discover()
	worker.Drop("role: worker\nhostname: w0\n", boot.StatePending)
	stranger.Discover()
	b := open(t, site, "")
	b.expected = []string{"409"}
	b.toggle(worker, stranger)
	b.openForm(action("remove"))
	b.shows("dialog", "nothing to remove", "nothing is done for any host")
	b.lacks("dialog .destroy, " + action("force"))
	b.closeForm()

	b.openForm(action("erase"))
	b.choose("dialog .primary")
	b.fill("confirm", "erase 2 hosts"+kb.Enter)
	for _, m := range []*loopback.Machine{worker, stranger} {
		url := m.BootEraser()
		m.EraseGuard(url)
		m.ReportErase(url, inventory.DiskProgress{Device: "/dev/vda", Method: inventory.Overwrite, Percent: 100, Verified: true})
		b.shows(resultOf(m)+" .operation header", "done")
	}
}
