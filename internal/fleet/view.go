package fleet

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/timeline"
)

// View is one host at one moment. Nothing in it changes later.
type View struct {
	Host host.Host
	host.Status
	// Owned is the part of its install's identity that is allocated to it. It is
	// zero while the host has no install and is not being written.
	Owned host.Identity
	// MACs has the host's own and those that its profile adds.
	MACs     []boot.MAC
	Timeline timeline.Entries
	Plan     boot.Plan
	Ticket   host.Ticket
	Arch     boot.Arch
	// Booted is the NIC that it last booted from.
	Booted boot.MAC
	// SecureBoot and Loaders are the profile's, over the site's.
	SecureBoot bool
	Loaders    []string
	// Leased has the addresses that the host holds from bootd.
	Leased []netip.Addr
	// Address is the host's fixed address, else its LastAddress.
	Address netip.Addr
	// LastAddress is where it was last heard from.
	LastAddress netip.Addr
	// Profile is nil for a host without one.
	Profile  *site.Profile
	Problems []site.Problem
	// Stuck is nil unless the machine has stopped short, and Download is zero
	// unless a file is on its way. Host and Meet set neither.
	Stuck    *timeline.Stuck
	Download timeline.Download
	// Operation is the open one that the host is in, or zero. Host and Meet do not set it.
	Operation Operation
	// StoreDown is true while nothing can be stored, and Plan is then Ignore.
	StoreDown bool
	// Site is the snapshot that all of this was derived from, in the view of the
	// cluster that its next install is for.
	Site *site.Snapshot
	// Home is the view of the cluster that it is counted in, or nil.
	Home *site.Snapshot

	record *record
}

// MAC gives the MAC that the host goes by: its profile's, else its first.
func (v View) MAC() boot.MAC {
	if v.Profile != nil && slices.Contains(v.MACs, v.Profile.MACs[0]) {
		return v.Profile.MACs[0]
	}
	return v.MACs[0]
}

// view needs f.mu.
func (f *Fleet) view(in inputs, r *record) View {
	in = f.narrow(in, r)
	w, cfg := f.world(in, r), in.site.Config
	v := View{
		Host: r.host, Status: host.Describe(r.host, w), MACs: f.macsOf(in, r), Timeline: f.opts.Timelines.Of(r.id()),
		Ticket: r.host.NextTicket(w), Arch: in.archOf(r), Booted: w.Booted, SecureBoot: cfg.SecureBoot, Loaders: cfg.Loaders,
		Profile: in.profileOf(r), Site: in.site, Home: in.home(r), record: r,
	}
	// A host that is to move is still a member where it is.
	v.Foreign = v.Foreign && r.host.Leaves(w) == ""
	v.takeAwayWhatIsDenied()
	if v.State == boot.StateInstalled && v.Role.Installs() && !v.Foreign && f.isReady(in, r, v.Hostname) {
		v.State = boot.StateJoined
	}
	v.Leased, v.LastAddress = f.opts.IPAM.Whereabouts(v.MACs)
	v.LastAddress = cmp.Or(w.Leased, v.LastAddress)
	v.Address = cmp.Or(v.IP, v.LastAddress)
	v.addProblems()
	v.addUnprovenNIC()

	down := f.opts.Store.Fault()
	if down != nil {
		cure := "free some space, or restore state/bootd.db"
		if f.opts.Store.IsShared() {
			cure = "see `bootd doctor`"
		}
		reason := condition.New(condition.StoreDown, "gets no boot file: "+down.Error(), cure)
		v.Reasons = slices.Insert(v.Reasons, 0, reason)
	}
	v.StoreDown = down != nil
	if in.ignores(r) {
		v.Reasons = append(v.Reasons, unknownReason(v.MAC()))
	}
	facts := boot.Facts{State: v.State, StoreDown: v.StoreDown, Unknown: in.ignores(r), Rediscover: r.host.Rediscover || v.Inspect}
	// A machine that starts again in the middle of an erase has lost it, and discovery finds that out.
	facts.Erase, facts.Rediscover = r.host.EraseOrdered(), facts.Rediscover || r.host.Erasing()
	// The system of a removed or replaced host would take a name and an address that are no longer its own.
	if install := r.host.Installed; install != nil && install.Replaced && v.State.Installed() {
		facts.Rediscover = true
	}
	if p := v.Profile; p != nil {
		facts.Role, facts.OwnScript = p.Role, p.Script != ""
		v.SecureBoot, v.Loaders = *cmp.Or(p.SecureBoot, &cfg.SecureBoot), slices.Concat(p.Loaders, v.Loaders)
	}
	v.Plan = boot.Decide(facts)
	return v
}

