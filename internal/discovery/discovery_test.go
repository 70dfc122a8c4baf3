package discovery_test

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/discovery"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/coretest"
)

var address = netip.MustParseAddr("198.18.0.100")

func announce(s *coretest.Site, mac boot.MAC, from netip.Addr) {
	s.Helper()
	v, err := s.Fleet.Meet(mac, "")
	s.Must(err)
	s.Agents.Announce(v, mac, host.Client{Address: from, Tie: host.ByLease}, inventory.Announcement{BootID: "one"})
}

func TestOnlyAnAgentThatStillRunsIsUnreachable(t *testing.T) {
	for name, c := range map[string]struct {
		restart, noted bool
		takes          time.Duration
	}{
		"still announcing": {noted: true},
		"told to restart":  {restart: true},
		"gone silent":      {takes: time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			s := coretest.New(t, coretest.Server)
			s.Scrape = func(context.Context, netip.Addr) (*inventory.Inventory, error) {
				s.Pass(c.takes)
				return nil, errors.New("no answer")
			}
			s.Restart()
			m := s.Machine(1)
			announce(s, m.MAC, address)
			if c.restart && !s.Agents.Reboot(m.View()) {
				t.Fatal("there is no agent to restart it")
			}
			announce(s, m.MAC, address)
			s.Background(s.Agents.Run)
			s.Eventually("the scrape is over", func() bool { return !s.Agents.Scraping() })

			entries := m.View().Timeline
			if noted := slices.ContainsFunc(entries, func(e timeline.Entry) bool { return e.Kind == timeline.KindScrape }); noted != c.noted {
				t.Errorf("the failure is noted: %v, want %v in %+v", noted, c.noted, entries)
			}
		})
	}
}

func TestAgentsThatNeverAnswerKeepNoProfileWaiting(t *testing.T) {
	s := coretest.New(t, coretest.Server)
	hanging, scraped := make(chan struct{}, 2*discovery.MaxScrapes), make(chan struct{})
	s.Scrape = func(ctx context.Context, at netip.Addr) (*inventory.Inventory, error) {
		if at == address {
			close(scraped)
		} else {
			hanging <- struct{}{}
		}
		<-ctx.Done()
		return nil, ctx.Err()
	}
	s.Restart()
	m := s.Machine(1)
	m.SetProfile("role: discovery\n")
	s.Background(s.Agents.Run)
	for n := range 2 * discovery.MaxScrapes {
		announce(s, boot.MAC{4, 0, 0, 0, 0, byte(n)}, netip.AddrFrom4([4]byte{10, 0, 0, byte(n)}))
	}
	for range discovery.MaxScrapes {
		<-hanging
	}
	announce(s, m.MAC, address)
	select {
	case <-scraped:
	case <-time.After(time.Minute):
		t.Error("the host with a profile is not scraped")
	}
	if len(hanging) > 0 {
		t.Errorf("%d unknown machines past the limit are scraped", len(hanging))
	}
}
