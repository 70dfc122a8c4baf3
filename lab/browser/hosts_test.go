//go:build real

package browser

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/bmc"
	"github.com/bootd/bootd/lab/loopback"
)

// similarServers discovers six machines that differ only at the ends of long names.
func similarServers(site *loopback.Site) (machines []*loopback.Machine) {
	for i := range 6 {
		m := site.NewMachine()
		m.Hardware.System = inventory.System{Vendor: "Hewlett Packard Enterprise", Product: "ProLiant DL360 Gen10 Plus", Serial: fmt.Sprint("CZ2D256-0B7Q-RACK04-00", i)}
		m.Hardware.Interfaces[0].LLDP = inventory.Neighbour{Switch: "qfx5120-a.rack04.example.net", Port: fmt.Sprint(520 + i), PortDescription: fmt.Sprint("xe-0/0/", i)}
		m.Discover()
		machines = append(machines, m)
	}
	return machines
}

// lists waits until the rows that match a selector are those of some machines, in their order.
func (b *tab) lists(selector string, machines ...*loopback.Machine) {
	b.t.Helper()
	var macs []string
	for _, m := range machines {
		macs = append(macs, m.MAC.String())
	}
	b.until("[...document.querySelectorAll(%q)].map(tr => tr.dataset.mac).join() == %q", selector, strings.Join(macs, ","))
}

const shownRows, chosenRows = ".hosts tbody tr:not([hidden])", ".hosts tbody tr:has(:checked)"

func (b *tab) filterBy(query string) {
	b.t.Helper()
	eval[bool](b, "document.getElementById('filter').focus(), true")
	b.retype(query)
}

func TestSerialsAndPortsAreNeverCutOff(t *testing.T) {
	site := started(t)
	m := similarServers(site)[3]
	b := open(t, site, "")
	b.shows(rowOf(m)+" .port div", "xe-0/0/3")
	b.shows(rowOf(m)+" .serial", "RACK04-003")
	for _, width := range []int64{320, 600, 900, 1100, 1360, 2200} {
		b.resize(width, 2000)
		cut := eval[[]string](b, `[...document.querySelectorAll('td.serial, td.port, td.port *')]
			.filter(e => !e.offsetWidth || e.scrollWidth > e.clientWidth || e.getBoundingClientRect().right > innerWidth).map(e => e.textContent)`)
		if len(cut) > 0 {
			t.Errorf("cut off at %d: %q", width, cut)
		}
	}
	b.look("", "")
	b.visit(pageOf(m))
	b.shows(".overview", "RACK04-003", "xe-0/0/3")
}

func TestTheFilterFindsHardwareAndIsInTheAddress(t *testing.T) {
	site := started(t)
	site.Write("profiles/groups/gpu.yaml", "labels: {pool: gpu}\n")
	all := similarServers(site)
	m := all[2]
	m.Hardware.MemoryBytes, m.Hardware.CPU.Model = 256<<30, "EPYC 9354"
	m.Hardware.Interfaces = append(m.Hardware.Interfaces, inventory.Interface{Name: "eth1", MAC: "52:54:00:aa:01:2c"})
	m.Discover()
	m.Drop("role: worker\ngroup: gpu\n", boot.StatePending)
	b := open(t, site, "")
	for _, query := range []string{
		"256 GiB", "256gib proliant", "52:54:00:AA:01:2C", "5254.00aa.012c", "52-54-00-aa-01-2c", "525400-aa012c", "525400aa012c",
		"5254.00aa.bb03", "group gpu", "epyc", "DISK3", "xe-0/0/2",
	} {
		b.filterBy(query)
		b.lists(shownRows, m)
	}
	b.filterBy("6 GiB")
	b.lists(shownRows)

	b.filterBy("32 GiB")
	b.choose(".tile[data-key=discovered]")
	b.choose("th.serial button")
	b.press(kb.Enter)
	const address = "#/?q=32+GiB&state=discovered&sort=-serial"
	asLeft := func() {
		t.Helper()
		b.lists(shownRows, all[5], all[4], all[3], all[1], all[0])
		b.until("location.hash == %q && document.getElementById('filter').value == '32 GiB'", address)
		b.shows(".tile[aria-pressed=true]", "discovered")
	}
	asLeft()
	b.do(chromedp.Reload())
	asLeft()
	b.choose(rowOf(all[5]) + " a")
	b.shows("a.back[href='" + address + "']")
	b.visit("#/?sort=nonsense&state=nonsense")
	b.shows("#total", "6 hosts")
	b.lacks(".tile[data-key=discovered][aria-pressed=true]")
	eval[bool](b, "history.go(-2), true")
	asLeft()
}

