//go:build real

package browser

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/loopback"
)

func TestTheListFollowsBootd(t *testing.T) {
	site := started(t)
	b := open(t, site, "")
	b.shows(".welcome", "listening on lo at "+site.TFTP.Addr().String(), "DHCP is off", "bootd doctor")

	m, other := site.NewMachine(), site.NewMachine()
	m.Boot()
	b.shows(rowOf(m), "new")
	b.lacks(".welcome")
	site.Skip(2 * time.Minute)
	b.shows(rowOf(m), "stuck: got the script and no kernel", "check the MTU")
	b.shows(".tile[data-key=stuck]", "1")

	m.Hardware.MemoryBytes = 4 << 30
	m.Hardware.Interfaces[0].LLDP = inventory.Neighbour{Switch: "tor-a", Port: "Ethernet7"}
	m.Discover()
	other.Discover()
	b.shows(rowOf(m), "discovered", m.Address.String(), "8 threads · 4 GiB · 1 disk, 480 GB", "tor-a", "Ethernet7")
	b.shows(".tile[data-key=discovered]", "2")

	// The name takes its row to the top, with the focus in it.
	b.tabTo(rowOf(other) + " a")
	other.Drop("role: worker\nhostname: w0\n", boot.StatePending)
	b.shows("tbody tr:first-child", "w0", "pending", "worker")
	if !b.focusIs(rowOf(other) + " a") {
		t.Error("a row that moved lost the focus")
	}
	m.Drop("role: worker\nhostname: w1\n", boot.StateHeld)
	b.shows(rowOf(m), "held", "has 4.0 GiB", "add memory")
	b.choose(".tile[data-key=held]")
	b.lacks(rowOf(other))
	b.shows("#total", "1 of 2 hosts")
	b.press(kb.Enter)
	b.shows(rowOf(other))

	b.expected = []string{"net::ERR_"}
	site.Stop()
	b.shows("#offline", "No connection to bootd", "This page is as of")
	b.shows(rowOf(m), "held")
	site.Write("profiles/"+m.MAC.Dashes()+".yaml", "role: worker\nhostname: w1\nwaive: [memory]\n")
	site.Write("profiles/broken.yaml", "role: [\n")
	site.Start()
	b.shows(rowOf(m), "pending")
	b.lacks("#offline p")
	b.shows("#problems", "1 problem", "profiles/broken.yaml")

	stranger := site.NewMachine()
	stranger.Boot()
	b.shows(rowOf(stranger))
	_, err := site.Admin.Forget(t.Context(), stranger.MAC.String())
	must(t, err)
	b.lacks(rowOf(stranger))
}

func TestAChangeAmongAThousandHostsTouchesOneRow(t *testing.T) {
	site := loopback.NewSite(t)
	profile := func(i int, role string) {
		site.Write(fmt.Sprintf("profiles/52-54-00-00-%02x-%02x.yaml", i>>8, i&0xff), fmt.Sprintf("role: %s\nhostname: node%d\n", role, i))
	}
	for i := range 1000 {
		profile(i, "worker")
	}
	site.Start()
	b := open(t, site, "")
	b.shows("#total", "1,000 hosts")
	shown := func() []string {
		return eval[[]string](b, "[...document.querySelectorAll('tbody tr:not([hidden]) a')].map(a => a.textContent)")
	}
	if names := shown(); len(names) != 1000 || names[2] != "node2" || names[999] != "node999" {
		t.Fatalf("%d rows, from %v", len(names), names[:3])
	}

	// chromedp types a key even when the page has taken it as a shortcut.
	search := func() {
		b.press("/")
		b.retype("node50")
	}
	search()
	b.shows("#total", "11 of 1,000 hosts")
	eval[bool](b, `window.touched = new Set();
		new MutationObserver(changes => {
			for (const {target, addedNodes, removedNodes} of changes) {
				const nodes = target.nodeName == 'TBODY' ? [...addedNodes, ...removedNodes] : [target];
				for (const node of nodes) touched.add((node.closest ? node : node.parentElement)?.closest('tr')?.dataset.mac);
			}
		}).observe(document.querySelector('tbody'), {subtree: true, childList: true, attributes: true, characterData: true});
		true`)
	asked := b.sent("/api/v1/hosts")
	profile(500, "ignore")
	b.shows("tbody tr", "node500", "ignore")
	b.shows(".tile[data-key=pending]", "999")
	if touched := eval[[]string](b, "[...touched].filter(Boolean)"); !slices.Equal(touched, []string{"52:54:00:00:01:f4"}) {
		t.Errorf("one change touched %d rows: %.5v", len(touched), touched)
	}
	if b.sent("/api/v1/hosts") != asked || !b.focusIs("#filter") {
		t.Error("the change had the list fetched again, or took the focus")
	}

	b.choose("th.name button")
	if got := strings.Join(shown(), " "); !strings.HasPrefix(got, "node509 node508") || !strings.HasSuffix(got, "node500 node50") {
		t.Errorf("in reverse: %s", got)
	}
	search()
	b.press(kb.ArrowDown, kb.ArrowDown, kb.Enter)
	b.shows("h1", "node508")
	b.choose("a.back")
	b.shows("#total", "11 of 1,000 hosts")
	b.until("document.activeElement.textContent == 'node508'")
}
