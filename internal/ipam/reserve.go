package ipam

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/profiles"
)

// Request is what one profile asks for.
type Request struct {
	// Profile is its file's name, without the ending.
	Profile string
	MACs    []boot.MAC
	Role    boot.Role
	// Cluster is the name that it gives, or "".
	Cluster string
	// Hostname and IP are its own. Pool gives it what Needs has, in their place.
	Hostname    string
	IP          netip.Addr
	Needs, Pool profiles.Pool
	// Incomplete is true if one of its files is missing, so that Needs may be
	// wrong. It then keeps the pooled values that it has, and gets no others.
	Incomplete bool
	// AnySubnet allows an address outside the site's subnets.
	AnySubnet bool
}

// Requests are all the profiles of a site.
type Requests struct {
	// Profiles are in the order in which they win what nobody had.
	Profiles []Request
	// Unreadable has the names of files that give no profile. What they had from
	// a pool waits for them.
	Unreadable map[string]bool
	// Config is for a preview of other settings. Nil means those in force.
	Config *config.Config
}

// Reservation is the answer to a request.
type Reservation struct {
	// Hostname and IP are the request's own, or its pool's.
	Hostname string
	IP       netip.Addr
	// NameRival and AddressRival are the requests that have those instead, or nil.
	NameRival, AddressRival *Request
	// BadAddress says why no host can have IP, or is zero.
	BadAddress condition.Condition
	// Unnumbered is true if the pool gave nothing. Unless the request is
	// incomplete, the pool is then full, or StoreDown says why it gives no number.
	Unnumbered bool
	StoreDown  error
}

// Reserve replaces the reservations of all profiles, and answers each request. A
// value stays with the profile that has it. Reserve returns once a pool's new
// numbers are stored, or the store has failed and is trying again.
func (m *IPAM) Reserve(requests Requests) []Reservation {
	var answers []Reservation
	numbered := false
	commit := m.opts.Store.Queue(func(tx *store.Tx) { answers, numbered = m.reserve(tx, requests) })
	if numbered {
		_ = commit.Wait(context.Background())
	}
	return answers
}

// reserve also reports whether a pool has given a new value.
func (m *IPAM) reserve(tx *store.Tx, requests Requests) (answers []Reservation, numbered bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.opts.Store.Passive() {
		m.followed = nil
	}
	// A standby cannot number again, so what it made of files that lagged must not cost a number.
	if m.followed != nil {
		m.resetReservations(m.followed)
	}
	answers, ended, begun := m.plan(requests, m.opts.Store.Down())
	m.replaceReservations(tx, ended, begun)
	m.requests = &requests
	return answers, slices.ContainsFunc(begun, func(a *Allocation) bool { return a.Pooled })
}

// Preview gives what Reserve would, and changes nothing.
func (m *IPAM) Preview(requests Requests) []Reservation {
	m.mu.Lock()
	defer m.mu.Unlock()
	answers, _, _ := m.plan(requests, nil)
	return answers
}

// Transfer lets what from has reserved follow its profile to another machine. Call
// it before the file changes both its name and its MAC, and with a zero to if that
// is called off.
func (m *IPAM) Transfer(tx *store.Tx, from, to boot.MAC) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.reserved.byMAC[from]
	if before == nil {
		return
	}
	moving := *before
	moving.NextMAC = to
	m.replaceReservations(tx, []*Allocation{before}, []*Allocation{&moving})
	tx.OnFailure(func(tx *store.Tx) { m.Transfer(tx, from, before.NextMAC) })
}

func (m *IPAM) replaceReservations(tx *store.Tx, ended, begun []*Allocation) {
	for _, a := range ended {
		m.allocationTable.Delete(tx, a.reservationKey())
		if a.Left.IsZero() {
			m.reserved.remove(a)
		} else {
			delete(m.waiting, a.reservationKey())
		}
	}
	for _, a := range begun {
		m.allocationTable.Put(tx, a.reservationKey(), a)
		m.addReservation(a)
	}
	m.directory.Store(nil)
}

