package ipam

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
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
	next, answers := m.plan(requests, m.opts.Store.Down())
	for key := range m.reservations {
		if next[key] == nil {
			m.allocationTable.Delete(tx, key)
		}
	}
	for key, a := range next {
		if before := m.reservations[key]; reflect.DeepEqual(before, a) {
			next[key] = before
		} else {
			m.allocationTable.Put(tx, key, a)
			numbered = numbered || a.Pooled
		}
	}
	m.setReservations(next)
	m.requests = &requests
	return answers, numbered
}

// Preview gives what Reserve would, and changes nothing.
func (m *IPAM) Preview(requests Requests) []Reservation {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, answers := m.plan(requests, nil)
	return answers
}

// Transfer lets what from has reserved follow its profile to another machine. Call
// it before the file changes both its name and its MAC, and with a zero to if that
// is called off.
func (m *IPAM) Transfer(tx *store.Tx, from, to boot.MAC) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, a := range m.reservations {
		if a == m.reserved.byMAC[from] {
			moving := *a
			moving.NextMAC = to
			m.reservations[key] = &moving
			m.reserved.add(&moving)
			m.save(tx, key, &moving)
			tx.OnFailure(func(tx *store.Tx) { m.Transfer(tx, from, a.NextMAC) })
			return
		}
	}
}

func (m *IPAM) setReservations(all map[string]*Allocation) {
	m.reservations, m.reserved = all, newIndex()
	for _, a := range all {
		if a.Left.IsZero() {
			m.reserved.add(a)
		}
	}
	m.directory.Store(nil)
}

// applicant is a request on its way to an answer.
type applicant struct {
	*Request
	// had is its reservation until now. It is empty for a new profile.
	had Allocation
	// gets is its next one.
	gets Allocation
}

// plan gives the next reservations by their stored keys, and the answers. With
// down, pools give no new numbers.
func (m *IPAM) plan(requests Requests, down error) (map[string]*Allocation, []Reservation) {
	applicants, unmatched := match(m.reservations, requests.Profiles)
	for _, a := range applicants {
		a.keepWhatFits()
	}
	pools := m.newAllocator(applicants)
	waiting := pools.keepForAbsent(unmatched, requests.Unreadable, m.opts.Now())
	if down == nil {
		pools.fill(applicants)
	}

	answers := make([]Reservation, len(applicants))
	for i, a := range applicants {
		answers[i] = Reservation{Hostname: cmp.Or(a.gets.Hostname, a.Hostname), IP: a.gets.IP, Unnumbered: a.lacks() != profiles.Pool{}, StoreDown: down}
		answers[i].BadAddress = m.checkAddress(a)
		if answers[i].BadAddress.Code != "" {
			a.gets.IP = netip.Addr{}
		}
	}
	cfg := m.opts.Config()
	shortName := func(a Allocation) string { return min(a.Hostname, cfg.Respell(a.Hostname)) }
	for i, rival := range rivals(applicants, shortName) {
		answers[i].NameRival, applicants[i].gets.Hostname = rival, ""
	}
	for i, rival := range rivals(applicants, func(a Allocation) netip.Addr { return a.IP }) {
		answers[i].AddressRival, applicants[i].gets.IP = rival, netip.Addr{}
	}

	next := make(map[string]*Allocation, len(applicants)+len(waiting))
	for _, a := range waiting {
		next["waiting/"+a.MACs[0].Dashes()+"/"+a.Profile] = a
	}
	for _, a := range applicants {
		next["reserved/"+a.MACs[0].Dashes()] = new(a.gets)
	}
	return next, answers
}

// keepWhatFits starts the next reservation from the request's own values, and
// from what it had of its pool.
func (a *applicant) keepWhatFits() {
	a.gets = Allocation{
		State: Reserved, MACs: a.MACs, Role: a.Role, Profile: a.Profile, Pooled: a.Needs != profiles.Pool{},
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

func (m *IPAM) checkAddress(a *applicant) (fault condition.Condition) {
	cfg, ip := m.opts.Config(), a.gets.IP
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
func rivals[V comparable](applicants []*applicant, valueOf func(Allocation) V) map[int]*Request {
	var none V
	winners := make(map[V]*applicant, len(applicants))
	for _, a := range applicants {
		if value := valueOf(a.gets); winners[value] == nil || valueOf(a.had) == value {
			winners[value] = a
		}
	}
	losers := map[int]*Request{}
	for i, a := range applicants {
		if value := valueOf(a.gets); value != none && winners[value] != a {
			losers[i] = winners[value].Request
		}
	}
	return losers
}

// match pairs each request with its reservation, and gives those that are left
// over. A file's name outlasts a change of machine, and a MAC outlasts a rename.
func match(reservations map[string]*Allocation, requests []Request) (applicants []*applicant, unmatched []*Allocation) {
	// The MAC of a profile that has been there all along comes first, so that files
	// which swap names do not swap numbers.
	const presentMAC, nextMAC, name, formerMAC = 0, 1, 2, 3
	type clue struct {
		rank    int
		pooled  bool
		profile string
		mac     boot.MAC
	}
	clues := make(map[clue]*Allocation, 3*len(reservations))
	for _, key := range slices.Sorted(maps.Keys(reservations)) {
		a, rank := reservations[key], formerMAC
		if a.Left.IsZero() {
			rank = presentMAC
		}
		for _, mac := range a.MACs {
			clues[clue{rank: rank, pooled: a.Pooled, mac: mac}] = a
		}
		clues[clue{rank: nextMAC, pooled: a.Pooled, mac: a.NextMAC}] = a
		if byName := (clue{rank: name, pooled: a.Pooled, profile: a.Profile}); clues[byName] == nil || a.Left.IsZero() {
			clues[byName] = a
		}
	}

	for i := range requests {
		applicants = append(applicants, &applicant{Request: &requests[i]})
	}
	used := make(map[*Allocation]bool, len(reservations))
	for rank := range formerMAC + 1 {
		for _, a := range applicants {
			for _, mac := range a.MACs {
				c := clue{rank: rank, pooled: a.Needs != profiles.Pool{}, mac: mac}
				if rank == name {
					c.profile, c.mac = a.Profile, boot.MAC{}
				}
				if found := clues[c]; found != nil && !used[found] && a.had.State == "" {
					a.had, used[found] = *found, true
				}
			}
		}
	}
	for _, a := range reservations {
		if !used[a] {
			unmatched = append(unmatched, a)
		}
	}
	return applicants, unmatched
}
