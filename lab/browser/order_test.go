//go:build real

package browser

import (
	"slices"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/loopback"
)

const (
	onFirstDisk = "role: worker\nhostname: w0\ndisk: {serial: DISK1}\n"
	onDataDisk  = "role: worker\nhostname: w0\ndisk: {path: /dev/disk/by-id/data}\n"
	ownScript   = "#!ipxe\nexit\n"

	planCard  = "[aria-label=Plan]"
	orderCard = "[aria-label^='What the order']"
	formFault = "dialog [role=alert]"
)

// withHostileDisk gives a discovered machine whose second disk, vdb, holds data
// and has markup in its model, serial and label.
func withHostileDisk(site *loopback.Site) *loopback.Machine {
	m := site.NewMachine()
	m.Hardware.System = inventory.System{Product: markup("product"), Serial: markup("chassis")}
	m.Hardware.Disks = append(m.Hardware.Disks, inventory.Disk{
		Name: "vdb", Model: markup("model"), Serial: markup("serial"), SizeBytes: 4e12, Links: []string{"/dev/disk/by-id/data"},
		Contents: inventory.Data, Filesystem: inventory.Filesystem{Type: "ntfs", Label: markup("label")},
	})
	m.Discover()
	return m
}

// losesHostileDisk waits until an element has a plan that gives up that disk.
func (b *tab) losesHostileDisk(selector string) {
	b.t.Helper()
	b.shows(selector+" .lost", "vdb", "4 TB", "NTFS", "data at stake")
	b.asText(selector+" .lost", "model", "serial", "label")
	b.asText(selector+" .machine", "product", "chassis")
}

// givenUp names the disks whose data the host's order gives up. The order must be in force.
func givenUp(t *testing.T, m *loopback.Machine) []string {
	t.Helper()
	d := m.Detail()
	if !d.Ordered {
		t.Fatalf("no order is in force: %s", d.Reason)
	}
	var names []string
	for _, change := range d.Order.Plan.Disks {
		if change.Destroys {
			names = append(names, change.Name)
		}
	}
	slices.Sort(names)
	return names
}

func wantGivenUp(t *testing.T, m *loopback.Machine, want ...string) {
	t.Helper()
	if got := givenUp(t, m); !slices.Equal(got, want) {
		t.Errorf("the order gives up %v, not %v", got, want)
	}
}

func wantNoOrder(t *testing.T, m *loopback.Machine) {
	t.Helper()
	if order := m.Detail().Order; order != nil {
		t.Fatalf("there is an order: %+v", order)
	}
}

// installed gives w0, installed on its first disk, and a tab on its page.
func installed(t *testing.T) (*loopback.Machine, *tab) {
	t.Helper()
	site := started(t)
	m := withHostileDisk(site)
	m.Drop(onFirstDisk, boot.StatePending)
	m.Install()
	b := open(t, site, pageOf(m))
	b.shows(".title", "installed")
	return m, b
}

func (b *tab) clearFault() {
	b.t.Helper()
	eval[bool](b, "!document.querySelectorAll(%q).forEach(e => e.replaceChildren())", formFault)
}

func TestReinstallingNeedsTheHostname(t *testing.T) {
	m, b := installed(t)
	b.lacks(".plan")
	b.choose(action("reinstall"))
	b.shows("dialog .lost", "vda", "480 GB", "DISK1", "CoreOS, installed as worker w0", "Erased, and CoreOS is installed on it")
	b.shows("dialog", "No other disk is changed", "What is on vda is given up")
	if eval[bool](b, "/vdb|only if/.test(document.querySelector('dialog').textContent)") {
		t.Error("the form speaks of a disk that is left alone")
	}
	for _, wrong := range []string{"", "w", "W0", "w01"} {
		b.clearFault()
		b.retype(wrong + kb.Enter)
		b.shows(formFault, "Nothing was ordered")
	}
	wantNoOrder(t, m)

	b.retype("w0" + kb.Enter)
	b.shows("main .notice", "A reinstall is ordered")
	b.shows("[aria-label='Plan, as ordered'] .lost", "vda", "DISK1")
	b.lacks("dialog")
	b.lacks(action("reinstall"))
	wantGivenUp(t, m, "vda")

	b.choose(action("cancel"))
	b.shows(".title", "installed")
	b.lacks(".plan")
	wantNoOrder(t, m)
}

