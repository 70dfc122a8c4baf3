package fleet

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
)

// Host gives the host with a MAC.
func (f *Fleet) Host(mac boot.MAC) (View, error) { return f.one(mac, f.view) }

// Diagnosed is Host, with what only an operator asks.
func (f *Fleet) Diagnosed(mac boot.MAC) (View, error) { return f.one(mac, f.diagnosed) }

func (f *Fleet) one(mac boot.MAC, view func(inputs, *record) View) (View, error) {
	f.awaitMergeIf(mac, mayInstall)
	in := f.inputs()
	f.mu.RLock()
	defer f.mu.RUnlock()
	if r := f.lookup(in, mac); r != nil {
		return view(in, r), nil
	}
	return View{}, noHost(mac.String())
}

// Each calls visit with every host and its profile, which may be nil. It is far
// cheaper than views are. visit may not call the fleet, or keep h. A host that only
// its profile tells of has nothing but its first MAC.
func (f *Fleet) Each(visit func(h *host.Host, p *site.Profile)) {
	in := f.inputs()
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, r := range f.hosts {
		visit(&r.host, in.profileOf(r))
	}
	var unseen host.Host
	for _, p := range in.site.Profiles {
		if !slices.ContainsFunc(p.MACs, func(mac boot.MAC) bool { return f.byMAC[mac] != nil }) {
			unseen.MACs = p.MACs[:1]
			visit(&unseen, p)
		}
	}
}

// Hosts gives every host, in the order of their MACs.
func (f *Fleet) Hosts() []View {
	return f.HostsWhere(func(*host.Host, *site.Profile) bool { return true })
}

// HostsWithRoles leaves out the hosts that have neither a profile nor an install.
func (f *Fleet) HostsWithRoles() []View {
	return f.HostsWhere(func(h *host.Host, p *site.Profile) bool { return hasInstalled(*h) || p != nil })
}

// HostsWhere gives the hosts that wanted accepts, which is called as by Each.
func (f *Fleet) HostsWhere(wanted func(*host.Host, *site.Profile) bool) []View {
	var ids []boot.MAC
	f.Each(func(h *host.Host, p *site.Profile) {
		if wanted(h, p) {
			ids = append(ids, h.MACs[0])
		}
	})
	// The lock is taken for one host at a time, so that no boot waits for long.
	views := make([]View, 0, len(ids))
	for _, id := range ids {
		if v, err := f.Diagnosed(id); err == nil && v.record.id() == id {
			views = append(views, v)
		}
	}
	slices.SortFunc(views, func(a, b View) int { return a.MAC().Compare(b.MAC()) })
	return views
}

// Find gives the host that an operator means by a MAC, hostname or address. It
// refuses to choose, since the next thing may be a reinstall.
func (f *Fleet) Find(name string) (View, error) {
	mac, macErr := boot.ParseMAC(name)
	// No hostname or address has a colon, so that spelling needs no search.
	if macErr == nil && strings.Contains(name, ":") {
		v, err := f.Diagnosed(mac)
		_, ignored := f.Ignored()
		if err != nil && slices.Contains(ignored, mac) {
			err = fmt.Errorf("%w: %s %s", ErrNoHost, mac, unknownReason(mac).String())
		}
		return v, err
	}
	address, _ := netip.ParseAddr(name)
	// Views are costly, so only the hosts that could match get one.
	likely := f.HostsWhere(func(h *host.Host, p *site.Profile) bool {
		return address.IsValid() || slices.Contains(h.MACs, mac) || strings.EqualFold(h.Claim().Hostname, name) ||
			p != nil && (slices.Contains(p.MACs, mac) || strings.EqualFold(p.Hostname, name))
	})
	found := slices.DeleteFunc(likely, func(v View) bool {
		byMAC := macErr == nil && slices.Contains(v.MACs, mac)
		byName := v.Hostname != "" && strings.EqualFold(v.Hostname, name)
		byAddress := address.IsValid() && (v.Address == address || slices.Contains(v.Leased, address))
		return !byMAC && !byName && !byAddress
	})
	switch len(found) {
	case 0:
		return View{}, noHost(name)
	case 1:
		return found[0], nil
	}
	return View{}, Refuse("%q could be %s or %s: name the host by its MAC", name, found[0].MAC(), found[1].MAC())
}