func (m *IPAM) resetReservations(stored map[string]*Allocation) {
	m.reserved, m.waiting = newIndex(), map[string]*Allocation{}
	for _, a := range stored {
		if a.State == Reserved {
			m.addReservation(a)
		}
	}
}

func (m *IPAM) addReservation(a *Allocation) {
	if a.Left.IsZero() {
		m.reserved.add(a)
	} else {
		m.waiting[a.reservationKey()] = a
	}
}

func (a *Allocation) reservationKey() string {
	if a.Left.IsZero() {
		return "reserved/" + a.MACs[0].Dashes()
	}
	return "waiting/" + a.MACs[0].Dashes() + "/" + a.Profile
}

// applicant is a request on its way to an answer.
type applicant struct {
	*Request
	// had is its reservation until now, and gets its next one.
	had  *Allocation
	gets Allocation
}

// noReservation is what a new profile had.
var noReservation = &Allocation{}

// plan gives the answers, and the reservations that would end and begin. One that
// stays as it is, is in neither list. With down, pools give no new numbers.
func (m *IPAM) plan(requests Requests, down error) (answers []Reservation, ended, begun []*Allocation) {
	applicants, unmatched := m.match(requests.Profiles)
	for _, a := range applicants {
		a.keepWhatFits()
	}
	cfg := cmp.Or(requests.Config, m.opts.Config())
	pools := m.newAllocator(cfg, applicants)
	for _, had := range unmatched {
		waiting := pools.keepForAbsent(had, requests.Unreadable[had.Profile], m.opts.Now())
		if waiting == nil {
			ended = append(ended, had)
		} else if !had.equal(waiting) {
			ended, begun = append(ended, had), append(begun, waiting)
		}
	}
	if down == nil {
		pools.fill(applicants)
	}

	answers = make([]Reservation, len(applicants))
	for i, a := range applicants {
		answers[i] = Reservation{Hostname: cmp.Or(a.gets.Hostname, a.Hostname), IP: a.gets.IP, Unnumbered: a.lacks() != profiles.Pool{}, StoreDown: down}
		answers[i].BadAddress = m.checkAddress(cfg, a)
		if answers[i].BadAddress.Code != "" {
			a.gets.IP = netip.Addr{}
		}
	}
	shortName := func(a *Allocation) string { return cfg.ShortName(a.Hostname) }
	for i, rival := range rivals(applicants, shortName) {
		answers[i].NameRival, applicants[i].gets.Hostname = rival, ""
	}
	for i, rival := range rivals(applicants, func(a *Allocation) netip.Addr { return a.IP }) {
		answers[i].AddressRival, applicants[i].gets.IP = rival, netip.Addr{}
	}

	for _, a := range applicants {
		if a.had.equal(&a.gets) {
			continue
		}
		if a.had != noReservation {
			ended = append(ended, a.had)
		}
		begun = append(begun, new(a.gets))
	}
	return answers, ended, begun
}

// keepWhatFits starts the next reservation from the request's own values, and
// from what it had of its pool.
func (a *applicant) keepWhatFits() {
	a.gets = Allocation{
		State: Reserved, MACs: a.MACs, Role: a.Role, ClusterName: a.Cluster, Profile: a.Profile, Pooled: a.Needs != profiles.Pool{},
		Hostname: a.Hostname, IP: a.IP,
	}
	if !slices.Contains(a.MACs, a.had.NextMAC) {
		a.gets.NextMAC = a.had.NextMAC
	}
	if a.Needs.Names.IsSet() {
		a.gets.Hostname = ""
		if a.Incomplete || a.Needs.Names.Number(a.had.Hostname) > 0 {
			a.gets.Hostname, a.gets.Number = a.had.Hostname, a.had.Number
		}
	}
	if a.Needs.Addresses.Len() > 0 && (a.Incomplete || a.Needs.Addresses.Number(a.had.IP) > 0) {
		a.gets.IP = a.had.IP
	}
}

