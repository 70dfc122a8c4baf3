package timeline

import (
	"slices"
	"time"

	"github.com/bootd/bootd/boot"
)

// Stage is a part of a host's way into a cluster.
type Stage string

// The stages, in order.
const (
	StageDiscovery  Stage = "discovery"
	StageWaiting    Stage = "waiting"
	StageInstalling Stage = "installing"
	StageStarting   Stage = "starting"
	StageJoined     Stage = "joined"
)

// Span is the time that a host spent in a stage. To is zero while it lasts.
type Span struct {
	Stage Stage     `json:"step"`
	From  time.Time `json:"from"`
	To    time.Time `json:"to,omitzero"`
}

// Spans follow each other without a gap, oldest first.
type Spans []Span

// History reads a host's stages from its timeline. A timeline forgets, so the
// host's state and the times of its install and open order have the last word.
// Either time is zero if there is none.
func History(t Entries, state boot.State, installed, ordered time.Time) Spans {
	spans := Spans{}
	// script is when this boot chose between discovery and the installer.
	var script time.Time
	for _, e := range t {
		at := e.began()
		switch e.Kind {
		case KindOffer, KindLoader, KindSigned, KindIPXE, KindScript, KindAnnounce:
			if e.Kind == KindScript {
				script = e.Time
			}
			if len(spans) == 0 {
				spans.enter(StageDiscovery, at)
			}
		case KindInventory, KindGuard:
			// The guard's inventory is part of an install.
			if !spans.installed() && (e.Kind == KindGuard || !spans.in(StageInstalling) || !script.IsZero()) {
				spans.enter(StageWaiting, at)
			}
		case KindLive, KindBootstrap, KindGoAhead:
			if spans.in(StageDiscovery) {
				spans[len(spans)-1].Stage = StageInstalling // it had its role before it first booted
			} else if !script.IsZero() {
				at = script
			}
			spans.enter(StageInstalling, at)
			script = time.Time{}
		case KindInstalled:
			spans.enter(StageStarting, at)
		case KindJoined, KindNodeReady:
			spans.enter(StageJoined, at)
		}
	}
	switch {
	case state.Installed():
		if !spans.installed() {
			spans.enter(StageStarting, installed)
		}
	case !ordered.IsZero() && spans.installed():
		spans.enter(StageWaiting, ordered)
	case state == boot.StateFailed && len(t) > 0:
		spans.enter(StageWaiting, t[len(t)-1].Time)
	}
	return spans
}

// Since leaves out the installs that were made before a time and have been
// replaced, or ordered to be.
func (s Spans) Since(start time.Time) Spans {
	for i := len(s) - 1; i > 0; i-- {
		if s[:i].installed() && !s[:i+1].installed() && s[i-1].From.Before(start) {
			return s[i:]
		}
	}
	return s
}

func (s Spans) in(stages ...Stage) bool {
	return len(s) > 0 && slices.Contains(stages, s[len(s)-1].Stage)
}

func (s Spans) installed() bool { return s.in(StageStarting, StageJoined) }

func (s *Spans) enter(stage Stage, at time.Time) {
	if s.in(stage) {
		return
	}
	if n := len(*s); n > 0 {
		last := &(*s)[n-1]
		at = slices.MaxFunc([]time.Time{at, last.From}, time.Time.Compare)
		last.To = at
	}
	*s = append(*s, Span{Stage: stage, From: at})
}

// Joined reports whether the latest install is known to have joined a cluster.
func (t Entries) Joined() bool { return t.LastOfNode() != "" }

// LastOfNode gives the kind of the last entry about the latest install's node, or "".
func (t Entries) LastOfNode() Kind {
	for _, e := range slices.Backward(t) {
		switch e.Kind {
		case KindJoined, KindNodeNotReady, KindNodeGone, KindNodeReady:
			return e.Kind
		case KindInstalled:
			return ""
		}
	}
	return ""
}
