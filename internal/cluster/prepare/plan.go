package prepare

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/profiles"
)

// Plan is the cluster that a site's files ask for.
type Plan struct {
	Shape site.Shape `json:"shape"`
	// APIAddress and IngressAddress are zero if they are not known yet: a single node's
	// lease, or the box's own address while its interface is missing.
	APIAddress     netip.Addr `json:"api_address"`
	IngressAddress netip.Addr `json:"ingress_address"`
	// Hosts has bootstrap first, then the control plane, then the workers.
	Hosts []Host `json:"hosts"`
}

// Host is one machine of a plan.
type Host struct {
	MAC      boot.MAC  `json:"mac"`
	Hostname string    `json:"hostname"`
	Role     boot.Role `json:"role"`
	Then     boot.Role `json:"then,omitempty"`
	// IP is zero for a host that takes a lease.
	IP netip.Addr `json:"ip"`
	// File is its profile, from the site directory.
	File string `json:"file"`
	// Chosen is true if this run makes it the bootstrap host.
	Chosen bool `json:"chosen,omitempty"`
	// Unseen is true if bootd has never heard from the machine.
	Unseen bool `json:"unseen,omitempty"`
}

// plan refuses a site whose roles make no cluster. It also refuses a broken profile,
// which may be a node's: the cluster's shape is fixed once it is installed.
func (j Job) plan() (Plan, error) {
	cfg := *j.Config
	// A box that lacks the interface can still prepare, and then only its own address is unknown.
	if resolved := cfg; resolve(&resolved) == nil {
		cfg = resolved
	}
	snap := site.Load(j.Dir, &cfg)
	for _, problem := range snap.Problems {
		if !problem.Warning && strings.HasPrefix(problem.File, "profiles") {
			return Plan{}, fmt.Errorf("the hosts cannot be counted while a profile has a fault: %s", problem)
		}
	}
	roles := site.RolesOf(cfg.Cluster, snap.Profiles)
	if conflicts := roles.Conflicts(); len(conflicts) > 0 {
		return Plan{}, errors.New(conflicts[0].String())
	}
	missing := roles.Missing()
	if missing.Code != "" {
		return Plan{}, errors.New(missing.String())
	}

	plan := Plan{Shape: site.ShapeOf(cfg.Cluster, snap.Profiles), APIAddress: cfg.Cluster.APIAddress, IngressAddress: cfg.Cluster.IngressAddress}
	if plan.Shape == site.SingleNode {
		plan.APIAddress, plan.IngressAddress = roles.ControlPlane[0].IP, roles.ControlPlane[0].IP
	}
	members := slices.DeleteFunc(slices.Clone(snap.Profiles), func(p *site.Profile) bool { return !p.Role.Installs() })
	unseen := j.unseen(members)
	for _, p := range members {
		h := Host{MAC: p.MACs[0], Hostname: p.Hostname, Role: p.Role, Then: p.Then, IP: p.IP, File: p.File, Unseen: unseen[p]}
		if p == roles.ToLend() {
			h.Role, h.Then, h.Chosen = boot.RoleBootstrap, boot.RoleControlPlane, true
		}
		plan.Hosts = append(plan.Hosts, h)
	}
	slices.SortStableFunc(plan.Hosts, func(a, b Host) int { return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Hostname, b.Hostname)) })
	return plan, nil
}

// unseen gives the hosts of which bootd has heard no MAC.
func (j Job) unseen(hosts []*site.Profile) map[*site.Profile]bool {
	var macs []boot.MAC
	for _, p := range hosts {
		macs = append(macs, p.MACs...)
	}
	seen, err := j.Seen(macs)
	if err != nil {
		j.Say("warning: cannot tell which hosts have been seen on the network: %v", err)
		return nil
	}
	unseen := map[*site.Profile]bool{}
	for _, p := range hosts {
		unseen[p] = !slices.ContainsFunc(p.MACs, func(mac boot.MAC) bool { return seen[mac] })
	}
	return unseen
}

// lend writes the choice of a bootstrap host into its profile, if the plan makes
// one. There it is in plain sight, follows a replacement, and serves the next
// cluster after a reset.
func (j Job) lend(plan Plan) error {
	i := slices.IndexFunc(plan.Hosts, func(h Host) bool { return h.Chosen })
	if i < 0 {
		return nil
	}
	// The downloads took a while, so the profiles are read again.
	now := site.RolesOf(j.Config.Cluster, site.Load(j.Dir, j.Config).Profiles).ToLend()
	if now == nil || now.File != plan.Hosts[i].File {
		return errors.New("the hosts' roles have changed meanwhile: run this again")
	}
	path := filepath.Join(j.Dir, plan.Hosts[i].File)
	data, err := os.ReadFile(path)
	if err == nil {
		data, err = profiles.Lend(data)
	}
	if err == nil {
		err = atomicfile.Save(path, data)
	}
	if err != nil {
		return fmt.Errorf("cannot edit %s (%w): put `role: bootstrap` and `then: control-plane` in it, and run this again", plan.Hosts[i].File, err)
	}
	return nil
}
