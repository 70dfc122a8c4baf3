package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/site/config"
)

// files is a site snapshot with the indexes that the fleet needs.
type files struct {
	// Snapshot has the successors of read in force, once bootstrapped is true.
	*site.Snapshot
	read         *site.Snapshot
	bootstrapped bool
	// founders are the bootstrap and control-plane profiles.
	founders []*site.Profile
	// reused are the successors that are in force.
	reused   []*site.Profile
	reserved map[netip.Addr]*site.Profile
	problems map[boot.MAC][]site.Problem
	merges   map[*site.Profile]*merge
}

func (f *Fleet) index(snap *site.Snapshot) *files {
	next := &files{
		Snapshot: snap, read: snap, bootstrapped: f.milestones[milestoneKey(snap.Cluster, BootstrapComplete)] != nil,
		reserved: make(map[netip.Addr]*site.Profile, len(snap.Profiles)),
		problems: map[boot.MAC][]site.Problem{},
	}
	if next.bootstrapped && len(snap.Successors) > 0 {
		next.promote()
	}
	for _, p := range next.Profiles {
		if p.Script == "" && (p.Role == boot.RoleBootstrap || p.Role == boot.RoleControlPlane) {
			next.founders = append(next.founders, p)
		}
		if p.IP.IsValid() {
			next.reserved[p.IP] = p
		}
	}
	next.merges = f.indexMerges(next.Snapshot)
	for _, problem := range snap.Problems {
		for _, mac := range problem.MACs {
			next.problems[mac] = append(next.problems[mac], problem)
		}
	}
	return next
}

func (s *files) promote() {
	snap := *s.read
	snap.Profiles, snap.ByMAC = slices.Clone(snap.Profiles), maps.Clone(snap.ByMAC)
	for i, p := range snap.Profiles {
		if successor := snap.Successors[p]; successor != nil {
			snap.Profiles[i], s.reused = successor, append(s.reused, successor)
			for _, mac := range p.MACs {
				snap.ByMAC[mac] = successor
			}
		}
	}
	s.Snapshot = &snap
}

// SetSite puts a new snapshot of the site's files in force.
func (f *Fleet) SetSite(snap *site.Snapshot) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.setSite(snap)
}

func (f *Fleet) setSite(snap *site.Snapshot) {
	before := f.files
	f.files = f.index(snap)
	for id, r := range f.hosts {
		if (before.profileOf(r) == nil) != (f.files.profileOf(r) == nil) {
			f.markDraft(id)
		}
	}
	f.applyProfiles()
	wake(f.wakeWriter)
	wake(f.wakeMerges)
}

// Site gives the snapshot that is in force.
func (f *Fleet) Site() *site.Snapshot {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.files.Snapshot
}

// applyProfiles gives each profile a host, and lets hosts follow `adopt`, `then` and `boot`.
func (f *Fleet) applyProfiles() {
	f.outdateDirectory()
	var following []*record
	for _, r := range f.hosts {
		switch p := f.files.profileOf(r); {
		case !r.stored && (p == nil || p.MACs[0] != r.host.MACs[0]):
			f.drop(r)
		case r.host.Unguarded || p != nil && (p.Adopt || slices.Contains(f.files.reused, p)):
			following = append(following, r)
		}
	}
	for _, p := range f.files.Profiles {
		if f.lookup(p.MACs[0]) == nil {
			f.create(p.MACs[0])
		}
	}
	for _, r := range following {
		f.step(r, host.Review{})
	}
}

func (s *files) profileOf(r *record) *site.Profile {
	for _, mac := range r.host.MACs {
		if p := s.ByMAC[mac]; p != nil {
			return p
		}
	}
	return nil
}

// macsOf gives the host's own MACs and those that its profile adds.
func (f *Fleet) macsOf(r *record) []boot.MAC {
	macs := r.host.MACs
	if p := f.files.profileOf(r); p != nil {
		for _, mac := range p.MACs {
			if f.byMAC[mac] == nil {
				macs = append(slices.Clip(macs), mac)
			}
		}
	}
	return macs
}

