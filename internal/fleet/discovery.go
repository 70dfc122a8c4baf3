package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

const (
	// maxScrapes holds for hosts with profiles and again for those without, so that
	// strangers who never end their answers keep no install waiting.
	maxScrapes = 128
	// rescrapeAfter lets a disk that was plugged in or wiped show up by itself.
	rescrapeAfter = 30 * time.Second
	// silence, after announcements every 2 s, means that the machine restarted.
	silence = 10 * time.Second
)

type scrapeState struct {
	running   bool
	failing   bool
	bootID    string
	announced time.Time
	// succeeded is zero until this boot has been scraped.
	succeeded time.Time
	// profile is the one in force at the last scrape. A new one wants fresh facts.
	profile *site.Profile
	// reboot is the operator's wish to restart this boot.
	reboot bool
	// reset is how far a restart of this boot by the machine's BMC has come.
	reset resetState
	// leaving is true if the last announcement was answered with a restart.
	leaving bool
}

type resetState int

const (
	resetUnneeded resetState = iota
	resetDue
	resetTried
)

type scrapeJob struct {
	mac     boot.MAC
	address netip.Addr
	record  *record
	known   bool
}

// Announce answers the discovery agent of a machine, and has it scraped if
// that is due.
func (f *Fleet) Announce(mac boot.MAC, from netip.Addr, a inventory.Announcement) (inventory.Standing, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.meet(mac)
	if r == nil {
		return inventory.Standing{}, errFull
	}
	f.locate(r, from)

	now, state := f.opts.Now(), &r.scrape
	if state.bootID != a.BootID || now.Sub(state.announced) > silence {
		state.bootID, state.succeeded, state.reboot = a.BootID, time.Time{}, false
		state.reset = resetUnneeded
		f.note(r, timeline.KindAnnounce, "discovery is running at "+from.String())
	}
	state.announced = now
	v := f.view(r)
	outdated := r.host.FromGuard || now.Sub(state.succeeded) > rescrapeAfter || state.profile != f.files.profileOf(r)
	if (outdated || v.Inspect) && !state.running {
		select {
		case f.scrapes <- scrapeJob{mac, from, r, f.files.profileOf(r) != nil}:
			state.running, state.profile = true, f.files.profileOf(r)
		default: // the next announcement tries again
		}
	}

	done := !f.opts.Config.Install.ManualReboot && v.Plan != boot.Discovery && v.Plan != boot.Ignore
	// The disk may come first, and this boot has used up the BMC's one from the network.
	byBMC := v.Plan == boot.Custom && v.Host.Ordered() && !v.Host.Order.Bare && v.Profile.BMC.Address != ""
	if done && byBMC && state.reset == resetUnneeded {
		state.reset = resetDue
	}
	reboot := state.reboot || done && !byBMC
	// An agent without a boot ID cannot be told from the one after its restart.
	state.reboot = state.reboot && a.BootID != ""
	state.leaving = reboot
	if reboot {
		f.note(r, timeline.KindReboot, fmt.Sprintf("told to restart, being %s", v.State))
	}
	return inventory.Standing{State: string(v.State), Reason: condition.Join(v.Reasons), Reboot: reboot}, nil
}

func (f *Fleet) runScrapes(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	known, strangers := make(chan struct{}, maxScrapes), make(chan struct{}, maxScrapes)
	for {
		select {
		case job := <-f.scrapes:
			slots := strangers
			if job.known {
				slots = known
			}
			// A host has one scrape at a time, which bounds those that wait here.
			running.Go(func() {
				slots <- struct{}{}
				f.scrape(ctx, job)
				<-slots
			})
		case <-ctx.Done():
			return
		}
	}
}

func (f *Fleet) scrape(ctx context.Context, job scrapeJob) {
	inv, err := f.opts.Scrape(ctx, job.address)
	if err == nil && !describes(inv, job.mac) {
		err = errors.New("it describes a machine without this MAC")
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	job.record.scrape.running = false
	switch r := f.lookup(job.mac); {
	case r == nil || ctx.Err() != nil:
	case err != nil && (r.scrape.leaving || f.opts.Now().Sub(r.scrape.announced) > silence):
		// The agent has gone, and this would land among the next boot's steps.
	case err != nil:
		r.scrape.failing = true
		f.note(r, timeline.KindScrape, fmt.Sprintf("cannot read the inventory at %s: %.300v", job.address, err))
	default:
		r = f.join(r, inv)
		r.scrape.succeeded = f.opts.Now()
		if out := f.step(r, host.Scraped{Inventory: inv}); r.scrape.failing && len(out.Notes) == 0 {
			f.note(r, timeline.KindInventory, "read again, and unchanged")
		}
		r.scrape.failing = false
		wake(f.wakeWriter)
	}
}

// describes gives an inventory that could list no NICs the benefit of the doubt.
func describes(inv *inventory.Inventory, mac boot.MAC) bool {
	return len(inv.Interfaces) == 0 || slices.ContainsFunc(inv.Interfaces, func(nic inventory.Interface) bool {
		own, err := boot.ParseMAC(nic.MAC)
		return err == nil && own == mac
	})
}
