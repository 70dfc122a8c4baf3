package fleet

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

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
			now, mac := time.Now(), boot.MAC{2, 0, 0, 0, 0, 1}
			f := newFleet(t, Options{
				Now: func() time.Time { return now },
				Scrape: func(context.Context, netip.Addr) (*inventory.Inventory, error) {
					now = now.Add(c.takes)
					return nil, errors.New("no answer")
				},
			}, map[string]string{"bootd.yaml": "interface: eth0\n"})
			announce := func() {
				_, err := f.Announce(mac, netip.MustParseAddr("192.0.2.100"), inventory.Announcement{BootID: "one"})
				must(t, err)
			}
			announce()
			f.lookup(mac).scrape.reboot = c.restart
			announce()
			f.scrape(t.Context(), <-f.scrapes)

			entries := f.lookup(mac).timeline
			if noted := slices.ContainsFunc(entries, func(e timeline.Entry) bool { return e.Kind == timeline.KindScrape }); noted != c.noted {
				t.Errorf("the failure is noted: %v, want %v in %+v", noted, c.noted, entries)
			}
		})
	}
}