// takeAwayWhatIsDenied shows a host without the name or the address on its disk,
// where the IPAM has not given it those. Without its name it is no cluster's member.
func (v *View) takeAwayWhatIsDenied() {
	claimed, denial := v.Host.Claim().Identity, v.record.denial
	v.Owned = claimed
	var causes []string
	if denial.Hostname != "" {
		v.Owned.Hostname, v.Owned.Role = "", ""
		causes = append(causes, fmt.Sprintf("its disk has the hostname %s, but %s", claimed.Hostname, denial.Hostname))
	}
	if denial.Address != "" {
		v.Owned.IP = netip.Addr{}
		causes = append(causes, fmt.Sprintf("its disk has the address %s, but %s", claimed.IP, denial.Address))
	}
	if causes == nil {
		return
	}
	if v.Identity == claimed {
		v.Identity = v.Owned
	} else if v.IP == claimed.IP {
		v.IP = v.Owned.IP
	}
	cure := fmt.Sprintf("keep it off the network; or give it a profile and run `bootd reinstall %s`", v.MAC())
	if denial.Owner.IsUnicast() {
		cure += fmt.Sprintf("; or, if it takes over from that host, run `bootd replace %s %s`", denial.Owner, v.MAC())
	}
	if denial.Retired {
		cure = "keep it off the network; or, to take it back as it is, give it that hostname and address with `bootd assign`"
	}
	v.Reasons = slices.Insert(v.Reasons, 0, condition.New(condition.IdentityTaken, strings.Join(causes, ", and "), cure))
}

func (v *View) addProblems() {
	v.Problems = v.Site.ProblemsOf(v.MACs)
	for _, problem := range v.Problems {
		// One that holds the profile is among the reasons already.
		listed := func(c condition.Condition) bool { return c.Cause == problem.Condition().Cause }
		if !problem.Warning && !slices.ContainsFunc(v.Reasons, listed) {
			v.Reasons = append(v.Reasons, problem.Condition())
		}
	}
}

// addUnprovenNIC explains why a machine does not get the profile of a NIC that it lists.
func (v *View) addUnprovenNIC() {
	if v.Profile != nil || v.Host.Inventory == nil {
		return
	}
	for _, nic := range v.Host.Inventory.Interfaces {
		mac, _ := boot.ParseMAC(nic.MAC)
		if p := v.Site.ByMAC[mac]; p != nil && p.MACs[0] == mac {
			v.Reasons = append(v.Reasons, condition.New(condition.UnprovenNIC,
				fmt.Sprintf("it lists the NIC %s of %s, but has booted from another, and any machine could say so", mac, p.File),
				fmt.Sprintf("if it is that machine, boot it from that NIC, or run `bootd replace %s %s`", mac, v.MAC())))
			return
		}
	}
}

// diagnosed adds what only an operator asks. A hold stays the first reason, as the
// host would not install even if it booted.
func (f *Fleet) diagnosed(in inputs, r *record) View {
	v := f.view(in, r)
	b := timeline.Boot{Plan: v.Plan}
	v.Download, b.Announced = f.opts.Timelines.Activity(r.id())
	b.Downloading = v.Download != timeline.Download{}
	if r.host.FromGuard {
		b.Announced = time.Time{}
	}
	if v.Plan != boot.Disk || !f.InShutDownCluster(v) {
		v.Stuck = cmp.Or(r.host.SilentErase(f.opts.Now()), timeline.Diagnose(v.Timeline, b, f.opts.Now()))
	}
	v.addDenial(f.opts.Now())
	v.Operation = f.opts.Operation(v.MACs)
	if reason := f.nodeReason(v); reason.Code != "" {
		v.Reasons = append(v.Reasons, reason)
	}
	switch {
	case v.Stuck == nil:
	case v.State == boot.StateHeld || v.State == boot.StateFailed:
		v.Reasons = append(v.Reasons, v.Stuck.Condition())
	default:
		v.Reasons = slices.Insert(v.Reasons, 0, v.Stuck.Condition())
	}
	return v
}

// addDenial shows the last refusal of a host that is due to boot from the network.
// A changed key is on the timeline as a refusal too, and has a reason of its own.
func (v *View) addDenial(now time.Time) {
	keyChanged := slices.ContainsFunc(v.Reasons, func(c condition.Condition) bool {
		return c.Code == condition.TPMChanged || c.Code == condition.SSHKeyChanged || c.Code == condition.BMCChanged
	})
	denial := v.Timeline.Denial(now)
	if denial != "" && !keyChanged && v.Plan != boot.Disk && v.Plan != boot.Ignore {
		v.Reasons = append(v.Reasons, condition.New(condition.Denied, denial, "if that was not the machine, nothing needs doing"))
	}
}
