// Package discovery talks to the agents of machines that run the discovery
// image: it answers their announcements, reads their inventories, and writes a
// draft profile for each machine that has none.
package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

const (
	// maxScrapes holds for hosts with profiles and again for those without, so that
	// unknown machines that never end their answers keep no install waiting.
	maxScrapes = 128
	// rescrapeAfter lets a disk that was plugged in or wiped show up by itself.
	rescrapeAfter = 30 * time.Second
	// silence, after announcements every 2 s, means that the machine has left discovery.
	silence = 10 * time.Second
	// maxBootID is more than the 36 characters of the kernel's.
	maxBootID     = 128
	draftInterval = 250 * time.Millisecond
)

// Options are the surroundings of [Agents].
type Options struct {
	// Dir is the site directory.
	Dir       string
	Fleet     *fleet.Fleet
	IPAM      *ipam.IPAM
	Timelines *timeline.Log
	// Scrape reads the inventory of the agent at an address.
	Scrape func(context.Context, netip.Addr) (*inventory.Inventory, error)
	Now    func() time.Time
	Log    zerolog.Logger
}

// Agents are the discovery agents that are running. Nothing of them is stored.
type Agents struct {
	opts Options
	// known and unknown queue the scrapes of hosts with profiles, and of the rest.
	known, unknown chan scrapeJob

	mu     sync.Mutex
	agents map[agentID]*agent
}

// agentID has the MAC that an agent announces. Until an agent whose address proves
// nothing has shown the host's hardware, it is kept apart under that address.
type agentID struct {
	mac    boot.MAC
	untied netip.Addr
}

// agent is one boot of one machine.
type agent struct {
	bootID  string
	address netip.Addr
	// refusal says why its last inventory was not taken.
	refusal   string
	announced time.Time
	// scraped is zero until its inventory has been stored, and profile is the one in
	// force at the last scrape. A new profile wants fresh facts.
	scraped           time.Time
	profile           *site.Profile
	scraping, failing bool
	// rebootWanted is the operator's wish, and leaving is true if the last
	// announcement was answered with a restart.
	rebootWanted, leaving bool
	// resetDue is true once the machine should be restarted by its BMC, and
	// resetTaken once somebody has been told to.
	resetDue, resetTaken bool
}

type scrapeJob struct {
	id    agentID
	from  host.Client
	agent *agent
}

// New gives agents that are answered at once, and scraped while Run runs.
func New(opts Options) *Agents {
	return &Agents{opts: opts, known: make(chan scrapeJob, fleet.MaxHosts), unknown: make(chan scrapeJob, fleet.MaxHosts), agents: map[agentID]*agent{}}
}

func (d *Agents) silent(a *agent) bool { return d.opts.Now().Sub(a.announced) > silence }

// leaves reports whether a machine in discovery is due to restart without being asked.
func leaves(v fleet.View) bool {
	return !v.Site.Config.Install.ManualReboot && !v.StoreDown && v.Plan != boot.Discovery
}

// stored gives the view to answer from, and whether the machine may restart on it.
func (d *Agents) stored(v fleet.View, mac boot.MAC) (fleet.View, bool) {
	d.mu.Lock()
	a := d.agents[agentID{mac: mac}]
	wanted := a != nil && a.rebootWanted
	d.mu.Unlock()
	if !wanted && !leaves(v) {
		return v, false
	}
	stored, err := d.opts.Fleet.Stored(mac)
	if err != nil {
		return v, false // The next announcement tries again.
	}
	return stored, true
}

