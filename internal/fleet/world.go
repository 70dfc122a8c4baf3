package fleet

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/assets"
	"github.com/bootd/bootd/internal/config"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/rootfs"
)

// files is a site snapshot with the indexes that the fleet needs.
type files struct {
	*site.Snapshot
	reserved map[netip.Addr]struct{}
	problems map[boot.MAC][]site.Problem
	// merges tells, once asked, whether a profile's Ignition parts go together.
	merges map[*site.Profile]func() error
}

func (f *Fleet) index(snap *site.Snapshot) *files {
	next := &files{
		Snapshot: snap,
		reserved: make(map[netip.Addr]struct{}, len(snap.Profiles)),
		problems: map[boot.MAC][]site.Problem{},
		merges:   make(map[*site.Profile]func() error, len(snap.Profiles)),
	}
	for _, p := range snap.Profiles {
		next.reserved[p.IP] = struct{}{}
		if f.files != nil && f.files.merges[p] != nil {
			next.merges[p] = f.files.merges[p]
			continue
		}
		role := snap.Cluster.Ignition[p.Role]
		next.merges[p] = sync.OnceValue(func() error {
			_, err := HostConfig(f.opts.Config, p, role, p.MACs[0])
			return err
		})
	}
	for _, problem := range snap.Problems {
		for _, mac := range problem.MACs {
			next.problems[mac] = append(next.problems[mac], problem)
		}
	}
	return next
}

// SetSite puts a new snapshot of the site's files in force.
func (f *Fleet) SetSite(snap *site.Snapshot) {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.files
	f.files = f.index(snap)
	for id, r := range f.hosts {
		if (before.profileOf(r) == nil) != (f.files.profileOf(r) == nil) {
			f.markDraft(id)
		}
	}
	f.applyProfiles()
	wake(f.wakeWriter)
}

// Site gives the snapshot that is in force.
func (f *Fleet) Site() *site.Snapshot {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.files.Snapshot
}

// applyProfiles gives each profile a host, and lets hosts follow `adopt`.
func (f *Fleet) applyProfiles() {
	for _, r := range f.hosts {
		switch p := f.files.profileOf(r); {
		case !r.stored && (p == nil || p.MACs[0] != r.host.MACs[0]):
			f.drop(r)
		case p != nil && p.Adopt:
			f.step(r, host.Review{})
		}
	}
	for _, p := range f.files.Profiles {
		if f.lookup(p.MACs[0]) == nil {
			f.create(p.MACs[0])
		}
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
	w := host.World{Now: f.opts.Now(), ClusterID: f.files.Cluster.ID, WarnOnly: f.opts.Config.Install.WarnOnly}
	if leased := f.leasedTo(r); len(leased) > 0 {
		w.Leased = leased[0]
	}
	if p := f.files.profileOf(r); p != nil {
		w.Profile, w.Hash, w.Changed = &p.Profile, host.Hash(p.Hash[:]), p.Changed
		if p.Role.Installs() && (r.host.Installed == nil || r.host.Order != nil) {
			w.Blocked = f.blocked(r, p)
		}
	}
	return w
}

// blocked says why the site cannot install a host now, or gives "".
func (f *Fleet) blocked(r *record, p *site.Profile) string {
	if p.Blocked != "" {
		return p.Blocked
	}
	if reason := f.clash(r, p); reason != "" {
		return reason
	}
	arch := f.archOf(r)
	if _, ok := f.files.Assets.Pick(assets.SCOS, arch, f.opts.Config.Install.Build); !ok {
		return assets.NoSCOS(arch, f.opts.Config.Install.Build).Error()
	}
	if _, err := f.opts.Agent(arch); err != nil {
		return err.Error()
	}
	if f.files.Cluster.Ignition[p.Role] == nil {
		return fmt.Sprintf("cluster/%s is missing or broken: run `openshift-install create ignition-configs --dir cluster` in the site directory", roleFile(p.Role))
	}
	if err := f.files.merges[p](); err != nil {
		return err.Error()
	}
	if cfg := f.opts.Config; cfg.Cluster != nil && cfg.DHCP.Mode != config.ModeServer && !p.IP.IsValid() {
		return fmt.Sprintf("a cluster host needs a fixed address: add `ip:` to %s", p.File)
	}
	return ""
}

func roleFile(role boot.Role) string {
	if role == boot.RoleControlPlane {
		return "master.ign"
	}
	return string(role) + ".ign"
}

// clash says what else has a claim on the host, its name or its address.
func (f *Fleet) clash(r *record, p *site.Profile) string {
	for _, mac := range r.host.MACs {
		if other := f.files.ByMAC[mac]; other != nil && other != p {
			return fmt.Sprintf("%s and %s name two NICs of this one machine: remove one of them", p.File, other.File)
		}
	}
	const cure = "change it in %s, or run `bootd forget %s` if that machine is gone"
	if other := f.keptNames.other(p.Hostname, r); other != nil {
		mac := other.host.MACs[0]
		return fmt.Sprintf("%s is installed with the hostname %s: "+cure, mac, p.Hostname, p.File, mac)
	}
	if other := f.keptIPs.other(p.IP, r); other != nil {
		mac := other.host.MACs[0]
		return fmt.Sprintf("%s is installed with the address %s: "+cure, mac, p.IP, p.File, mac)
	}
	if l, taken := f.leases.TakenFrom(f.macsOf(r), p.IP, f.opts.Now()); taken {
		return fmt.Sprintf("%s holds a lease of the address %s: "+cure, l.MAC, p.IP, p.File, l.MAC)
	}
	return ""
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
	build := f.opts.Config.Install.Build
	_, amd64 := f.files.Assets.Pick(assets.SCOS, boot.AMD64, build)
	if _, arm64 := f.files.Assets.Pick(assets.SCOS, boot.ARM64, build); arm64 && !amd64 {
		return boot.ARM64
	}
	return boot.AMD64
}

// HostConfig gives the Ignition config that a profile makes over its role's,
// for a machine that boots from mac.
func HostConfig(cfg *config.Config, p *site.Profile, role []byte, mac boot.MAC) ([]byte, error) {
	return rootfs.HostConfig(rootfs.Host{
		Role: role, Fragments: p.Ignition, Hostname: p.Hostname,
		MAC: mac, Network: StaticNetwork(cfg, p), SSHKeys: cfg.SSHKeys,
	})
}

// StaticNetwork gives the address that a profile's machine must set by itself.
// It is zero when a DHCP server hands the address out.
func StaticNetwork(cfg *config.Config, p *site.Profile) boot.Network {
	subnet, ok := subnetOf(cfg.Subnets(), p.IP)
	if !ok || cfg.DHCP.Mode == config.ModeServer || p.IPFromDHCP {
		return boot.Network{}
	}
	return boot.Network{
		Address: netip.PrefixFrom(p.IP, subnet.CIDR.Bits()), Gateway: subnet.Gateway,
		DNS: cfg.Network.DNS, Hostname: p.Hostname,
	}
}
