package lease

import (
	"errors"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/config"
)

const term = time.Hour

var (
	start  = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	none   netip.Addr
	subnet = config.Subnet{CIDR: netip.MustParsePrefix("198.18.0.0/24"), Range: config.Range{First: ip(100), Last: ip(103)}}
)

func ip(last byte) netip.Addr { return netip.AddrFrom4([4]byte{198, 18, 0, last}) }

func client(n byte) Client { return Client{MAC: boot.MAC{2, 0, 0, 0, 0, n}, Subnet: subnet} }

func reserved(n byte, address netip.Addr) Client {
	c := client(n)
	c.Reserved, c.Siblings = address, []boot.MAC{c.MAC}
	return c
}

// newTable has three addresses to give: 102 is set aside.
func newTable(stored ...Lease) *Table {
	return NewTable(stored, func(a netip.Addr) bool { return a == ip(102) })
}

func take(t *testing.T, table *Table, c Client, now time.Time) netip.Addr {
	t.Helper()
	address, err := table.Offer(c, none, now)
	if err == nil {
		_, err = table.Grant(c, address, now, now.Add(term))
	}
	if err != nil {
		t.Fatal(err)
	}
	return address
}

func TestPoolRunsOutAndExpiryRefillsIt(t *testing.T) {
	table := newTable()
	for n, want := range []byte{100, 101, 103} {
		if got := take(t, table, client(byte(n)), start); got != ip(want) {
			t.Errorf("client %d got %s", n, got)
		}
	}
	if _, err := table.Offer(client(9), none, start); err == nil || !strings.Contains(err.Error(), "exhausted") {
		t.Errorf("a full pool gave %v", err)
	}
	take(t, table, client(0), start.Add(term/2))
	if got := take(t, table, client(9), start.Add(term)); got != ip(101) {
		t.Errorf("got %s, want the first address that was not renewed", got)
	}
}

func TestAnOfferIsHeldForAWhile(t *testing.T) {
	table := newTable()
	table.DueForProbe(subnet.Range, start)
	offered, _ := table.Offer(client(1), ip(103), start)
	if again, _ := table.Offer(client(1), none, start); offered != ip(103) || again != offered {
		t.Errorf("offered %s, then %s", offered, again)
	}
	if _, err := table.Grant(client(2), offered, start, start.Add(term)); !errors.Is(err, ErrWrongAddress) {
		t.Errorf("another client's request gave %v", err)
	}
	if _, err := table.Grant(client(2), offered, start.Add(offerHold), start.Add(term)); err != nil {
		t.Error(err)
	}
}

func TestReleaseAndDecline(t *testing.T) {
	table := newTable()
	table.DueForProbe(subnet.Range, start)
	c := client(1)
	address := take(t, table, c, start)
	if table.Release(client(2).MAC, address, start) || table.Decline(client(2).MAC, address, start) {
		t.Error("another client ended the lease")
	}
	if !table.Release(c.MAC, address, start) || table.Held(c.MAC, start).IsValid() || take(t, table, c, start) != address {
		t.Error("a released address is not free for the same client")
	}
	if !table.Decline(c.MAC, address, start) || take(t, table, c, start) == address {
		t.Error("a declined address came back")
	}
	if got, _ := table.Offer(client(2), address, start.Add(declineHold)); got != address {
		t.Errorf("got %s after the declined address had rested", got)
	}
}

func TestAReservationReplacesAPoolLease(t *testing.T) {
	table := newTable()
	old := take(t, table, client(1), start)
	c := reserved(1, ip(11))
	if _, err := table.Grant(c, old, start, start.Add(term)); !errors.Is(err, ErrWrongAddress) {
		t.Errorf("renewing the pool address gave %v", err)
	}
	if got := take(t, table, c, start); got != ip(11) {
		t.Errorf("got %s", got)
	}
	if _, ok := table.At(old); ok {
		t.Error("the pool address is still leased")
	}
}

func TestAReservationWaitsForAnotherMachinesLease(t *testing.T) {
	table := newTable(Lease{Address: ip(102), MAC: client(1).MAC, Expires: start.Add(term)})
	c := reserved(2, ip(102))
	if got := take(t, table, c, start); got == ip(102) {
		t.Error("one address has two holders")
	}
	if moved := take(t, table, client(1), start); moved == ip(102) || take(t, table, c, start) != ip(102) {
		t.Error("the address did not pass to its owner")
	}
}

func TestAReservationHoldsOnlyInItsSubnet(t *testing.T) {
	if got := take(t, newTable(), reserved(1, netip.MustParseAddr("198.51.100.9")), start); got != ip(100) {
		t.Errorf("got %s", got)
	}
}