func TestOnlyHostsOnShowAreChosen(t *testing.T) {
	site := started(t)
	all := similarServers(site)
	b := open(t, site, "")
	click := func(m *loopback.Machine, shift bool) {
		eval[bool](b, "document.querySelector(%q).dispatchEvent(new MouseEvent('click', {bubbles: true, shiftKey: %t}))", rowOf(m)+" input", shift)
	}
	b.lists(shownRows, all...)
	b.lacks(".selection")
	click(all[4], false)
	click(all[1], true)
	b.lists(chosenRows, all[1:5]...)
	b.shows(".selection", "4 hosts chosen")
	b.until("document.querySelector('thead input').indeterminate")
	b.look("", "")
	b.press(kb.Escape)
	b.lacks(".selection")

	b.tabTo(rowOf(all[0]) + " a")
	b.press(" ", kb.ArrowDown, kb.ArrowDown)
	b.do(chromedp.KeyEvent(kb.ArrowDown, chromedp.KeyModifiers(chromedp.ModifierShift)))
	b.lists(chosenRows, all[0], all[2], all[3])

	// A filter lets go of the hosts that it hides, and they do not come back chosen.
	b.filterBy("xe-0/0/2")
	b.filterBy("")
	b.lists(chosenRows, all[2])

	all[5].Drop("role: ignore\n", boot.StateDiscovered)
	b.filterBy("discovered")
	b.tabTo("thead input")
	b.press(" ")
	b.shows(".selection", "6 hosts chosen")
	all[5].Drop("role: worker\n", boot.StatePending)
	_, err := site.Admin.Forget(t.Context(), all[4].MAC.String())
	must(t, err)
	b.shows(".selection", "4 hosts chosen")
	b.lists(chosenRows, all[:4]...)
}

func TestABrokenProfileShowsItsLineUnasked(t *testing.T) {
	site := started(t)
	b := open(t, site, "")
	b.shows(".welcome")
	// The page's own timer must not be what finds the fault.
	eval[bool](b, "Array.from({length: setTimeout(() => {})}, (_, id) => clearInterval(id)), true")
	site.Write("profiles/w0.yaml", "mac: 52:54:00:00:00:01\nrole: boss\n")
	b.shows("#problems .red li", "profiles/w0.yaml:2", "boss")
	b.look("", "")
	site.Write("profiles/w0.yaml", "mac: 52:54:00:00:00:01\nrole: worker\n")
	b.lacks("#problems .red")
}

// withBMC gives a worker whose BMC wants the password "right", which the site has in the file "password".
func withBMC(t *testing.T, site *loopback.Site) (*loopback.Machine, *bmc.Recorder) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	chassis := &bmc.Recorder{}
	t.Cleanup(bmc.Redfish{Login: bmc.Login{Username: "admin", Password: "right"}, Machines: []bmc.Machine{chassis}}.Serve(listener).Close)
	site.Write("password", "right")
	m := site.NewMachine()
	m.Drop("role: worker\nhostname: w0\nbmc: {username: admin, password_file: password, insecure: true, address: 'redfish://"+listener.Addr().String()+"'}\n", boot.StatePending)
	return m, chassis
}

