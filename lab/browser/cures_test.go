//go:build real

package browser

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

func cure(name string) string { return action("cure-" + name) }

func TestThePageHasDecidedOnEveryReasonCode(t *testing.T) {
	source, err := os.ReadFile("../../internal/condition/codes.go")
	must(t, err)
	b := open(t, started(t), "")
	known := eval[map[string]bool](b, "import('./js/cures.js').then(m => Object.fromEntries(Object.keys(m.cures).map(code => [code, true])))")
	for _, match := range regexp.MustCompile(`Code = "(.+)"`).FindAllStringSubmatch(string(source), -1) {
		if !known[match[1]] {
			t.Errorf("js/cures.js lacks %s", match[1])
		}
		delete(known, match[1])
	}
	if len(known) > 0 {
		t.Errorf("these are no codes: %v", known)
	}
}

func TestAHostHeldForDataOnItsOnlyDiskIsCuredByButtons(t *testing.T) {
	site := started(t)
	m := site.NewMachine()
	m.Hardware.MemoryBytes = 4 << 30
	m.Hardware.Disks[0].Contents = inventory.Data
	m.Discover()
	m.Drop("role: worker\nhostname: w0\nwaive: [clock]\n", boot.StateHeld)
	b := open(t, site, pageOf(m))
	b.shows(cure("reinstall"))
	b.look("", "")

	b.openForm(cure("edit-disk"))
	if !b.focusIs("[name=disk]") {
		t.Error("the form did not open at the disk")
	}
	b.press(kb.Escape)
	b.lacks("dialog")

	b.openForm(cure("waive-memory"))
	b.saveForm()
	b.lacks(cure("waive-memory"))

	b.openForm(cure("overwrite"))
	b.shows("dialog", "What is on vda is given up")
	b.press(kb.Enter)
	b.shows(formFault, "type w0 exactly")
	if m.Detail().State != boot.StateHeld {
		t.Fatal("it may overwrite without a yes")
	}
	b.press("w0", kb.Enter)
	b.shows(".title", "pending")
	if text := profileText(t, site, m); !strings.Contains(text, "[clock, memory]") || !strings.Contains(text, "overwrite: true") {
		t.Errorf("the profile is:\n%s", text)
	}
}

func TestAnOldInstallIsAdoptedByAButton(t *testing.T) {
	site := started(t)
	m := site.NewMachine()
	m.Hardware.Disks[0].Contents = inventory.CoreOS
	m.Discover()
	m.Drop("role: worker\nhostname: w0\n", boot.StateHeld)
	b := open(t, site, pageOf(m))
	b.openForm(cure("adopt"))
	b.shows("dialog", "counts as this host's install")
	if eval[bool](b, "document.querySelector('dialog .lost') != null") {
		t.Error("the form says that the install is lost")
	}
	b.saveForm()
	b.shows(".title", "installed")
}

func TestTheMachineThatHasAHostsNameIsForgottenByAButton(t *testing.T) {
	site := started(t)
	gone, next := site.NewMachine(), site.NewMachine()
	gone.Drop("role: worker\nhostname: w0\n", boot.StatePending)
	gone.Install()
	gone.Drop("role: discovery\n", boot.StateInstalled)
	next.Drop("role: worker\nhostname: w0\n", boot.StateHeld)
	b := open(t, site, pageOf(next))
	b.openForm(cure("edit-hostname"))
	b.press(kb.Escape)
	b.lacks("dialog")
	b.openForm("button[data-key='cure-forget-" + gone.MAC.String() + "']")
	b.shows("dialog", "It is installed", gone.MAC.String())
	b.choose("dialog .destroy")
	b.shows(".title", "w0", "pending")
}
