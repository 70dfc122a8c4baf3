package timeline

import (
	"slices"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
)

const (
	// pxeRound is how long firmware keeps asking in one boot: the PXE
	// specification's retries take 60 s.
	pxeRound = 70 * time.Second
	// loopWindow is how far back repeated boots count as a loop.
	loopWindow = 30 * time.Minute
	bootLoops  = 3
	// diskLoops is one more than a new node's own restarts.
	diskLoops = 4
)

// Stuck is the step at which a machine stopped.
type Stuck struct {
	// Step is what the troubleshooting page is keyed by.
	Step string `json:"step"`
	// Advice is the likely cause and the cure.
	Advice string    `json:"advice"`
	Since  time.Time `json:"since"`
}

// Condition gives it as one of the host's reasons.
func (s Stuck) Condition() condition.Condition {
	return condition.New(condition.Stuck, "stuck: "+s.Step, s.Advice)
}

// Boot is what a diagnosis needs beside the timeline.
type Boot struct {
	Plan boot.Plan
	// Downloading is true while a file is on its way, however slowly.
	Downloading bool
	// Announced is when its discovery agent last spoke, or else when bootd started.
	// It is zero once the machine has been in the installer since.
	Announced time.Time
}

// Diagnose says where a machine is stuck, or gives nil. It names the first step
// that did not happen, and never what merely follows from that.
func Diagnose(t Entries, b Boot, now time.Time) *Stuck {
	// An order, an impostor's request or a node's state says nothing of a boot.
	t = t.without(KindOrder, KindDenied, KindNodeNotReady, KindNodeGone, KindNodeReady, KindIdentity, KindPower)
	// What was stored before the clock was set back would count as recent for long.
	t = t.tail(func(e Entry) bool { return !e.Time.After(now) })
	if len(t) == 0 || b.Plan == boot.Ignore || b.Downloading {
		return nil
	}
	if last := t[len(t)-1]; refusals[last.Kind] != "" {
		return &Stuck{Step: refusals[last.Kind], Advice: last.Text, Since: last.began()}
	}
	var s symptom
	var since time.Time
	if b.Plan == boot.Disk {
		s, since = t.returning(now)
	} else {
		s, since = t.stopped(b, now)
	}
	if s.step == "" || now.Sub(since) < s.wait {
		return nil
	}
	return &Stuck{Step: s.step, Advice: s.cause + ": " + s.cure, Since: since}
}

// SilentErase is the diagnosis of an erase whose reports have stopped. Those are too
// many for a timeline.
func SilentErase(since time.Time) *Stuck {
	return &Stuck{Step: silentErase.step, Advice: silentErase.cause + ": " + silentErase.cure, Since: since}
}

// Denial gives the last recent refusal that nothing has outdated since, or "". The
// steps of a new boot do not, as a refused machine starts over again and again.
func (t Entries) Denial(now time.Time) string {
	outdating := []Kind{KindInventory, KindIdentity, KindOrder, KindReboot, KindGoAhead, KindConfig, KindResult, KindInstalled}
	denials := t.afterLast(outdating...).recent(now).only(KindDenied)
	if len(denials) == 0 {
		return ""
	}
	return denials[len(denials)-1].Text
}

// returning looks for an installed host that boots again and again, with no
// sign of a system in between.
func (t Entries) returning(now time.Time) (symptom, time.Time) {
	visits := t.afterLast(KindInstalled, KindSystem).recent(now).only(KindToDisk)
	// In server mode a lease parts the entries of one visit.
	var rounds Entries
	for _, e := range visits {
		if !slices.ContainsFunc(rounds, func(r Entry) bool { return r.absorbs(e) }) {
			rounds = append(rounds, Entry{Time: e.began(), Kind: e.Kind, Text: e.Text})
		}
	}
	if rounds.mostOfOne() < diskLoops {
		return symptom{}, now
	}
	return backToPXE, rounds[0].began()
}

