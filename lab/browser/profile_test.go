//go:build real

package browser

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/loopback"
)

// focus saves the many presses of Tab that a long form takes.
func (b *tab) focus(selector string) {
	b.t.Helper()
	b.shows(selector)
	eval[bool](b, "!document.querySelector(%q).focus()", selector)
}

// fill replaces the text of a form's field.
func (b *tab) fill(name, text string) {
	b.t.Helper()
	b.focus("[name='" + name + "']")
	b.retype(text)
}

// more works a button of the menu on a host's page.
func (b *tab) more(name string) {
	b.t.Helper()
	b.choose(".more summary")
	b.openForm(".more " + action(name))
}

func (b *tab) saveForm() {
	b.t.Helper()
	b.focus("dialog .primary")
	b.press(kb.Enter)
	b.lacks("dialog")
}

func wantProfile(t *testing.T, site *loopback.Site, m *loopback.Machine, want string) {
	t.Helper()
	if got := profileText(t, site, m); got != want {
		t.Errorf("the profile is\n%s\nand not\n%s", got, want)
	}
}

func TestOnlyTheFieldsThatWereChangedAreSaved(t *testing.T) {
	site := withGroup(t, "labels: {pool: scratch}\n")
	m := site.NewMachine()
	m.Drop("role: worker\nhostname: w0\n", boot.StatePending)
	m.Install()
	b := open(t, site, pageOf(m))
	b.openForm(action("assign"))
	b.pick("role", "control-plane")
	b.saveForm()
	b.openForm(action("assign"))
	b.chooseLast("group")
	b.saveForm()
	wantProfile(t, site, m, "role: control-plane\nhostname: w0\ngroup: scratch\n")

	b.more("delete")
	b.shows("dialog", "group: scratch", "It stays installed")
	b.press(kb.Enter)
	b.shows(formFault, "Nothing was deleted")
	file := filepath.Join(site.Dir, m.Detail().Profile)
	b.press("w0", kb.Enter)
	b.shows("[role=status]", "Deleted profiles/")
	if _, err := os.Stat(file); err == nil {
		t.Fatal("the file is still there")
	}
	b.openForm(".title " + action("assign"))
	b.chooseLast("group")
	b.saveForm()
	if text := profileText(t, site, m); strings.Contains("\n"+text, "\nrole:") || !strings.Contains(text, "group: scratch") {
		t.Errorf("the profile is:\n%s", text)
	}
}

func TestKeysAreSetAndClearedAndSayWhereTheyComeFrom(t *testing.T) {
	site := withGroup(t, "role: worker\nlabels: {pool: scratch}\nbmc: {username: root}\n")
	m := site.NewMachine()
	m.Hardware.System = inventory.System{Vendor: "Supermicro", Product: "SYS-120U-TNR", Serial: "S411850X2A07913"}
	m.Hardware.Interfaces[0].LLDP = inventory.Neighbour{Switch: "tor-a.rack-14.dc2.example.com", Port: "Ethernet1/48"}
	m.Discover()
	m.Drop("group: scratch\nhostname: w0\nlabels: {rack: '4'}\nwaive: [clock]\ndisk: {min_size_gb: 100}\n", boot.StatePending)
	b := open(t, site, pageOf(m))
	b.openForm(action("assign"))
	b.shows("dialog .identity", "SYS-120U-TNR", "S411850X2A07913", "tor-a.rack-14.dc2.example.com", "Ethernet1/48")
	b.shows("fieldset:has([name=role])", "From profiles/groups/scratch.yaml: worker")
	b.shows(".field:has([name=hostname])", "Set in this file")
	b.shows(".field:has([name=labels])", "With profiles/groups/scratch.yaml: pool: scratch, rack: 4")
	b.look("dashboard-profile.png", "light")

	before := profileText(t, site, m)
	b.expected = []string{"400"}
	for _, c := range []struct{ field, typed, says string }{
		{"ip", "198.18.0.300", "198.18.0.300"}, {"labels", "no pair", "is no label"}, {"taints", "a=b:Never", "Never"},
	} {
		b.fill(c.field, c.typed)
		b.focus("dialog .primary")
		b.press(kb.Enter)
		b.shows(".field:has([name="+c.field+"][aria-invalid]) .fault", c.says)
		if !b.focusIs("[name="+c.field+"]") || eval[bool](b, "/json|parse/i.test(document.querySelector('.fault').textContent)") {
			t.Errorf("the fault of %s is not plain, or the focus is elsewhere", c.field)
		}
		if c.field == "ip" {
			b.look("", "")
		}
		b.retype("")
		b.lacks(".fault")
	}
	wantProfile(t, site, m, before)

	b.fill("hostname", "")
	b.fill("waive", "")
	b.fill("kernel_args", "console=ttyS1,115200")
	b.fill("taints", "gpu:NoSchedule")
	b.choose(".section:has([name='bmc.address']) summary")
	b.shows(".field:has([name='bmc.username'])", "From profiles/groups/scratch.yaml: root")
	b.chooseLast("bmc.insecure")
	b.saveForm()
	text := profileText(t, site, m)
	for part, wanted := range map[string]bool{
		"hostname": false, "waive": false, "labels": false, "role": false, "username": false,
		"min_size_gb: 100": true, "console=ttyS1,115200": true, "gpu:NoSchedule": true, "insecure: false": true,
	} {
		if strings.Contains(text, part) != wanted {
			t.Errorf("%s should be there: %v\n%s", part, wanted, text)
		}
	}
}

func TestAWholeProfileIsEditedAsText(t *testing.T) {
	site := started(t)
	m := withHostileDisk(site)
	m.Drop(onDataDisk, boot.StateHeld)
	b := open(t, site, pageOf(m))
	b.expected = []string{"400", "409"}
	b.more("text")
	b.press("ip: 198.18.0.300", kb.Enter)
	b.choose("dialog .primary")
	b.shows(".field:has(textarea) .fault", "profiles/", ":1", "198.18.0.300")
	b.look("", "")

	m.Drop(onDataDisk+"# by someone else\n", boot.StateHeld)
	b.fill("text", "role: ignore")
	b.choose("dialog .primary")
	b.shows(formFault, "the file has changed")
	b.press(kb.Escape)
	b.lacks("dialog")

	b.more("text")
	b.press("overwrite: true", kb.Enter)
	b.choose("dialog .primary")
	b.losesHostileDisk(question)
	wantProfile(t, site, m, onDataDisk+"# by someone else\n")
	b.press("w0", kb.Enter)
	b.shows(".title", "pending")
	b.lacks("dialog")
	wantProfile(t, site, m, "overwrite: true\n"+onDataDisk+"# by someone else\n")
}