// The clients' own beliefs are the oracle, and the table restarts from what it
// asked to have stored.
func TestNoAddressHasTwoHolders(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		table, now := newTable(), start
		stored, believed := map[netip.Addr]Lease{}, map[boot.MAC]Lease{}
		for range 200 {
			now = now.Add(time.Duration(random.IntN(300)) * time.Second)
			c, address := client(byte(random.IntN(6))), ip(byte(99+random.IntN(6)))
			switch random.IntN(10) {
			case 0:
				var leases []Lease
				for _, l := range stored {
					leases = append(leases, l)
				}
				table = newTable(leases...)
			case 1:
				if own, ok := believed[c.MAC]; ok && table.Release(c.MAC, own.Address, now) {
					delete(believed, c.MAC)
				}
			case 2, 3, 4, 5:
				address, _ = table.Offer(c, address, now)
				fallthrough
			default:
				changed, err := table.Grant(c, address, now, now.Add(term))
				if err != nil {
					continue
				}
				for _, a := range changed {
					delete(stored, a)
					if l, ok := table.At(a); ok {
						stored[a] = l
					}
				}
				for mac, l := range believed {
					if mac != c.MAC && l.Address == address && now.Before(l.Expires) {
						t.Fatalf("seed %d: %s and %s both hold %s", seed, mac, c.MAC, address)
					}
				}
				believed[c.MAC] = Lease{Address: address, Expires: now.Add(term)}
			}
		}
	}
}

func TestAnAddressInUseIsOfferedOnlyToItsUser(t *testing.T) {
	table := newTable()
	if due := table.DueForProbe(subnet.Range, start); len(due) != 3 || len(table.DueForProbe(subnet.Range, start)) != 0 {
		t.Errorf("due for a probe: %v", due)
	}
	if !table.Sight(ip(100), client(7).MAC, start) || table.Sight(ip(100), client(7).MAC, start) || !table.Sight(ip(101), boot.MAC{}, start) {
		t.Error("a sighting is news once")
	}
	if got := take(t, table, client(1), start); got != ip(103) || table.Sight(got, client(1).MAC, start) {
		t.Errorf("got %s, or its holder counts as a stranger", got)
	}
	if _, err := table.Offer(client(2), ip(100), start); err == nil || !strings.Contains(err.Error(), "use 2 of its addresses") {
		t.Errorf("got %v", err)
	}
	if got := take(t, table, client(7), start); got != ip(100) {
		t.Errorf("the device itself got %s", got)
	}
	if got := take(t, table, client(2), start.Add(sightingHold)); got != ip(101) {
		t.Errorf("got %s once the device had gone", got)
	}
}

func TestAnExpiredLeaseStaysWithAHolderThatAnswers(t *testing.T) {
	table, later := newTable(Lease{Address: ip(100), MAC: client(1).MAC, Expires: start}), start.Add(1000*term)
	if table.Sight(ip(100), client(1).MAC, later) {
		t.Error("the holder counts as a stranger")
	}
	if other, holder := take(t, table, client(2), later), take(t, table, client(1), later); other == ip(100) || holder != ip(100) {
		t.Errorf("another got %s, and the holder %s", other, holder)
	}
}

func TestProbesStayAheadOfALargePool(t *testing.T) {
	table, c := newTable(), client(1)
	c.Subnet = config.Subnet{CIDR: netip.MustParsePrefix("198.18.0.0/16"), Range: config.Range{First: netip.MustParseAddr("198.18.0.1"), Last: netip.MustParseAddr("198.18.255.254")}}
	if due := table.DueForProbe(c.Subnet.Range, start); len(due) != farAddresses {
		t.Errorf("%d addresses are due", len(due))
	}
	if got, _ := table.Offer(c, c.Subnet.Range.Last, start); got != c.Subnet.Range.First {
		t.Errorf("offered %s, which has not been probed", got)
	}
	if due := table.DueForProbe(c.Subnet.Range, start.Add(nearInterval)); len(due) != nearAddresses+1 {
		t.Errorf("%d addresses are due again", len(due))
	}
}

func TestStrangersLeaveAddressesToExpectedHosts(t *testing.T) {
	table, awaited := newTable(), 5
	asks := func(n byte, expected bool) Client {
		c := client(n)
		c.Expected, c.Awaited = expected, func() int { return awaited }
		return c
	}
	first := take(t, table, asks(1, false), start)
	// Half of the four addresses are kept, however a stranger asks.
	_, offerErr := table.Offer(asks(2, false), none, start)
	_, grantErr := table.Grant(asks(2, false), ip(103), start, start.Add(term))
	for _, err := range []error{offerErr, grantErr} {
		if err == nil || !strings.Contains(err.Error(), "kept for hosts with profiles") {
			t.Errorf("got %v", err)
		}
	}
	if take(t, table, asks(1, false), start) != first {
		t.Error("a stranger could not renew")
	}
	take(t, table, asks(3, true), start)
	awaited = 0
	take(t, table, asks(2, false), start.Add(recount))
}

func TestAFloodAtAFullPoolWalksItOnce(t *testing.T) {
	looks := 0
	table := NewTable(nil, func(netip.Addr) bool { looks++; return true })
	for n := range byte(100) {
		if _, err := table.Offer(client(n), none, start); err == nil {
			t.Fatal("an address was offered")
		}
	}
	if looks != subnet.Range.Size() {
		t.Errorf("%d looks at %d addresses", looks, subnet.Range.Size())
	}
}
