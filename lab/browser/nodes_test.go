//go:build real

package browser

import (
	"fmt"
	"slices"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/bootd/bootd/boot"
)

func nodeNamed(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s}}", name)
}

func TestManyNodesAreRemoved(t *testing.T) {
	s, first := installedCluster(t)
	second := s.worker(1)
	second.Install()
	s.setNode("w1", "True")
	second.Await(boot.StateJoined, "")
	b := open(t, s.Site, "")
	b.toggle(first, second)
	b.openForm(action("remove"))
	b.look("", "")
	b.fill("confirm", "remove 2 hosts"+kb.Enter)
	b.shows("dialog [role=status]", "Done for 2 hosts")
	b.look("", "")
	if s.api.Has(nodeNamed("w0")) || s.api.Has(nodeNamed("w1")) {
		t.Error("a Node is left")
	}
}

func TestANodeIsReplaced(t *testing.T) {
	s, old := installedCluster(t)
	chassis := addBMC(t, s.Site, old)
	spare := s.NewMachine()
	spare.Discover()
	b := open(t, s.Site, pageOf(old))
	// The page may ask for the old host's config and power just as its profile moves.
	b.expected = []string{"409"}
	b.more("replace")
	b.pick("spare", spare.MAC.String())
	b.press(kb.Enter)
	b.shows(question, "cordon w0", "delete the Node w0", "switch the old machine off")
	b.until("(e => e.scrollHeight > e.clientHeight && e.scrollTop === 0)(document.querySelector(%q))", question)
	b.look("", "")
	b.press("w0", kb.Enter)
	b.shows("dialog .operation [aria-current]", "Wait for the install")
	if s.api.Has(nodeNamed("w0")) {
		t.Error("the old Node is left")
	}
	spare.Await(boot.StatePending, "")
	spare.Install()
	s.setNode("w0", "True")
	b.shows("dialog .operation header", "done")
	b.look("", "")
	b.closeForm()
	b.shows("main .notice", "replaced", "Keep it off the network")
	if chassis.IsOn() {
		t.Error("the old machine is on")
	}
}

func TestARebootThatWasRefusedIsForced(t *testing.T) {
	site, api, machines := withNodes(t)
	chassis := addBMC(t, site, machines[0])
	api.Stop()
	b := open(t, site, pageOf(machines[0]))
	b.openForm(".title " + action("reboot"))
	b.choose("dialog .primary")
	b.shows("dialog + dialog", "bootd refuses")
	b.choose(action("force"))
	b.shows(question, "Type force cp0")
	b.look("", "")
	b.press("force cp0", kb.Enter)
	b.shows("main [role=status]", "Reboot:", "BMC")
	if events := chassis.Events(); !slices.Equal(events, []string{"disk", "off", "disk"}) {
		t.Errorf("its BMC did %v", events)
	}
}
