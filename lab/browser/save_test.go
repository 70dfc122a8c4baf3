//go:build real

package browser

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/loopback"
)

// question is the form that lies on top of the profile's.
const question = "dialog:has([name=confirm])"

func profileText(t *testing.T, site *loopback.Site, m *loopback.Machine) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(site.Dir, m.Detail().Profile))
	must(t, err)
	return string(data)
}

// withGroup starts a site whose one group is called scratch.
func withGroup(t *testing.T, group string) *loopback.Site {
	t.Helper()
	site := loopback.NewSite(t)
	site.Write("profiles/groups/scratch.yaml", group)
	site.Start()
	return site
}

// chooseLast picks the last option of a list in the profile's form.
func (b *tab) chooseLast(name string) {
	b.t.Helper()
	b.tabTo("[name='" + name + "']")
	b.press(kb.End)
}

// pick goes by arrow keys to the radio button whose label has a text.
func (b *tab) pick(name, text string) {
	b.t.Helper()
	b.tabTo("[name=" + name + "]")
	b.press(" ")
	for range 20 {
		if eval[bool](b, "document.activeElement.parentElement.querySelector('b').textContent.includes(%q)", text) {
			return
		}
		b.press(kb.ArrowDown)
	}
	b.t.Fatalf("%s has no choice %q", name, text)
}

func TestASaveThatDestroysDataAsksFirst(t *testing.T) {
	site := withGroup(t, "overwrite: true\n")
	m := withHostileDisk(site)
	m.Drop(onDataDisk, boot.StateHeld)
	before := profileText(t, site, m)
	unwritten := func() {
		t.Helper()
		if now := profileText(t, site, m); now != before {
			t.Fatalf("the profile was written:\n%s", now)
		}
	}

	b := open(t, site, pageOf(m))
	b.openForm(action("assign"))
	b.tabTo("[name=hostname]")
	b.press("typed")
	b.chooseLast("group")
	b.choose("dialog .primary")
	b.losesHostileDisk(question)
	b.shows(question, "What is on vdb is given up", "with no order")
	b.look("", "")
	b.press("typed", kb.Enter)
	b.shows(formFault, "Nothing was saved", "type w0 exactly")
	b.shows(question+" [type=button]", "Back")
	b.choose(question + " [type=button]")
	b.lacks(question)
	unwritten()

	// The form is sent as it was left, and the disk gets other data under the question.
	b.choose("dialog .primary")
	b.losesHostileDisk(question)
	m.Hardware.Disks[1].Filesystem = inventory.Filesystem{Type: "xfs", Label: "payroll"}
	m.Discover()
	b.press("w0", kb.Enter)
	b.shows(formFault, "Nothing was saved", "the plan has changed")
	b.shows(question+" .lost", `XFS "payroll"`)
	b.press(kb.Enter)
	b.shows(formFault, "type w0 exactly")
	unwritten()

	b.press("w0", kb.Enter)
	b.shows(".title", "typed", "pending")
	b.lacks("dialog")
	if saved := profileText(t, site, m); !strings.Contains(saved, "group: scratch") {
		t.Errorf("the profile is:\n%s", saved)
	}
	if !b.focusIs(action("assign")) {
		t.Error("the focus did not return to the button")
	}
}

func TestASaveOverEmptyDisksDoesNotAsk(t *testing.T) {
	site := withGroup(t, "role: worker\noverwrite: true\n")
	m := site.NewMachine()
	m.Discover()
	b := open(t, site, pageOf(m))
	b.openForm(action("assign"))
	b.chooseLast("group")
	b.choose("dialog .primary")
	b.shows(".title", "pending")
	b.lacks("dialog")
}

func TestASaveOverUnreadDisksAsksFirst(t *testing.T) {
	for name, c := range map[string]struct{ group, script, says string }{
		"overwrite": {"role: worker\noverwrite: true\n", "", "With overwrite: true, the disks that its profile chooses are erased"},
		"script":    {"role: worker\nboot: always\n", ownScript, "The script takes whatever is there"},
	} {
		t.Run(name, func(t *testing.T) {
			site := withGroup(t, c.group)
			if c.script != "" {
				site.Write("profiles/groups/scratch.ipxe", c.script)
			}
			m := site.NewMachine()
			m.Boot()
			b := open(t, site, pageOf(m))
			b.openForm(action("assign"))
			b.chooseLast("group")
			b.choose("dialog .primary")
			b.shows(question, "bootd has not read its disks", c.says)
			b.look("", "")
			if m.Detail().Profile != "" || b.sent("PATCH") > 0 {
				t.Fatal("the profile was saved before the answer")
			}
			b.press(m.MAC.String(), kb.Enter)
			b.shows(".title", "pending")
		})
	}
}

// The order holds the host for now, but the profile outlasts it.
func TestASaveUnderAnOpenOrderAsksFirst(t *testing.T) {
	site := withGroup(t, "overwrite: true\n")
	m := withHostileDisk(site)
	m.Drop(onFirstDisk, boot.StatePending)
	_, err := site.Admin.Order(t.Context(), "w0", admin.Agreement{})
	must(t, err)

	b := open(t, site, pageOf(m))
	b.openForm(action("assign"))
	b.chooseLast("group")
	b.pick("disk", "vdb")
	b.choose("dialog .primary")
	b.losesHostileDisk(question)
	b.shows(question, "once it is cancelled or has lapsed")
	b.press("w0", kb.Enter)
	b.shows(".title", "held")
	b.choose(action("cancel"))
	b.shows(".title", "pending")
}

func TestASaveOverManyUnreadDisksSaysThatTheyAreGivenUp(t *testing.T) {
	site := withGroup(t, "overwrite: true\n")
	first, second := site.NewMachine(), site.NewMachine()
	first.Boot()
	second.Boot()
	b := open(t, site, "")
	b.toggle(first, second)
	b.openForm(action("assign"))
	b.pick("role", "worker")
	b.chooseLast("group")
	b.choose("dialog .primary")
	b.shows(question, "has not read the disks of 2 hosts. Whatever is on those is given up", "Type wipe 2 hosts")
}
