package fleet

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
)

// Directory is the names and addresses of the site's hosts at one moment. It is
// right even when the store is not, as a running cluster depends on it.
type Directory struct {
	Addresses map[string]netip.Addr
	Names     map[netip.Addr]string
	// Members has the addresses of this cluster's hosts, in order. It has no
	// bootstrap host once bootstrap is complete.
	Members map[boot.Role][]netip.Addr
}

// Directory gives the directory, which nobody may change.
func (f *Fleet) Directory() *Directory {
	if d := f.directory.Load(); d != nil {
		return d
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	d := &Directory{Addresses: map[string]netip.Addr{}, Names: map[netip.Addr]string{}, Members: map[boot.Role][]netip.Addr{}}
	// What is installed for this cluster comes first, and so wins a name or an address.
	for _, foreign := range []bool{false, true} {
		for _, r := range f.hosts {
			w := host.World{ClusterID: f.files.Cluster.ID}
			if p := f.files.profileOf(r); p != nil {
				w.Profile = &p.Profile
			}
			if id, ok := r.host.Kept(); ok && r.host.Foreign(w) == foreign {
				d.add(f.located(r, id), !foreign)
			}
		}
	}
	for _, p := range f.files.Profiles {
		r := f.lookup(p.MACs[0])
		if _, keeps := r.host.Kept(); !keeps || r.host.Ordered() {
			d.add(f.located(r, host.Identity{Role: p.Role, Hostname: p.Hostname, IP: p.IP}), !keeps)
		}
	}
	if f.files.bootstrapped {
		delete(d.Members, boot.RoleBootstrap)
	}
	for _, addresses := range d.Members {
		slices.SortFunc(addresses, netip.Addr.Compare)
	}
	f.directory.Store(d)
	return d
}

func (f *Fleet) located(r *record, id host.Identity) host.Identity {
	if leased := f.leasedTo(r); len(leased) > 0 {
		id.IP = cmp.Or(id.IP, leased[0])
	}
	return id
}

func (d *Directory) add(id host.Identity, member bool) {
	name := strings.ToLower(id.Hostname)
	if name == "" || !id.IP.IsValid() {
		return
	}
	d.Addresses[name] = cmp.Or(d.Addresses[name], id.IP)
	if d.Names[id.IP] != "" {
		return
	}
	if d.Names[id.IP] = name; member && id.Role.Installs() {
		d.Members[id.Role] = append(d.Members[id.Role], id.IP)
	}
}

// outdateDirectory is called under the write lock.
func (f *Fleet) outdateDirectory() {
	f.directory.Store(nil)
	f.mirrorDue = true
}

// Identities gives the name and address that each installed machine's MAC keeps.
func (f *Fleet) Identities() map[boot.MAC]host.Identity {
	f.mu.RLock()
	defer f.mu.RUnlock()
	all := map[boot.MAC]host.Identity{}
	for mac, r := range f.byMAC {
		if id, ok := r.host.Kept(); ok {
			all[mac] = id
		}
	}
	return all
}
