package matchbox

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

// labels are a request's query, or the selectors that it must match.
type labels map[string]string

// bootLabels are those that Matchbox's /boot.ipxe makes every machine send.
var bootLabels = []string{"mac", "uuid", "serial", "hostname", "domain", "arch"}

func (l labels) String() string {
	var pairs []string
	for key, value := range l {
		pairs = append(pairs, key+"="+value)
	}
	slices.Sort(pairs)
	return strings.Join(pairs, ",")
}

// besides gives the sorted keys that are not among some.
func (l labels) besides(some ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l)), func(key string) bool { return slices.Contains(some, key) })
}

// triedFirst is Matchbox's order: most selectors, then the text that sorts last.
func triedFirst(a, b *group) int {
	return cmp.Or(cmp.Compare(len(b.Selector), len(a.Selector)), strings.Compare(b.Selector.String(), a.Selector.String()))
}

// match gives the group that Matchbox answers a request from, or nil.
func (im *importer) match(request labels) *group {
groups:
	for _, g := range im.groups {
		for key, value := range g.Selector {
			if request[key] != value {
				continue groups
			}
		}
		return g
	}
	return nil
}

func (g *group) namesMAC() bool { return g.Selector["mac"] != "" }

func (g *group) secondStage() bool { return g.Selector["os"] == "installed" }

// chooseGroups gives a machine for each MAC that some group selects.
func (im *importer) chooseGroups() []*machine {
	naming := map[string][]*group{}
	for _, g := range im.groups {
		if mac := g.Selector["mac"]; mac != "" {
			naming[mac] = append(naming[mac], g)
		}
	}
	var machines []*machine
	for _, mac := range slices.Sorted(maps.Keys(naming)) {
		m := &machine{}
		m.mac, _ = boot.ParseMAC(mac) // readGroup wrote it
		m.labels = likelyLabels(naming[mac], false, labels{"mac": mac})
		installed := likelyLabels(naming[mac], true, m.labels)
		installed["os"] = "installed"
		if g := im.match(installed); g != nil && g.secondStage() {
			m.final, m.finalLabels = g, installed
		}
		m.first = cmp.Or(im.match(m.labels), m.final)
		for _, g := range []*group{m.first, cmp.Or(m.final, m.first)} {
			if others := g.Selector.besides("mac", "os"); len(others) > 0 {
				im.addLeftover(leftover(g.file, fmt.Sprintf("also selects by %s, which the machine was taken to match", names(others)),
					"check that this is its group: bootd goes by the MAC alone"), m.mac)
			}
		}
		machines = append(machines, m)
	}
	return machines
}

// likelyLabels adds what a machine must send to get the best of the groups that
// name it. Labels that only a site's own script would send are the last resort.
func likelyLabels(naming []*group, secondStage bool, known labels) labels {
	stage := slices.DeleteFunc(slices.Clone(naming), func(g *group) bool { return g.secondStage() != secondStage })
	sent := bootLabels
	if secondStage {
		sent = append([]string{"os"}, sent...)
	}
	request := maps.Clone(known)
	if len(stage) > 0 {
		usual := slices.IndexFunc(stage, func(g *group) bool { return len(g.Selector.besides(sent...)) == 0 })
		maps.Copy(request, stage[max(usual, 0)].Selector)
	}
	return request
}

func (im *importer) listUnusedGroups(machines []*machine) {
	used := map[*group]bool{}
	for _, m := range machines {
		used[m.first], used[m.final] = true, true
	}
	const byHand = "give each of its machines a group with its MAC, and import again; or let them boot discovery, which writes no disk, and `bootd assign` each, with `adopt: true` to keep its CoreOS"
	for _, g := range im.groups {
		switch {
		case len(g.Selector) == 0:
			im.addLeftover(leftover(g.file, "is a default group, and bootd installs no machine that it was not told of", byHand))
		case !g.namesMAC():
			im.addLeftover(leftover(g.file, fmt.Sprintf("selects by %s, and bootd knows a machine by its MAC", names(g.Selector.besides())), byHand))
		case !used[g]:
			mac, _ := boot.ParseMAC(g.Selector["mac"])
			im.addLeftover(leftover(g.file, "is not the group that Matchbox chooses for its MAC", "if it is the one that you want, remove the other, and the host's new files, and import again"), mac)
		}
	}
}

func names(keys []string) string { return yamlfile.Printable(strings.Join(keys, ", "), 300) }
