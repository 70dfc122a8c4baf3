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
)

// markup is what a hostile machine reports for a field.
func markup(field string) string {
	return `"></td><img src=/x onerror=alert(1)><u>` + field + `</u>&amp;`
}

// asText waits until an element shows the markup of each field as it was sent.
func (b *tab) asText(selector string, fields ...string) {
	b.t.Helper()
	for _, field := range fields {
		b.shows(selector, markup(field))
	}
	if eval[bool](b, "document.querySelector('u, [onerror]') != null") || b.sent("/x") > 0 {
		b.t.Fatalf("markup in %s was parsed", selector)
	}
}

func TestAMachinesWordsStayText(t *testing.T) {
	site := started(t)
	m := site.NewMachine()
	hw := &m.Hardware
	hw.System = inventory.System{Vendor: markup("vendor"), Product: markup("product"), Serial: markup("serial")}
	hw.CPU.Model, hw.Errors = markup("cpu"), []string{markup("error")}
	hw.Interfaces[0].LLDP = inventory.Neighbour{Switch: markup("switch"), Port: markup("port")}
	hw.Disks[0].Model, hw.Disks[0].Serial = markup("model"), markup("disk")
	m.Discover()

	b := open(t, site, "")
	b.asText(rowOf(m), "vendor", "product", "serial", "switch", "port")

	m.Drop("role: worker\n", boot.StatePending)
	url := m.BootInstaller()
	m.Write(url)
	m.Report(url, inventory.Result{Error: markup("result")})
	b.asText(rowOf(m)+" .reason", "result")

	b.choose(rowOf(m) + " a")
	b.asText("main", "vendor", "product", "serial", "cpu", "error", "switch", "port", "model", "disk")
	b.asText(".timeline", "result")
	b.openForm(action("assign"))
	b.asText("dialog", "model", "disk")

	// Should a script ever try, the browser refuses.
	b.expected = []string{"TrustedHTML"}
	if !eval[bool](b, "(() => { try { document.body.innerHTML = '<u>'; return false } catch { return true } })()") {
		t.Error("the page may parse a string as markup")
	}
}

func TestAssigningByKeyboardKeepsComments(t *testing.T) {
	site := started(t)
	site.Write("profiles/groups/gpu.yaml", "labels: {pool: gpu}\n")
	site.Write("profiles/groups/gpu.bu", "variant: fcos\nversion: 1.4.0\nstorage: {files: [{path: /etc/gpu, contents: {inline: 'yes'}}]}\n")
	m := site.NewMachine()
	m.Hardware.Disks = append(m.Hardware.Disks, inventory.Disk{Name: "vdb", Serial: "SECOND", SizeBytes: 960e9, Contents: inventory.Empty})
	m.Discover()
	const comment = "# Rack 4, slot 2: its fan rattles.\n"
	file := "profiles/" + m.MAC.Dashes() + ".yaml"
	site.Write(file, comment+"role: discovery # until burn-in ends\n")
	site.Eventually("the profile is read", func() bool { return m.Detail().Profile == file })
	read := func() string {
		data, err := os.ReadFile(filepath.Join(site.Dir, file))
		must(t, err)
		return string(data)
	}
	before := read()

	b := open(t, site, "")
	b.choose(rowOf(m) + " a")
	b.openForm(action("assign"))
	b.shows("dialog", file)
	b.press(kb.ArrowUp, kb.ArrowUp, kb.Tab, "not a")

	m.Hardware.System.Serial = "CHANGED"
	m.Discover()
	b.shows("main", "CHANGED")
	b.press(" name", kb.Enter)
	b.expected = []string{"400"}
	b.shows("dialog [role=alert]", "not a name")
	if read() != before {
		t.Errorf("a refused form left:\n%s", read())
	}

	b.retype("gpu0")
	b.press(kb.Tab, m.Address.String(), kb.Tab, kb.ArrowDown)
	b.pick("disk", "vdb")
	b.choose("dialog .primary")
	b.shows("[role=status]", "Saved "+file)
	for _, want := range []string{comment, "role: worker", "# until burn-in ends", "hostname: gpu0", "ip: " + m.Address.String(), "group: gpu", "SECOND"} {
		if !strings.Contains(read(), want) {
			t.Errorf("the profile lacks %q:\n%s", want, read())
		}
	}
	b.shows(".title", "gpu0", "pending")
	b.shows("[aria-label=Disks] tr", "vdb", "install disk")
	b.shows("[aria-label=Checks] li", "passed", "memory")
	b.shows(".config tr", "/etc/gpu", "profiles/groups/gpu.bu")
	if !b.focusIs(action("assign")) {
		t.Error("the focus did not return to the button")
	}
}

func TestRebootAndRediscoverAskFirst(t *testing.T) {
	site := started(t)
	m := site.NewMachine()
	m.Discover()
	b := open(t, site, pageOf(m))

	b.choose(action("reboot"))
	b.shows("dialog", "Reboot "+m.MAC.String())
	b.press(kb.Enter) // Cancel has the focus
	b.lacks("dialog")
	if m.Announce().Reboot {
		t.Fatal("it was rebooted without a yes")
	}
	b.choose(action("reboot"))
	b.tabTo("dialog .primary")
	m.Announce() // A silent agent counts as gone.
	b.press(kb.Enter)
	b.shows("[role=status]", "agent")
	if !m.Announce().Reboot {
		t.Error("it was not told to reboot")
	}

	m.Drop("role: worker\n", boot.StatePending)
	m.Install()
	b.shows(".title", "installed")
	b.choose(action("rediscover"))
	b.shows("dialog", "does not drain")
	b.choose("dialog .primary")
	b.shows("[role=status]", "boots discovery next")
	m.Discover()

	b.expected = []string{"404"}
	b.visit("#/hosts/nobody")
	b.shows("[role=alert]", "nobody", "bootd hosts")
}

func TestEveryReasonIsListedAndCuredByThePagesOwnButtons(t *testing.T) {
	site := started(t)
	m := site.NewMachine()
	m.Hardware.MemoryBytes = 4 << 30
	m.Hardware.Disks[0].Contents = inventory.CoreOS
	m.Hardware.Disks = append(m.Hardware.Disks, inventory.Disk{Name: "vdb", Serial: "SECOND", SizeBytes: 960e9, Contents: inventory.Empty})
	m.Discover()
	m.Drop("role: worker\nhostname: w0\n", boot.StateHeld)

	b := open(t, site, "")
	b.shows(rowOf(m), "holds a CoreOS install", "has 4.0 GiB", "add memory", "several disks qualify")
	b.choose(rowOf(m) + " a")
	const reasons = "[data-key=notices] .notice"
	b.shows(reasons, "holds a CoreOS install", "Wipe it, or adopt it", "Reinstall", "Adopt")
	b.shows(reasons, "has 4.0 GiB", "Add memory")
	b.shows(reasons, "several disks qualify", "Choose a disk")
	b.shows(action("reinstall"), "Reinstall")
	b.shows(action("assign"), "Edit profile")
	if text := eval[string](b, "document.querySelector('[data-key=notices]').textContent"); strings.Contains(text, "bootd reinstall") {
		t.Errorf("the page names a command for what it has a button: %s", text)
	}
}
