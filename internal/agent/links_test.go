package agent

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestSettleWaitsOnlyForRaisedNICs(t *testing.T) {
	const up, down, disks = "0x1003", "0x1002", 3 * time.Second
	for name, c := range map[string]struct {
		flags        string
		failure      error
		linkAt, want time.Duration
		raised       []string
	}{
		"up, with no cable":   {flags: up, want: disks},
		"down, with no cable": {flags: down, want: disks + linkTime, raised: []string{"eth1"}},
		"down, a slow link":   {flags: down, linkAt: 5 * time.Second, want: 5 * time.Second, raised: []string{"eth1"}},
		"no firmware":         {flags: down, failure: errors.New("no firmware"), want: disks, raised: []string{"eth1"}},
	} {
		r := newRig(t)
		for i, flags := range []string{up, c.flags} {
			for file, text := range map[string]string{
				"type": "1", "address": fmt.Sprint("52:54:00:00:00:0", i), "flags": flags, "operstate": "down", "device/uevent": "",
			} {
				r.put(fmt.Sprintf("/sys/class/net/eth%d/%s", i, file), text)
			}
		}
		var raised []string
		r.raise = func(nic string) error { raised = append(raised, nic); return c.failure }
		r.sleep = func(d time.Duration) {
			if r.slept += d; r.slept == c.linkAt {
				r.put("/sys/class/net/eth1/operstate", "up")
			}
		}
		r.settle()
		r.raiseNICs()
		if r.slept != c.want || !slices.Equal(raised, c.raised) {
			t.Errorf("%s: slept %s, raised %v", name, r.slept, raised)
		}
	}
}
