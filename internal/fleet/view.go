package fleet

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/timeline"
)

// View is one host at one moment. Nothing in it changes later.
type View struct {
	Host host.Host
	host.Status
	// MACs has the host's own and those that its profile adds.
	MACs     []boot.MAC
	Timeline timeline.Entries
	Plan     boot.Plan
	Ticket   host.Ticket
	Arch     boot.Arch
	// Booted is the NIC that it last booted from.
	Booted boot.MAC
	// SecureBoot and Loaders are the profile's, over the site's.
	SecureBoot bool
	Loaders    []string
	// Leased has the addresses that the host holds from bootd.
	Leased []netip.Addr
	// Address is the host's fixed address, else its LastAddress.
	Address netip.Addr
	// LastAddress is where it was last heard from.
	LastAddress netip.Addr
	// Profile is nil for a host without one.
	Profile  *site.Profile
	Problems []site.Problem
	// Stuck is nil unless the machine has stopped short. Host and Meet do not set it.
	Stuck *timeline.Stuck
	// Download is zero unless a file is on its way. It is set when Stuck is.
	Download Download
	// Site is the snapshot that all of this was derived from.
	Site *site.Snapshot
}

// MAC gives the MAC that the host goes by: its profile's, else its first.
func (v View) MAC() boot.MAC {
	if v.Profile != nil && slices.Contains(v.MACs, v.Profile.MACs[0]) {
		return v.Profile.MACs[0]
	}
	return v.MACs[0]
}

func (f *Fleet) view(r *record) View {
	w := f.world(r)
	v := View{
		Host: r.host, Status: host.Describe(r.host, w), MACs: f.macsOf(r), Timeline: r.timeline,
		Ticket: r.host.NextTicket(w), Arch: f.archOf(r), Booted: w.Booted, Leased: f.leasedTo(r),
		Profile: f.files.profileOf(r), Site: f.files.Snapshot,
	}
	if v.State == boot.StateInstalled && v.Role.Installs() && !v.Foreign && f.ready[v.Hostname] {
		v.State = boot.StateJoined
	}
	v.LastAddress = cmp.Or(w.Leased, r.address)
	v.Address = cmp.Or(v.IP, v.LastAddress)
	facts := boot.Facts{State: v.State, StoreDown: f.down != nil, Rediscover: r.host.Rediscover || v.Inspect}
	v.SecureBoot, v.Loaders = f.opts.Config.SecureBoot, f.opts.Config.Loaders
	if p := v.Profile; p != nil {
		facts.Role, facts.OwnScript = p.Role, p.Script != ""
		v.SecureBoot, v.Loaders = *cmp.Or(p.SecureBoot, &f.opts.Config.SecureBoot), slices.Concat(p.Loaders, v.Loaders)
	}
	v.Plan = boot.Decide(facts)

	for _, mac := range v.MACs {
		for _, problem := range f.files.problems[mac] {
			if !slices.ContainsFunc(v.Problems, func(p site.Problem) bool { return p.String() == problem.String() }) {
				v.Problems = append(v.Problems, problem)
			}
		}
	}
	for _, problem := range v.Problems {
		// The problem that blocks the profile is among the reasons already.
		listed := slices.ContainsFunc(v.Reasons, func(c condition.Condition) bool { return strings.HasPrefix(c.Cause, problem.String()) })
		if !problem.Warning && !listed {
			v.Reasons = append(v.Reasons, fileProblem(problem.String()))
		}
	}
	if f.down != nil {
		down := condition.New(condition.StoreDown, "gets no boot file: "+f.down.Error(), "free some space, or restore state/bootd.db")
		v.Reasons = slices.Insert(v.Reasons, 0, down)
	}
	return v
}

// diagnosed adds what only an operator asks. A hold stays the first reason, as the
// host would not install even if it booted.
func (f *Fleet) diagnosed(r *record) View {
	v := f.view(r)
	v.Download = f.downloadOf(r)
	b := timeline.Boot{Plan: v.Plan, Downloading: v.Download != Download{}}
	if !r.host.FromGuard {
		b.Announced = cmp.Or(r.scrape.announced, f.started)
	}
	v.Stuck = timeline.Diagnose(r.timeline, b, f.opts.Now())
	switch {
	case v.Stuck == nil:
	case v.State == boot.StateHeld || v.State == boot.StateFailed:
		v.Reasons = append(v.Reasons, v.Stuck.Condition())
	default:
		v.Reasons = slices.Insert(v.Reasons, 0, v.Stuck.Condition())
	}
	return v
}

// Hosts gives every host, in the order of their MACs.
func (f *Fleet) Hosts() []View { return f.hostsWhere(func(*record) bool { return true }) }

// HostsWithRoles leaves out the hosts that have neither a profile nor an install.
func (f *Fleet) HostsWithRoles() []View {
	return f.hostsWhere(func(r *record) bool { return hasHistory(r.host) || f.files.profileOf(r) != nil })
}

func (f *Fleet) hostsWhere(wanted func(*record) bool) []View {
	f.mu.RLock()
	var records []*record
	for _, r := range f.hosts {
		if wanted(r) {
			records = append(records, r)
		}
	}
	f.mu.RUnlock()
	// The lock is taken for one host at a time, so that DHCP never waits for long.
	views := make([]View, 0, len(records))
	for _, r := range records {
		f.mu.RLock()
		if f.hosts[r.host.ID] == r {
			views = append(views, f.diagnosed(r))
		}
		f.mu.RUnlock()
	}
	slices.SortFunc(views, func(a, b View) int { return a.MAC().Compare(b.MAC()) })
	return views
}

// Host gives the host with a MAC.
func (f *Fleet) Host(mac boot.MAC) (View, error) { return f.one(mac, f.view) }

// Diagnosed is Host, with what only an operator asks.
func (f *Fleet) Diagnosed(mac boot.MAC) (View, error) { return f.one(mac, f.diagnosed) }

func (f *Fleet) one(mac boot.MAC, view func(*record) View) (View, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if r := f.lookup(mac); r != nil {
		return view(r), nil
	}
	return View{}, noHost(mac.String())
}

// Examine gives the checks of the host with a MAC.
func (f *Fleet) Examine(mac boot.MAC) host.Examination {
	h, w, err := f.planning(mac)
	if err != nil {
		return host.Examination{}
	}
	return host.Examine(h, w)
}

func noHost(name string) error {
	return fmt.Errorf("%w: %q: `bootd hosts` lists them", ErrNoHost, name)
}

// Find gives the host that an operator means by a MAC, hostname or address. It
// refuses to choose, since the next thing may be a reinstall.
func (f *Fleet) Find(name string) (View, error) {
	mac, macErr := boot.ParseMAC(name)
	// No hostname or address has a colon, so that spelling needs no search.
	if macErr == nil && strings.Contains(name, ":") {
		return f.Diagnosed(mac)
	}
	address, _ := netip.ParseAddr(name)
	// A view costs far more than this first sieve.
	likely := f.hostsWhere(func(r *record) bool {
		kept, _ := r.host.Kept()
		p := f.files.profileOf(r)
		return address.IsValid() || macErr == nil && slices.Contains(f.macsOf(r), mac) ||
			strings.EqualFold(kept.Hostname, name) || p != nil && strings.EqualFold(p.Hostname, name)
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
	return View{}, &RefusedError{fmt.Sprintf("%q could be %s or %s: name the host by its MAC", name, found[0].MAC(), found[1].MAC())}
}
