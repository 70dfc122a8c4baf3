// Package matchbox turns the data directory of Matchbox into a site's files.
package matchbox

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

// Report tells what an import did, or would do.
type Report struct {
	DryRun bool   `json:"dry_run"`
	Hosts  []Host `json:"hosts"`
	// Files are the new ones in the site, apart from assets.
	Files     []string   `json:"files"`
	Assets    Assets     `json:"assets"`
	Leftovers []Leftover `json:"not_carried"`
}

// Result is what became of a host.
type Result string

// The results.
const (
	Imported Result = "imported"
	// Kept is for a host that has a profile in the site already.
	Kept    Result = "kept"
	Skipped Result = "skipped"
)

// Host is a MAC that some group selects.
type Host struct {
	MAC      boot.MAC   `json:"mac"`
	Result   Result     `json:"result"`
	Role     boot.Role  `json:"role"`
	Hostname string     `json:"hostname"`
	IP       netip.Addr `json:"ip"`
	// Script is true for another system than OKD.
	Script bool `json:"script"`
	// Group is Matchbox's file, and File the site's.
	Group string `json:"group"`
	File  string `json:"file"`
}

// Leftover is something that was not carried over. It quotes no secret.
type Leftover struct {
	// File is relative to Matchbox's directory.
	File   string     `json:"file"`
	Reason string     `json:"reason"`
	Cure   string     `json:"cure"`
	MACs   []boot.MAC `json:"macs,omitempty"`
}

func leftover(file, reason, cure string) *Leftover {
	return &Leftover{File: file, Reason: reason, Cure: cure}
}

const mendAndRepeat = "mend it, and import again"

// importer plans all that it will write before it writes anything.
type importer struct {
	// from and to are absolute, and hold no links.
	from, to string
	source   *os.Root
	cfg      *config.Config
	site     *site.Snapshot
	// groups are in the order in which Matchbox tries them.
	groups []*group
	// owners has the profile that has each hostname and address.
	owners map[string]string
	// risky is true if some group of the site may allow writing over a disk.
	risky bool

	// planned has the contents of report.Files, which are in the order of writing.
	planned map[string][]byte
	report  Report
}

// Import adds the hosts, configs and assets in from to the site in to. It
// replaces no file, and allows no host to write over a disk.
func Import(ctx context.Context, from, to string, dryRun bool) (Report, error) {
	im := &importer{planned: map[string][]byte{}, owners: map[string]string{},
		report: Report{DryRun: dryRun, Hosts: []Host{}, Files: []string{}, Leftovers: []Leftover{}}}
	var err error
	if im.source, err = os.OpenRoot(from); err != nil {
		return Report{}, fmt.Errorf("%w: %s", err, wrongDirCure)
	}
	defer im.source.Close()
	if im.from, im.to, err = separate(from, to); err != nil {
		return Report{}, err
	}
	if err := im.readGroups(); err != nil {
		return Report{}, err
	}
	if err := im.readSite(); err != nil {
		return Report{}, err
	}

	machines := im.chooseGroups()
	for _, m := range machines {
		m.fault = im.analyze(m)
	}
	im.planCluster(machines)
	im.planHosts(machines)
	im.listUnusedGroups(machines)
	assets := im.planAssets()
	if !dryRun {
		if err := im.write(ctx, assets); err != nil {
			return Report{}, fmt.Errorf("%w: what was written is whole, so mend that and import again", err)
		}
	}
	slices.SortStableFunc(im.report.Leftovers, func(a, b Leftover) int { return strings.Compare(a.File, b.File) })
	return im.report, nil
}

// addLeftover lists something once, with all the hosts that it concerns.
func (im *importer) addLeftover(l *Leftover, macs ...boot.MAC) {
	list := &im.report.Leftovers
	i := slices.IndexFunc(*list, func(known Leftover) bool { return known.File == l.File && known.Reason == l.Reason })
	if i < 0 {
		i, *list = len(*list), append(*list, *l)
	}
	for _, mac := range macs {
		if known := &(*list)[i]; !slices.Contains(known.MACs, mac) {
			known.MACs = append(known.MACs, mac)
		}
	}
}

func (im *importer) planHosts(machines []*machine) {
	users := map[string]int{}
	for _, m := range machines {
		if m.fault == nil && m.config != nil {
			users[m.config.file]++
		}
	}
	for _, m := range machines {
		row := Host{MAC: m.mac, Result: Skipped, Group: m.ownGroup().file}
		if m.fault == nil {
			m.fault = im.planHost(m, m.config != nil && users[m.config.file] > 1, &row)
		}
		if m.fault != nil {
			im.addLeftover(m.fault, m.mac)
		}
		if file := im.profileOf(m.mac); file != "" {
			row = Host{MAC: m.mac, Result: Kept, Group: row.Group, File: file}
			if p := im.site.ByMAC[m.mac]; p != nil {
				row.Role, row.Hostname, row.IP, row.Script = p.Role, p.Hostname, p.IP, p.Script != ""
			}
		}
		im.report.Hosts = append(im.report.Hosts, row)
	}
}