func TestAChangedPlanNeedsANewYes(t *testing.T) {
	m, b := installed(t)
	b.choose(action("reinstall"))
	b.shows("dialog", "What is on vda is given up")
	m.Drop(onDataDisk, boot.StateInstalled)

	b.press("w0", kb.Enter)
	b.shows(formFault, "Nothing was ordered", "the plan has changed")
	b.losesHostileDisk("dialog")
	b.shows("dialog .lost", "vda", "a second CoreOS would stop the first boot")
	b.shows("dialog", "What is on vdb and vda is given up")
	b.look("", "")
	b.press(kb.Enter)
	b.shows(formFault, "type w0 exactly")
	wantNoOrder(t, m)

	b.press("w0", kb.Enter)
	b.shows("[role=status]", "Ordered")
	wantGivenUp(t, m, "vda", "vdb")
}

func TestAHostHeldForDataCanBeOrdered(t *testing.T) {
	site := started(t)
	m := withHostileDisk(site)
	m.Drop(onDataDisk, boot.StateHeld)
	b := open(t, site, pageOf(m))
	b.losesHostileDisk(planCard)

	// The plan stays the same, and the name that is asked for is no longer this host's.
	b.choose(action("reinstall"))
	b.losesHostileDisk("dialog")
	m.Drop("role: worker\nhostname: w1\ndisk: {path: /dev/disk/by-id/data}\n", boot.StateHeld)
	b.shows(".title", "w1")
	b.press("w0", kb.Enter)
	b.shows(formFault, "Nothing was ordered", "now called w1")
	wantNoOrder(t, m)
	b.press(kb.Escape)
	b.lacks("dialog")

	b.choose(action("reinstall"))
	b.shows("dialog", "Reinstall w1")
	b.press("w1", kb.Enter)
	b.shows(".title", "pending", "ordered")
	wantGivenUp(t, m, "vdb")
	m.Install()
	b.shows(".title", "installed")
}

func TestAnOrderThatFallsShortIsPlacedAgain(t *testing.T) {
	m, b := installed(t)
	_, err := b.site.Admin.Order(t.Context(), "w0", admin.Agreement{})
	must(t, err)
	b.shows(".title", "ordered")

	b.openForm(action("assign"))
	b.shows("dialog .notice", "held until it is ordered again")
	b.pick("disk", "vdb")
	b.choose("dialog .primary")
	b.shows(".title", "held")
	b.losesHostileDisk(planCard)
	b.shows(orderCard, "vda", "gives up no other data")
	wantGivenUp(t, m, "vda")
	b.look("", "")

	b.shows(action("reinstall"), "Order again")
	b.choose(action("reinstall"))
	b.losesHostileDisk("dialog")
	b.press("w0", kb.Enter)
	b.shows(".title", "pending")
	wantGivenUp(t, m, "vda", "vdb")
}

func TestAnUnconfirmedOrderIsConfirmedOrCancelled(t *testing.T) {
	m, b := installed(t)
	m.Drop(onDataDisk, boot.StateInstalled)
	_, err := b.site.Admin.Order(t.Context(), "w0", admin.Agreement{})
	must(t, err)
	b.expected = []string{"net::ERR_"}
	restart := func() {
		b.shows(".title", "pending", "ordered")
		b.site.RestartBox()
		b.shows(".title", "installed", "order unconfirmed")
		b.shows("main .notice", "The order waits to be confirmed", "allows nothing")
	}

	restart()
	b.losesHostileDisk(orderCard)
	b.look("", "")
	b.shows(action("reinstall"), "Confirm order")
	b.choose(action("reinstall"))
	b.losesHostileDisk("dialog")
	b.press("w0", kb.Enter)
	b.lacks("dialog")
	wantGivenUp(t, m, "vda", "vdb")

	restart()
	b.choose(action("cancel"))
	b.lacks(orderCard)
	wantNoOrder(t, m)
}