func (m *IPAM) checkAddress(cfg *config.Config, a *applicant) (fault condition.Condition) {
	ip := a.gets.IP
	if !ip.IsValid() {
		return fault
	}
	if why := Unusable(cfg, ip); why != "" {
		return condition.New(condition.Address, why, "give this host another")
	}
	// Offline, bootd's own network may be unknown.
	if _, inside := cfg.SubnetOf(ip); inside || !cfg.Network.CIDR.IsValid() || a.AnySubnet {
		return fault
	}
	return Outside(cfg, ip)
}

// Outside gives the fault of an address that is in no subnet.
func Outside(cfg *config.Config, ip netip.Addr) condition.Condition {
	return condition.New(condition.Address, fmt.Sprintf("%s is outside %s and every other subnet", ip, cfg.Network.CIDR),
		"choose an address inside, or add its network to dhcp.subnets in "+config.FileName)
}

// rivals gives the winner for each applicant that loses a value. A value stays
// with the applicant that had it, and else goes to the first.
func rivals[V comparable](applicants []*applicant, valueOf func(*Allocation) V) map[int]*Request {
	var none V
	values := make([]V, len(applicants))
	winners := make(map[V]*applicant, len(applicants))
	for i, a := range applicants {
		values[i] = valueOf(&a.gets)
		if winners[values[i]] == nil || valueOf(a.had) == values[i] {
			winners[values[i]] = a
		}
	}
	losers := map[int]*Request{}
	for i, value := range values {
		if value != none && winners[value] != applicants[i] {
			losers[i] = winners[value].Request
		}
	}
	return losers
}

// match pairs each request with its reservation, and gives those that are left
// over. A file's name outlasts a change of machine, and a MAC outlasts a rename.
func (m *IPAM) match(requests []Request) (applicants []*applicant, unmatched []*Allocation) {
	used := make(map[*Allocation]bool, len(requests))
	pair := func(a *applicant, found *Allocation) {
		if a.had == noReservation && found != nil && !used[found] && found.Pooled == (a.Needs != profiles.Pool{}) {
			a.had, used[found] = found, true
		}
	}
	// The MAC of a profile that has been there all along comes first, so that files
	// which swap names do not swap numbers.
	var unpaired []*applicant
	for i := range requests {
		a := &applicant{Request: &requests[i], had: noReservation}
		applicants = append(applicants, a)
		for _, mac := range a.MACs {
			pair(a, m.reserved.byMAC[mac])
		}
		if a.had == noReservation {
			unpaired = append(unpaired, a)
		}
	}

	for mac, a := range m.reserved.byMAC {
		if mac == a.MACs[0] && !used[a] {
			unmatched = append(unmatched, a)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(m.waiting)) {
		unmatched = append(unmatched, m.waiting[key])
	}
	byNextMAC, byProfile, byMAC := map[boot.MAC][]*Allocation{}, map[string][]*Allocation{}, map[boot.MAC][]*Allocation{}
	for _, a := range unmatched {
		byNextMAC[a.NextMAC] = append(byNextMAC[a.NextMAC], a)
		byProfile[a.Profile] = append(byProfile[a.Profile], a)
		for _, mac := range a.MACs {
			byMAC[mac] = append(byMAC[mac], a)
		}
	}
	for _, candidates := range []func(*applicant, boot.MAC) []*Allocation{
		func(_ *applicant, mac boot.MAC) []*Allocation { return byNextMAC[mac] },
		func(a *applicant, _ boot.MAC) []*Allocation { return byProfile[a.Profile] },
		func(_ *applicant, mac boot.MAC) []*Allocation { return byMAC[mac] },
	} {
		for _, a := range unpaired {
			for _, mac := range a.MACs {
				for _, found := range candidates(a, mac) {
					pair(a, found)
				}
			}
		}
	}
	return applicants, slices.DeleteFunc(unmatched, func(a *Allocation) bool { return used[a] })
}
