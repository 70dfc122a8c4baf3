// Package agentconfig makes profiles from agent-config.yaml, the file of
// OpenShift's agent-based installer.
package agentconfig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/convert/importing"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

// Report is what an import does. With a problem it does nothing.
type Report struct {
	// Written is false after a dry run or a problem.
	Written   bool       `json:"written"`
	Hosts     []Host     `json:"hosts"`
	Leftovers []Leftover `json:"not_carried"`
	// Settings is YAML for bootd.yaml, or empty if that agrees with the file.
	Settings string    `json:"settings"`
	Problems []Problem `json:"problems"`
}

// Action is what an import does with a host.
type Action string

// A host that has a profile keeps it, whether or not it agrees with the file.
const (
	Create Action = "create"
	Same   Action = "same"
	Keep   Action = "keep"
)

// Host is a host's outcome. Its values are those of the profile then in force.
type Host struct {
	Line     int        `json:"line"`
	MAC      boot.MAC   `json:"mac"`
	Action   Action     `json:"action"`
	Role     boot.Role  `json:"role"`
	Hostname string     `json:"hostname"`
	IP       netip.Addr `json:"ip"`
	// File is relative to the site directory.
	File string `json:"file"`
	// Overwrites is true when a group lets a new profile destroy data without an order.
	Overwrites bool `json:"overwrites"`
}

// Leftover is something that is not carried over, or that bootd does another way.
// It quotes no value that could be a secret.
type Leftover struct {
	Lines  []int  `json:"lines"`
	Reason string `json:"reason"`
	Cure   string `json:"cure"`
}

// Problem stops the import. Line is 0 if it is not about one line.
type Problem struct {
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// Import makes a profile in the site dir for each host of a file, or of stdin if
// file is "-". It writes all of them or none, and replaces no file. cluster
// names the one that they are for, or is "".
func Import(ctx context.Context, file string, stdin io.Reader, dir, cluster string, dryRun bool) (Report, error) {
	data, err := importing.ReadInput(file, stdin, yamlfile.MaxSize)
	if err == nil {
		err = yamlfile.CheckText(data)
	}
	if err != nil {
		return Report{}, fmt.Errorf("%s: %w", file, err)
	}
	root, err := yamlfile.ParseLong(file, data)
	if err != nil {
		return Report{}, err
	}
	target, err := importing.Open(dir)
	if err != nil {
		return Report{}, err
	}
	// The file has a whole cluster's hosts, which must not join a running one by default.
	if cluster == "" && target.Config.Several() {
		return Report{}, fmt.Errorf("the site has several clusters (%s): name the one that these hosts are for with --cluster", strings.Join(target.Config.ClusterNames(), ", "))
	}
	r := newReader(target.Config)
	hosts := r.readFile(root)
	if cluster != "" {
		for _, h := range hosts {
			h.text, h.profile.Cluster = append(h.text, "cluster: "+yamlfile.Quote(cluster)+"\n"...), cluster
		}
	}
	edits := r.plan(target, hosts)
	report := r.finish()
	if dryRun || len(report.Problems) > 0 {
		return report, nil
	}
	report.Written = true
	return report, write(ctx, dir, edits)
}

// plan checks the hosts against a site, and gives the profiles to write.
func (r *reader) plan(target *importing.Site, hosts []*host) (edits []importing.Edit) {
	lineOf := map[string]int{}
	for _, h := range hosts {
		row := Host{Line: h.node.Line(), MAC: h.macs[0], Action: Create, File: h.profile.File}
		old, err := target.ProfileOf(h.macs)
		if err == nil && old == nil {
			err = target.CheckFree(row.File)
		}
		switch {
		case err != nil:
			r.problem(row.Line, err.Error())
			continue
		case old == nil:
			edits = append(edits, importing.Edit{File: row.File, Contents: h.text, Place: row.Line})
		case lineOf[old.File] != 0:
			r.problem(row.Line, fmt.Sprintf("it is the host on line %d, as %s has both MACs: correct that profile, or keep one of the hosts", lineOf[old.File], old.File))
			continue
		default:
			lineOf[old.File] = row.Line
			row.File, row.Action = old.File, r.compare(h, &old.Profile)
		}
		r.report.Hosts = append(r.report.Hosts, row)
	}
	after, faults := target.Preview(edits, "the host on line")
	for _, fault := range faults {
		r.problem(fault.Place, fault.Message)
	}
	for _, p := range after.Profiles {
		i := slices.IndexFunc(r.report.Hosts, func(row Host) bool { return row.File == p.File })
		if i < 0 {
			continue
		}
		row := &r.report.Hosts[i]
		row.Role, row.Hostname, row.IP = p.Role, p.Hostname, p.IP
		if row.Action != Create {
			continue
		}
		row.Overwrites = importing.Overwrites(p)
		// `bootd check` makes this merge too, which is what judges a bond's options together.
		if p.Role.Installs() && len(p.Holds) == 0 {
			if _, err := p.Merged(); err != nil {
				r.problem(row.Line, err.Error())
			}
		}
	}
	return edits
}

// compare lists what the file gives a host and its profile does not have.
func (r *reader) compare(h *host, old *profiles.Profile) Action {
	var keys []string
	differs := func(key string, given bool, ours, theirs any) {
		if given && !reflect.DeepEqual(ours, theirs) {
			keys = append(keys, "`"+key+"`")
		}
	}
	p := h.profile
	differs("role", p.Role.Installs(), p.Role, old.Role)
	differs("cluster", p.Cluster != "", p.Cluster, old.Cluster)
	differs("hostname", h.named, p.Hostname, old.Hostname)
	differs("ip", p.IP.IsValid(), p.IP, old.IP)
	differs("disk", p.Disk != profiles.Disk{}, p.Disk, old.Disk)
	differs("network", p.Network != profiles.Network{}, p.Network, old.Network)
	if keys == nil {
		return Same
	}
	r.list(h.node, fmt.Sprintf("%s is kept, though this host differs from it in %s", old.File, strings.Join(keys, ", ")),
		"edit that profile, or remove it and import again")
	return Keep
}

// write adds the profiles, and takes them away again if one fails.
func write(ctx context.Context, dir string, edits []importing.Edit) error {
	if err := config.CreateDir(dir); err != nil {
		return err
	}
	dir = filepath.Join(dir, "profiles")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for i, edit := range edits {
		err := importing.Create(ctx, root, path.Base(edit.File), 0o644, bytes.NewReader(edit.Contents))
		if err == nil {
			continue
		}
		for _, written := range edits[:i] {
			err = errors.Join(err, root.Remove(path.Base(written.File)))
		}
		return fmt.Errorf("cannot write %s: %w: mend that, and import again", edit.File, err)
	}
	return nil
}