// world gathers what a host's lifecycle depends on.
func (f *Fleet) world(r *record) host.World {
	w := f.ownWorld(r)
	if p := f.files.profileOf(r); p != nil && p.Role.Installs() && (r.host.Installed == nil || r.host.Ordered()) {
		w.Waiting = f.waiting(p)
	}
	return w
}

// ownWorld leaves out the host's turn in the cluster.
func (f *Fleet) ownWorld(r *record) host.World {
	cfg := f.opts.Config
	w := host.World{Now: f.opts.Now(), ClusterID: f.files.Cluster.ID, WarnOnly: cfg.Install.WarnOnly, Booted: r.bootMAC()}
	if leased := f.leasedTo(r); len(leased) > 0 {
		w.Leased = leased[0]
	}
	p := f.files.profileOf(r)
	if p == nil {
		return w
	}
	w.Profile, w.Hash, w.Changed = &p.Profile, host.Hash(p.Hash[:]), p.Changed
	if onAnotherVLAN(cfg, p) {
		w.Leased = netip.Addr{} // it is not on the installed system's network
	}
	w.Holds, w.Reuse = append(blocked(p), f.twoProfiles(r, p)...), slices.Contains(f.files.reused, p)
	if p.Script != "" || !p.Role.Installs() || r.host.Installed != nil && !r.host.Ordered() {
		return w
	}
	return f.forInstall(w, r, p)
}

// forInstall adds what only the host checks need.
func (f *Fleet) forInstall(w host.World, r *record, p *site.Profile) host.World {
	cfg := f.opts.Config
	w.Clashes, w.Network, w.Image.Arch = f.clashes(r, p), Network(cfg, p, w.Booted, nil), f.archOf(r)
	set, missing := Image(cfg, f.files.Snapshot, w.Image.Arch)
	w.Image.CPULevel, w.Offline = set.MinCPULevel(), cfg.Cluster != nil && cfg.Cluster.Offline()
	w.Image.MaxIgnitionMinor, w.Image.FailsSecureBoot = set.MaxIgnitionMinor(), set.FailsSecureBoot()
	w.SecureBoot = *cmp.Or(p.SecureBoot, &cfg.SecureBoot)
	// lacking tells of a merge that has failed.
	merged, _ := f.files.merges[p].result()
	w.Storage, w.IgnitionMinor = merged.storage, merged.minor
	if missing != nil {
		w.Holds = append(w.Holds, condition.From(missing, condition.NoImage, "run `bootd assets fetch scos`"))
	}
	w.Holds = append(w.Holds, f.lacking(p, w.Image.Arch)...)
	return w
}

// Image gives the SCOS build that a machine of an architecture installs.
func Image(cfg *config.Config, snap *site.Snapshot, arch boot.Arch) (assets.Set, error) {
	build := cmp.Or(cfg.Install.Build, snap.Cluster.Build)
	set, ok := snap.Assets.Pick(assets.SCOS, arch, build)
	if !ok {
		return set, assets.NoSCOS(arch, build)
	}
	return set, nil
}

// lacking gives what else the site lacks to install a profile.
func (f *Fleet) lacking(p *site.Profile, arch boot.Arch) (holds []condition.Condition) {
	if _, err := f.opts.Agent(arch); err != nil {
		holds = append(holds, condition.From(err, condition.NoAgent, "build bootd with `make build`"))
	}
	if f.files.Cluster.Ignition[p.Role] == nil {
		file := "cluster/" + roleFile(p.Role)
		if p.Blocked != "" && slices.ContainsFunc(f.files.problems[p.MACs[0]], func(problem site.Problem) bool { return problem.File == file }) {
			return holds // that problem says how the file is broken
		}
		return append(holds, condition.New(condition.ClusterFiles, file+" is missing or broken",
			"run `bootd cluster prepare`, or `openshift-install create ignition-configs --dir cluster`"))
	}
	if expires := f.files.Cluster.Expires; p.Role == boot.RoleBootstrap && !expires.IsZero() && f.opts.Now().After(expires) {
		holds = append(holds, condition.New(condition.CertificatesExpired,
			"certificates in cluster/bootstrap.ign expired at "+expires.UTC().Format(time.DateTime+" MST"),
			"run `bootd cluster reset`, and prepare the cluster again"))
	}
	// A blocked profile may lack some of its parts, so its merge proves nothing.
	if _, err := f.files.merges[p].result(); err != nil && p.Blocked == "" {
		holds = append(holds, mergeFailure(err))
	}
	return holds
}

