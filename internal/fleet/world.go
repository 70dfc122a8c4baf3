package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

// world gathers what a host's lifecycle depends on. It needs f.mu.
func (f *Fleet) world(in inputs, r *record) host.World {
	in = f.narrow(in, r)
	w := f.ownWorld(in, r)
	if p := in.profileOf(r); p != nil && p.Role.Installs() && mayInstall(r.host) {
		w.Waiting = f.waiting(in, p)
	}
	return w
}

func mayInstall(h host.Host) bool { return h.Installed == nil || h.Ordered() }

// ownWorld leaves out the host's turn in the cluster.
func (f *Fleet) ownWorld(in inputs, r *record) host.World {
	in = f.narrow(in, r)
	w := host.World{Now: f.opts.Now(), ClusterID: in.site.Cluster.ID, WarnOnly: in.site.Config.Install.WarnOnly, Booted: cmp.Or(r.booted, r.id())}
	w.Clusters = in.site.ClusterNames()
	p := in.profileOf(r)
	// A lease is of no use to a host that is installed onto another VLAN.
	if leased, _ := f.opts.IPAM.Whereabouts(f.macsOf(in, r)); len(leased) > 0 && (p == nil || !in.site.OnAnotherVLAN(p)) {
		w.Leased = leased[0]
	}
	if p == nil {
		return w
	}
	w.Profile, w.Hash, w.Changed, w.Reuse = &p.Profile, host.Hash(p.Hash[:]), p.Changed, p.Successor
	w.Cluster = p.Cluster
	if in.site.Config.IsView() {
		w.Cluster = in.site.Config.ClusterName()
	}
	w.InPlace = in.site.BootstrapsInPlace(p)
	w.Holds = slices.Concat(p.Holds, in.twoProfiles(r, p))
	if hold := f.Hold(); hold.Code != "" {
		w.Holds = append(w.Holds, hold)
	}
	if p.InstallsSCOS() && mayInstall(r.host) {
		f.addInstall(&w, in, r, p)
	}
	return w
}

// addInstall adds what only the host checks and the plan need.
func (f *Fleet) addInstall(w *host.World, in inputs, r *record, p *site.Profile) {
	in = f.narrow(in, r)
	cfg, arch := in.site.Config, in.archOf(r)
	set, missing := in.site.Image(arch)
	if missing != nil {
		w.Holds = append(w.Holds, condition.From(missing, condition.NoImage, "run `bootd assets fetch scos`"))
	}
	if _, err := f.opts.Agent(arch); err != nil {
		w.Holds = append(w.Holds, condition.From(err, condition.NoAgent, "build bootd with `make build`"))
	}
	w.Holds = append(w.Holds, in.site.Lacks(p, w.Now)...)
	w.Image = host.Image{Arch: arch, CPULevel: set.MinCPULevel(), MaxIgnitionMinor: set.MaxIgnitionMinor(), FailsSecureBoot: set.FailsSecureBoot()}
	w.Clashes, w.Network = f.clashes(in, r, p), in.site.Network(p, w.Booted, nil)
	w.Clashes = append(w.Clashes, in.lateFailures(r.host, w, p)...)
	w.SecureBoot = *cmp.Or(p.SecureBoot, &cfg.SecureBoot)
	merged, _ := p.Merged() // Lacks has told of a failure.
	w.Storage, w.IgnitionMinor = merged.Storage, merged.Minor
}

func (in inputs) twoProfiles(r *record, p *site.Profile) []condition.Condition {
	for _, mac := range r.host.MACs {
		if other := in.site.ByMAC[mac]; other != nil && other != p {
			cause := fmt.Sprintf("%s and %s name two NICs of this one machine", p.File, other.File)
			return []condition.Condition{condition.New(condition.TwoProfiles, cause, "remove one of them")}
		}
	}
	return nil
}

// clashes gives the faults of a host's name and address that the files alone do not show.
func (f *Fleet) clashes(in inputs, r *record, p *site.Profile) (faults []condition.Condition) {
	for _, c := range f.opts.IPAM.Conflicts(f.macsOf(in, r), p.Hostname, p.IP) {
		// The profile has this among its holds. Only a successor reserves nothing.
		if c.How == ipam.Reserved && !p.Successor {
			continue
		}
		fault := condition.New(condition.Hostname, c.String(), fmt.Sprintf("change it in %s, or run `bootd forget %s` if that machine is gone", p.File, c.Owner))
		if c.Address {
			fault.Code = condition.Address
		}
		// Two hosts that swap names would wait for each other for ever.
		if other := f.lookup(in, c.Owner); other != nil && other.host.Ordered() {
			fault.Cure = fmt.Sprintf("wait for its reinstall; or switch it off, and run `bootd forget %[1]s` and `bootd reinstall %[1]s`", c.Owner)
		}
		faults = append(faults, fault)
	}
	isAddress := func(c condition.Condition) bool { return c.Code == condition.Address }
	others := otherDevices(f.opts.IPAM.Occupants(p.IP), f.macsOf(in, r), r.host.Inventory, p.Network.Bond)
	if len(others) > 0 && !slices.ContainsFunc(faults, isAddress) {
		faults = append(faults, condition.New(condition.Address, fmt.Sprintf("another device, %s, answers on %s", others[0], p.IP),
			"switch that device off or give it another address, or change `ip` in "+p.File))
	}
	cfg := in.site.Config
	leasable := cfg.DHCP.Mode == config.ModeServer && !in.site.OnAnotherVLAN(p)
	// A held profile may lack an address only because its group cannot give one.
	if cfg.Cluster != nil && !leasable && !p.IP.IsValid() && len(p.Holds) == 0 {
		faults = append(faults, condition.New(condition.Address, "a cluster host needs a fixed address", "add `ip:` to "+p.File))
	}
	if !in.site.Bootstraps(p) {
		return faults
	}
	if fault := in.cluster.ServicesFault(cfg); fault.Code != "" {
		faults = append(faults, fault)
	}
	return faults
}

// archOf takes a machine that has said nothing yet to suit the site's images.
func (in inputs) archOf(r *record) boot.Arch {
	if r.arch != "" {
		return r.arch
	}
	if inv := r.host.Inventory; inv != nil {
		if arch, err := boot.ParseArch(inv.CPU.Architecture); err == nil {
			return arch
		}
	}
	return in.site.LikelyArch()
}