func TestANoticeLooksLikeItsOutcomeAndGoesWithIt(t *testing.T) {
	site := started(t)
	m, _ := withBMC(t, site)
	m.Install()
	site.Write("password", "wrong")
	b := open(t, site, "")
	b.expected = []string{"/power"}
	b.visit(pageOf(m))
	const outcome = "main [role=status] .notice"

	b.choose(action("reinstall"))
	b.tabTo("dialog input[name=confirm]")
	b.press("w0", kb.Enter)
	b.shows(outcome+".red", "Ordered")
	b.choose(action("cancel"))
	b.shows(outcome+".green", "cancelled")
	b.shows(action("reinstall"))
	_, err := site.Admin.Order(t.Context(), "w0", admin.Agreement{})
	must(t, err)
	b.lacks(outcome)

	b.choose(action("cancel"))
	b.shows(outcome+".green", "cancelled")
	b.shows(action("reinstall"))
	b.choose(action("rediscover"))
	b.choose("dialog .primary")
	b.shows(outcome+".red", "discovery")
	m.Discover()
	b.lacks(outcome)
}

func TestPowerIsShownWithItsTime(t *testing.T) {
	site := started(t)
	m, chassis := withBMC(t, site)
	b := open(t, site, "")
	b.tabTo(rowOf(m) + " input")
	b.press(" ")
	b.openForm(action("power"))
	b.choose("dialog .primary")
	b.shows(".selection .notice", "it is off")
	b.shows(rowOf(m)+" .power", "power off", "at ")

	must(t, chassis.On(false))
	m.Boot()
	b.lacks(rowOf(m) + " .power")
	b.visit(pageOf(m))
	b.shows(".overview .power", "power on")
	b.expected = []string{"/power"}
	site.Write("password", "wrong")
	b.choose(action("read-power"))
	b.shows(".overview .power", "power unknown", "password")
	if !slices.Equal(chassis.Events(), []string{"disk"}) {
		t.Errorf("reading switched the machine: %v", chassis.Events())
	}
}

func TestAnEraseShowsEachDiskAndLeavesARecord(t *testing.T) {
	site := started(t)
	m := site.NewMachine()
	m.Hardware.Disks = append(m.Hardware.Disks, inventory.Disk{Name: "vdb", Serial: "SECOND", SizeBytes: 960e9, Contents: inventory.Data})
	m.Discover()
	b := open(t, site, "")
	_, err := site.Admin.Erase(t.Context(), m.MAC.String(), admin.EraseRequest{})
	must(t, err)
	url := m.BootEraser()
	m.EraseGuard(url)
	m.ReportErase(url,
		inventory.DiskProgress{Device: "/dev/vda", Method: inventory.Overwrite, Percent: 40},
		inventory.DiskProgress{Device: "/dev/vdb", Method: inventory.ATASecureErase})
	b.shows(rowOf(m)+" .underway", "The erase of", "step 3 of 3")
	b.shows(rowOf(m)+" .meter", "40%", "erasing vda")
	b.shows(rowOf(m)+" .meter:has(:indeterminate)", "erasing vdb")
	b.look("", "")

	b.visit(pageOf(m))
	b.shows("[aria-label='Erase under way'] tr", "DISK1", "overwrite", "40%")
	b.shows(".operation [aria-current]", "erased")
	b.look("", "")
	m.ReportErase(url,
		inventory.DiskProgress{Device: "/dev/vda", Method: inventory.Overwrite, Percent: 100, Verified: true},
		inventory.DiskProgress{Device: "/dev/vdb", Method: inventory.Overwrite, Error: markup("error")})
	b.shows("[aria-label=Erases] tr", "DISK1", "erased")
	b.shows("[aria-label=Erases] tr:has(.red)", "SECOND", "failed")
	b.asText("[aria-label=Erases]", "error")
	b.shows(".operation header", "failed")
	b.lacks("[aria-label='Erase under way']")
	b.do(chromedp.Reload())
	b.shows(".overview", "Last operation", "failed")
	b.look("", "")
}