func mergeFailure(err error) condition.Condition {
	return condition.From(err, condition.Ignition, "correct the host's Butane or Ignition files")
}

// fileProblem gives the condition for the text of a problem in the site's files.
func fileProblem(text string) condition.Condition {
	return condition.New(condition.File, text, "see `bootd check`")
}

// blocked gives why a profile may not start an install, if it may not.
func blocked(p *site.Profile) []condition.Condition {
	if p.Blocked == "" {
		return nil
	}
	return []condition.Condition{fileProblem(p.Blocked)}
}

func roleFile(role boot.Role) string {
	if role == boot.RoleControlPlane {
		return "master.ign"
	}
	return string(role) + ".ign"
}

func (f *Fleet) twoProfiles(r *record, p *site.Profile) []condition.Condition {
	for _, mac := range r.host.MACs {
		if other := f.files.ByMAC[mac]; other != nil && other != p {
			cause := fmt.Sprintf("%s and %s name two NICs of this one machine", p.File, other.File)
			return []condition.Condition{condition.New(condition.TwoProfiles, cause, "remove one of them")}
		}
	}
	return nil
}

// clashes gives the faults of a host's name and address that the files alone
// do not show.
func (f *Fleet) clashes(r *record, p *site.Profile) (faults []condition.Condition) {
	taken := func(code condition.Code, by boot.MAC, how string) {
		cure := fmt.Sprintf("change it in %s, or run `bootd forget %s` if that machine is gone", p.File, by)
		if other := f.lookup(by); other != nil && other.host.Ordered() {
			// Two hosts that swap names would wait for each other for ever.
			cure = fmt.Sprintf("wait for its reinstall; or switch it off, and run `bootd forget %[1]s` and `bootd reinstall %[1]s`", by)
		}
		faults = append(faults, condition.New(code, by.String()+" "+how, cure))
	}
	if other := f.keptNames.other(p.Hostname, r); other != nil {
		taken(condition.Hostname, other.host.MACs[0], "is installed with the hostname "+p.Hostname)
	}
	if other := f.keptIPs.other(p.IP, r); other != nil {
		taken(condition.Address, other.host.MACs[0], "is installed with the address "+p.IP.String())
	} else if l, held := f.leases.TakenFrom(f.macsOf(r), p.IP, f.opts.Now()); held {
		taken(condition.Address, l.MAC, "holds a lease of the address "+p.IP.String())
	}
	// A blocked profile may lack an address only because its group cannot give one.
	if cfg := f.opts.Config; cfg.Cluster != nil && (cfg.DHCP.Mode != config.ModeServer || onAnotherVLAN(cfg, p)) && !p.IP.IsValid() && p.Blocked == "" {
		faults = append(faults, condition.New(condition.Address, "a cluster host needs a fixed address", "add `ip:` to "+p.File))
	}
	if p.Role == boot.RoleBootstrap && f.obstacle != (condition.Condition{}) {
		faults = append(faults, f.obstacle)
	}
	return faults
}

// archOf takes a machine that has said nothing yet to suit the site's images.
func (f *Fleet) archOf(r *record) boot.Arch {
	if r.arch != "" {
		return r.arch
	}
	if inv := r.host.Inventory; inv != nil {
		if arch, err := boot.ParseArch(inv.CPU.Architecture); err == nil {
			return arch
		}
	}
	build := cmp.Or(f.opts.Config.Install.Build, f.files.Cluster.Build)
	_, amd64 := f.files.Assets.Pick(assets.SCOS, boot.AMD64, build)
	if _, arm64 := f.files.Assets.Pick(assets.SCOS, boot.ARM64, build); arm64 && !amd64 {
		return boot.ARM64
	}
	return boot.AMD64
}
