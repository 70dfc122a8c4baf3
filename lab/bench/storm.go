package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/hall"
)

// stormImage is the size of each of the three images. Real ones would measure only the link.
const stormImage = 1 << 20

type stormResult struct {
	took, slowestDHCP time.Duration
	peakMB            float64
	// edits has the milliseconds from the save of a profile to the API's answer with it.
	edits []float64
}

func storms(t *track) error {
	small, err := t.storm(t.machines)
	if err != nil {
		return err
	}
	fmt.Printf("  DHCP within 2 s: %s; under 150 MB: %s\n", verdict(small.slowestDHCP <= 2*time.Second), verdict(small.peakMB < 150))
	large, err := t.storm(10 * t.machines)
	if err != nil {
		return err
	}
	slower := large.took.Seconds() / small.took.Seconds()
	fmt.Printf("  DHCP within 2 s: %s; under 500 MB: %s; time x%.1f, at most x10.5: %s; an edit within 250 ms: %s\n",
		verdict(large.slowestDHCP <= 2*time.Second), verdict(large.peakMB < 500), slower, verdict(slower <= 10.5), verdict(slices.Max(large.edits) <= 250))
	return nil
}

func (t *track) storm(count int) (r stormResult, err error) {
	site, err := t.box.Bootd(hall.Settings)
	if err != nil {
		return r, err
	}
	// The last machine stays off, and has its profile edited.
	machines := t.hall.Machines(0, count+1)
	if err := hall.Furnish(t.ctx, site, stormImage, machines); err != nil {
		return r, err
	}
	if err := site.Serve(t.ctx); err != nil {
		return r, err
	}
	defer site.Kill()
	if err := t.settle(site); err != nil {
		return r, err
	}
	start := time.Now()
	if err := hall.Storm(t.ctx, machines[:count], time.Second, hall.Installed); err != nil {
		return r, err
	}
	r.took, r.slowestDHCP = time.Since(start), t.hall.SlowestDHCP()
	if r.peakMB, err = memoryMB(site, "VmHWM"); err != nil {
		return r, err
	}
	if r.edits, err = t.timeEdits(site, machines[count]); err != nil {
		return r, err
	}
	fmt.Printf("A storm of %d: all installed in %.1f s; slowest DHCP reply %.2f s; peak memory %.0f MB; an edit in force after %s ms\n",
		count, r.took.Seconds(), r.slowestDHCP.Seconds(), r.peakMB, spread(r.edits))
	return r, nil
}

func (t *track) timeEdits(site *lab.Bootd, m *hall.Machine) (milliseconds []float64, err error) {
	for i := range 2 * t.rounds {
		name, start := fmt.Sprint("edited-", i), time.Now()
		if err := site.Write(m.ProfileFile(), "role: worker\nhostname: "+name+"\n"); err != nil {
			return nil, err
		}
		if err := t.eventually(func() error {
			host, err := client.Client{Dir: site.Dir}.Host(t.ctx, m.MAC.String())
			if err == nil && host.Hostname != name {
				err = fmt.Errorf("the edited host is still %s", host.Hostname)
			}
			return err
		}); err != nil {
			return nil, err
		}
		milliseconds = append(milliseconds, float64(time.Since(start).Milliseconds()))
		// Edits fall on every part of the watcher's own rounds.
		time.Sleep(370 * time.Millisecond)
	}
	return milliseconds, nil
}

func memoryMB(site *lab.Bootd, field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", site.Pid()))
	if err != nil {
		return 0, err
	}
	kilobytes, err := figure(string(status), field+`:\s+(\d+) kB`)
	return kilobytes * 1024 / 1e6, err
}
