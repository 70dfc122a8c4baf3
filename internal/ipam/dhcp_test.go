package ipam

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/lab/memstore"
)

var addr = netip.MustParseAddr

type rig struct {
	*IPAM
	t    *testing.T
	disk memstore.Backend
	log  strings.Builder
}

// newRig serves 10.0.0.0/16 from 10.0.0.1, with a range that ends at last, and a second subnet.
func newRig(t *testing.T, last string) *rig {
	cfg := &config.Config{Address: addr("10.0.0.1")}
	cfg.Network.CIDR = netip.MustParsePrefix("10.0.0.0/16")
	cfg.DHCP = config.DHCP{
		Mode: config.ModeServer, LeaseTime: time.Hour, Range: config.Range{First: addr("10.0.0.1"), Last: addr(last)},
		Subnets: []config.Subnet{{CIDR: netip.MustParsePrefix("198.51.100.0/24"), Range: config.Range{First: addr("198.51.100.50"), Last: addr("198.51.100.99")}}},
	}
	r := &rig{t: t}
	records := store.New(store.Options{Dir: t.TempDir(), Backend: &r.disk, RuntimeDirs: []string{}, Now: time.Now})
	r.IPAM = New(Options{Store: records, Config: func() *config.Config { return cfg }, Now: time.Now, Log: zerolog.New(&r.log)})
	if err := records.Open(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(records.Close)
	return r
}

func mac(n int) boot.MAC { return boot.MAC{2, 0, 0, 0, byte(n >> 8), byte(n)} }

func (r *rig) lease(ctx context.Context, n int) (netip.Addr, error) {
	c := Client{MAC: mac(n), MACs: []boot.MAC{mac(n)}, Subnet: r.opts.Config().Subnets()[0]}
	offer, err := r.Offer(c, netip.Addr{})
	if err == nil {
		_, err = r.Grant(ctx, c, offer.Address)
	}
	return offer.Address, err
}

func TestUnknownClientsWhoWaitForAHungDiskLeaveRoomForAProfile(t *testing.T) {
	r := newRig(t, "10.0.255.250")
	r.Reserve(Requests{Profiles: []Request{{MACs: []boot.MAC{mac(0)}, Hostname: "w0"}}})
	var running sync.WaitGroup
	defer running.Wait()
	hung := make(chan struct{})
	defer close(hung)
	r.disk.Decide(func(store.Records) memstore.Outcome {
		<-hung
		return memstore.Stored
	})
	answered := make(chan error, maxWaitingUnknown+1)
	for n := range cap(answered) {
		running.Go(func() {
			_, err := r.lease(t.Context(), n+1)
			answered <- err
		})
	}
	if err := <-answered; !errors.Is(err, errSlowDisk) {
		t.Fatalf("one client too many got %v", err)
	}
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := r.lease(impatient, 0); !errors.Is(err, context.Canceled) {
		t.Errorf("the host with a profile may not wait: %v", err)
	}
}

func TestARenewalThatIsNotStoredLeavesTheLeaseAsItWas(t *testing.T) {
	r := newRig(t, "10.0.0.10")
	address, err := r.lease(t.Context(), 1)
	before, _ := r.leases.At(address)
	r.disk.Fill()
	if _, again := r.lease(t.Context(), 1); err != nil || !errors.Is(again, memstore.ErrFull) {
		t.Fatalf("got %v, then %v", err, again)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if after, _ := r.leases.At(address); after != before {
		t.Errorf("%+v has become %+v", before, after)
	}
}

func TestUsage(t *testing.T) {
	r := newRig(t, "10.0.0.10")
	r.Reserve(Requests{Profiles: []Request{
		{MACs: []boot.MAC{mac(1)}, Hostname: "inside", IP: addr("10.0.0.9")},
		{MACs: []boot.MAC{mac(2)}, Hostname: "outside", IP: addr("10.0.0.99")},
	}})
	for n := 2; n <= 4; n++ {
		address, err := r.lease(t.Context(), n)
		if err != nil {
			t.Fatal(err)
		}
		if n == 4 {
			r.Release(mac(n), address)
		}
	}
	// bootd's own address is in the range.
	if got := r.Usage(); len(got) != 2 || got[0].Leases != 2 || got[0].Size != 10 || got[0].Used != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestWarningOfAnAddressInUseNamesOnlyAKnownMAC(t *testing.T) {
	r := newRig(t, "10.0.0.10")
	r.inUse(addr("10.0.0.5"), mac(1))
	r.inUse(addr("198.51.100.50"), boot.MAC{})
	for _, want := range []string{`"ip":"10.0.0.5","mac":"02:00:00:00:00:01","message"`, `"ip":"198.51.100.50","message"`} {
		if !strings.Contains(r.log.String(), want) {
			t.Errorf("the log lacks %s:\n%s", want, &r.log)
		}
	}
}