func TestThePagesPlanFollowsTheFiles(t *testing.T) {
	site := started(t)
	m := withHostileDisk(site)
	b := open(t, site, pageOf(m))
	b.shows(".title", "discovered")
	b.lacks(".plan")

	m.Drop("role: worker\nhostname: w0\ndisk: {serial: MISSING}\n", boot.StateHeld)
	b.shows(planCard, "It cannot start yet", "no fixed disk matches")
	b.choose(action("reinstall"))
	b.shows("dialog", "It cannot start yet", "no fixed disk matches", "No data is given up")
	b.press(kb.Escape)

	m.Drop(onFirstDisk, boot.StatePending)
	b.shows(planCard+" li:not(.lost)", "vda", "nothing", "empty")

	// This edit changes neither the host's state nor its reason.
	m.Drop(onDataDisk+"overwrite: true\n", boot.StatePending)
	b.losesHostileDisk(planCard)
}

func TestAPlanShowsWhatTheConfigDoesToOtherDisks(t *testing.T) {
	site := started(t)
	m := site.NewMachine()
	m.Hardware.System = inventory.System{Vendor: "Dell", Product: "PowerEdge R650", Serial: "7QX2K93"}
	m.Hardware.Disks = []inventory.Disk{
		{Name: "sda", Model: "MZ7L3480", Serial: "S6KSNE0T100", SizeBytes: 480e9, Contents: inventory.Empty},
		{
			Name: "sdb", Model: "ST4000NM000A", Serial: "WS20J4RT", WWN: "0x5000c500d3a1f2b7", SizeBytes: 4e12,
			Links:    []string{"/dev/disk/by-id/wwn-0x5000c500d3a1f2b7"},
			Contents: inventory.Data, Filesystem: inventory.Filesystem{Type: "xfs", Label: "archive"},
		},
	}
	m.Discover()
	site.Write("profiles/groups/storage.yaml", "labels: {pool: storage}\n")
	storage := func(wipe string) {
		site.Write("profiles/groups/storage.bu", "variant: fcos\nversion: 1.4.0\nstorage: {filesystems: [{device: /dev/disk/by-id/wwn-0x5000c500d3a1f2b7, "+
			"format: xfs, path: /var/lib/containers, with_mount_unit: true, wipe_filesystem: "+wipe+"}]}\n")
	}
	storage("true")
	m.Drop("role: worker\nhostname: worker1\ngroup: storage\ndisk: {serial: S6KSNE0T100}\n", boot.StateHeld)

	b := open(t, site, pageOf(m))
	b.choose(action("reinstall"))
	b.shows("dialog .machine", "PowerEdge R650", "serial 7QX2K93")
	b.shows("dialog li:not(.lost)", "sda", "CoreOS is installed on it")
	b.shows("dialog .lost", "sdb", "WS20J4RT", "0x5000c500d3a1f2b7", `XFS "archive"`)
	b.look("dashboard-reinstall.png", "light")
	b.press(kb.Escape)
	b.lacks("dialog")

	storage("false")
	b.choose(action("reinstall"))
	b.shows("dialog .notice", "Warning", "used again with all that it holds")
}

func TestAnOrderWithNoInventorySaysWhatItCovers(t *testing.T) {
	site := started(t)
	m := site.NewMachine()
	m.Drop(onFirstDisk, boot.StatePending)
	b := open(t, site, pageOf(m))
	b.shows(planCard, "bootd has not read its disks", "made when the installer boots")

	const covers = "covers only the host's own stamped install and empty disks"
	b.choose(action("reinstall"))
	b.shows("dialog", "bootd has not read its disks", covers)
	b.press("w0", kb.Enter)
	b.shows("[aria-label='Plan, as ordered']", covers)
	wantGivenUp(t, m)
}

func TestAnOrderForAScriptGivesUpEveryDisk(t *testing.T) {
	site := started(t)
	m := withHostileDisk(site)
	site.Write("profiles/"+m.MAC.Dashes()+".ipxe", ownScript)
	m.Drop("role: worker\nhostname: w0\n", boot.StateHeld)
	b := open(t, site, pageOf(m))
	b.shows(planCard, "may write any disk")

	b.choose(action("reinstall"))
	b.shows("dialog", "its own script", "may write any disk", "vda")
	b.losesHostileDisk("dialog")
	b.press("w0", kb.Enter)
	b.shows(".title", "pending", "ordered")
	wantGivenUp(t, m, "vdb")
}