// Announce answers the agent of a host, and has it scraped if that is due.
func (d *Agents) Announce(v fleet.View, mac boot.MAC, from host.Client, announcement inventory.Announcement) inventory.Standing {
	v, mayRestart := d.stored(v, mac)
	announcement.BootID = fmt.Sprintf("%.*s", maxBootID, announcement.BootID)
	d.mu.Lock()
	defer d.mu.Unlock()
	id := agentID{mac: mac}
	if own := d.agents[id]; !from.Tied() && (own == nil || own.address != from.Address || own.bootID != announcement.BootID) {
		id.untied = from.Address
	}
	a := d.agents[id]
	forgotten := a != nil && !a.scraped.IsZero() && a.refusal == "" && v.Host.Inventory == nil
	if a == nil || forgotten || a.bootID != announcement.BootID || d.silent(a) {
		// A machine has one scrape at a time, whatever boot IDs it makes up.
		a = cmp.Or(a, &agent{})
		*a = agent{bootID: announcement.BootID, scraping: a.scraping, failing: a.failing}
		d.agents[id] = a
		d.opts.Fleet.Note(mac, timeline.KindAnnounce, "discovery is running at "+from.Address.String())
	}
	a.address, a.announced = from.Address, d.opts.Now()
	due := a.announced.Sub(a.scraped) > rescrapeAfter || a.profile != v.Profile
	if (due || a.refusal == "" && (v.Host.FromGuard || v.Inspect)) && !a.scraping {
		queue := d.unknown
		if v.Profile != nil && from.Tied() {
			queue = d.known
		}
		select {
		case queue <- scrapeJob{id, from, a}:
			a.scraping, a.profile = true, v.Profile
		default: // The next announcement tries again.
		}
	}
	if id.untied.IsValid() {
		return inventory.Standing{State: string(v.State), Reason: cmp.Or(a.refusal, "bootd is yet to read this machine")}
	}
	d.opts.IPAM.Locate(v.MACs, from.Address)
	d.opts.Timelines.Announced(v.Host.MACs[0])
	d.opts.Fleet.Announced(v)

	done := mayRestart && leaves(v)
	// The disk may come first, and this boot has used up the BMC's one from the network.
	byBMC := v.Plan == boot.Custom && v.Host.Ordered() && !v.Host.Order.Bare && v.Profile.BMC.Address != ""
	a.resetDue = done && byBMC
	a.leaving = mayRestart && a.rebootWanted || done && !byBMC
	// An agent without a boot ID cannot be told from the one after its restart.
	a.rebootWanted = a.rebootWanted && (a.bootID != "" || !a.leaving)
	if a.leaving {
		why := string(v.State)
		if v.Plan == boot.Ignore {
			why = "ignored"
		}
		d.opts.Fleet.Note(mac, timeline.KindReboot, "told to restart, being "+why)
		d.opts.Fleet.Restarted(v)
	}
	return inventory.Standing{State: string(v.State), Reason: condition.Join(v.Reasons), Reboot: a.leaving}
}

// Running reports whether a host's agent has announced itself lately.
func (d *Agents) Running(v fleet.View) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.agentOf(v) != nil
}

// Reboot has a host's agent restart the machine, and reports whether there is one.
func (d *Agents) Reboot(v fleet.View) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	a := d.agentOf(v)
	if a == nil || v.Host.FromGuard {
		return false
	}
	a.rebootWanted = true
	return true
}

func (d *Agents) agentOf(v fleet.View) *agent {
	for _, mac := range v.MACs {
		if a := d.agents[agentID{mac: mac}]; a != nil && !d.silent(a) {
			return a
		}
	}
	return nil
}

// TakeResets gives the machines that wait for their BMC to restart them, once a boot.
func (d *Agents) TakeResets() (due []boot.MAC) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id, a := range d.agents {
		if a.resetDue && !a.resetTaken {
			a.resetTaken, due = true, append(due, id.mac)
		}
	}
	return due
}

// Run scrapes agents and keeps the drafts until ctx ends.
func (d *Agents) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { d.keepDrafts(ctx) })
	running.Go(func() { d.scrapeQueue(ctx, d.known) })
	running.Go(func() { d.scrapeQueue(ctx, d.unknown) })
	wait.Until(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		maps.DeleteFunc(d.agents, func(_ agentID, a *agent) bool { return d.silent(a) && !a.scraping })
	}, silence, ctx.Done())
	return nil
}

// scrapeQueue passes over an agent that has fallen silent while it waited, so that
// a flood that is over keeps nobody waiting.
func (d *Agents) scrapeQueue(ctx context.Context, queue <-chan scrapeJob) {
	var running errgroup.Group
	running.SetLimit(maxScrapes)
	for {
		select {
		case job := <-queue:
			d.mu.Lock()
			present := !d.silent(job.agent)
			job.agent.scraping = present
			d.mu.Unlock()
			if present {
				running.Go(func() error { d.scrape(ctx, job); return nil })
			}
		case <-ctx.Done():
			_ = running.Wait() // No scrape gives an error.
			return
		}
	}
}

func (d *Agents) scrape(ctx context.Context, job scrapeJob) {
	inv, err := d.opts.Scrape(ctx, job.from.Address)
	if err == nil && !host.HasNIC(inv, job.id.mac) {
		err = errors.New("it describes a machine without this MAC")
	}
	var out host.Outcome
	stored := false
	if err == nil {
		var failure error
		out, failure = d.opts.Fleet.Send(ctx, job.id.mac, host.Scraped{From: job.from, Inventory: inv})
		stored = failure == nil || out.Refusal != ""
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	a := job.agent
	a.scraping = false
	switch {
	case stored:
		if a.failing && len(out.Notes) == 0 {
			d.opts.Fleet.Note(job.id.mac, timeline.KindInventory, "read again, and unchanged")
		}
		a.scraped, a.failing, a.refusal = d.opts.Now(), false, out.Refusal
		if out.Refusal == "" {
			delete(d.agents, job.id)
			d.agents[agentID{mac: job.id.mac}] = a
		}
	// If the agent has gone, a failure would land among the next boot's steps.
	case err != nil && ctx.Err() == nil && !a.leaving && !d.silent(a):
		a.failing = true
		d.opts.Fleet.Note(job.id.mac, timeline.KindScrape, fmt.Sprintf("cannot read the inventory at %s: %.300v", job.from.Address, err))
	}
}