func (t Entries) stopped(b Boot, now time.Time) (symptom, time.Time) {
	steps := t.without(KindLease, KindSystem)
	if len(steps) == 0 {
		return symptom{}, now
	}
	last := steps[len(steps)-1]
	// Asking again is no progress, so the wait runs from the first time.
	since := steps.run(last.Kind)[0].began()

	kernels := steps.afterLast(KindAnnounce, KindInventory, KindGuard, KindGoAhead).recent(last.Time).only(KindKernel)
	if len(kernels) >= bootLoops {
		return bootLoop, kernels[0].Time
	}
	switch last.Kind {
	case KindOffer, KindLoader, KindSigned:
		return t.run(KindOffer, KindLoader, KindSigned, KindLease, KindSystem).inFirmware(last)
	case KindIPXE:
		return noScriptRequest, since
	case KindScript:
		if b.Plan != boot.Custom { // what that fetches is its own affair
			return noKernel, last.Time
		}
	case KindKernel, KindInitrd, KindKickstart, KindLive, KindRootfs, KindAgent:
		// Images fetch their parts in different orders.
		if len(steps.afterLast(KindScript).only(KindRootfs)) == 0 {
			return noRootfs, last.Time
		}
		return noAgent, last.Time
	case KindScrape:
		return unreachableAgent, since
	case KindAnnounce, KindInventory, KindHardware:
		if b.Plan != boot.Discovery && !b.Announced.IsZero() {
			return switchedOff, b.Announced
		}
	case KindReboot, KindResult:
		if b.Plan == boot.Install || b.Plan == boot.Erase {
			return noNetworkBoot, since
		}
	case KindBootstrap:
		// The agent speaks each minute, however long a step takes.
		return silentBootstrap, last.Time
	case KindGoAhead, KindConfig:
		return noResult, last.Time
	}
	return symptom{}, now
}

// inFirmware judges the entries of a machine that has not reached iPXE. Firmware
// that gives up on a loader asks again, or tries its next way to boot, so a
// fetched loader outranks a later offer.
func (t Entries) inFirmware(last Entry) (symptom, time.Time) {
	loaders, offers := t.only(KindLoader).recent(last.Time), t.only(KindOffer).recent(last.Time)
	signed := t.afterLast(KindLoader).only(KindSigned).recent(last.Time)
	switch {
	case len(signed) > 0:
		return silentShim, signed[0].began()
	case loaders.mostOfOne() >= bootLoops:
		return loaderLoop, loaders[0].began()
	case len(loaders) > 0:
		return silentLoader, loaders[len(loaders)-1].Time
	case len(t.only(KindLease)) == 0:
		return noAddress, offers[0].began()
	}
	return noLoaderRequest, offers[0].began()
}

func (t Entries) without(kinds ...Kind) Entries {
	return slices.DeleteFunc(slices.Clone(t), func(e Entry) bool { return slices.Contains(kinds, e.Kind) })
}

func (t Entries) only(kind Kind) Entries {
	return slices.DeleteFunc(slices.Clone(t), func(e Entry) bool { return e.Kind != kind })
}

// tail gives the entries at the end of which keep holds.
func (t Entries) tail(keep func(Entry) bool) Entries {
	start := len(t)
	for start > 0 && keep(t[start-1]) {
		start--
	}
	return t[start:]
}

func (t Entries) run(kinds ...Kind) Entries {
	return t.tail(func(e Entry) bool { return slices.Contains(kinds, e.Kind) })
}

func (t Entries) afterLast(kinds ...Kind) Entries {
	return t.tail(func(e Entry) bool { return !slices.Contains(kinds, e.Kind) })
}

func (t Entries) recent(now time.Time) Entries {
	return t.tail(func(e Entry) bool { return now.Sub(e.Time) < loopWindow })
}

// mostOfOne counts how often the most frequent thing happened.
func (t Entries) mostOfOne() (most int) {
	counts := map[string]int{}
	for _, e := range t {
		counts[e.Text] += 1 + e.Repeats
		most = max(most, counts[e.Text])
	}
	return most
}
