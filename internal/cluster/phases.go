package cluster

import (
	"cmp"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
)

// The milestones beside BootstrapComplete. Their names are stored.
const (
	prepared        Milestone = "prepared"
	released        Milestone = "released"
	apiAnswered     Milestone = "api-answered"
	allJoined       Milestone = "all-joined"
	installComplete Milestone = "install-complete"
	reportPassed    Milestone = "report-passed"
)

// hasAnswered reports whether the API ever has. An older release recorded only the later milestone.
func (all Milestones) hasAnswered() bool { return all.has(apiAnswered) || all.has(BootstrapComplete) }

// PhaseName is one of the six parts of an install.
type PhaseName string

// The phases, in order.
const (
	PhaseInventory    PhaseName = "inventory"
	PhaseBootstrap    PhaseName = "bootstrap"
	PhaseControlPlane PhaseName = "control-plane"
	PhaseWorkers      PhaseName = "workers"
	PhaseSanity       PhaseName = "sanity"
	PhaseReport       PhaseName = "report"
)

var phaseEnds = []struct {
	name PhaseName
	end  Milestone
}{
	{PhaseInventory, released},
	{PhaseBootstrap, apiAnswered},
	{PhaseControlPlane, BootstrapComplete},
	{PhaseWorkers, allJoined},
	{PhaseSanity, installComplete},
	{PhaseReport, reportPassed},
}

// PhaseState is how far a phase is.
type PhaseState string

// The states of a phase.
const (
	PhaseWaiting PhaseState = "waiting"
	PhaseActive  PhaseState = "active"
	PhaseDone    PhaseState = "done"
)

// Phase is a phase and its times, by bootd's clock.
type Phase struct {
	Name    PhaseName  `json:"name"`
	State   PhaseState `json:"state"`
	Started time.Time  `json:"started_at,omitzero"`
	Ended   time.Time  `json:"ended_at,omitzero"`
	// Seconds is how long it took, or has taken so far.
	Seconds int `json:"seconds"`
}

// phases returns every phase, and the name of the first that is not done, else
// of the last. Each starts where the one before it ends, even if its own
// milestone came sooner.
func phases(recorded Milestones, now time.Time) (all []Phase, current PhaseName) {
	start := recorded[prepared]
	for _, p := range phaseEnds {
		end, done := recorded[p.end]
		switch {
		case current != "":
			all = append(all, Phase{Name: p.name, State: PhaseWaiting})
		case done:
			if end.Before(start) {
				end = start
			}
			all = append(all, Phase{Name: p.name, State: PhaseDone, Started: start, Ended: end, Seconds: seconds(start, end)})
			start = end
		default:
			all = append(all, Phase{Name: p.name, State: PhaseActive, Started: start, Seconds: seconds(start, now)})
			current = p.name
		}
	}
	return all, cmp.Or(current, PhaseReport)
}

// seconds is 0 if the start is unknown, or the clock has gone back.
func seconds(start, end time.Time) int {
	if start.IsZero() {
		return 0
	}
	return max(0, int(end.Sub(start).Seconds()))
}

// hostMilestones returns the milestones that the hosts' states show to be passed.
func hostMilestones(hosts []fleet.View, bootstrapped bool) []Milestone {
	present, held := map[boot.Role]bool{}, map[boot.Role]bool{}
	joined := true
	for _, v := range hosts {
		present[v.Role] = true
		if v.Profile != nil && v.Site.BootstrapsInPlace(v.Profile) {
			present[boot.RoleBootstrap] = true // A single node is its own bootstrap host.
		}
		if v.State == boot.StateHeld {
			held[v.Role] = true
		}
		if becomesNode(v) && v.State != boot.StateJoined {
			joined = false
		}
	}
	passed := []Milestone{prepared}
	if present[boot.RoleBootstrap] && present[boot.RoleControlPlane] && !held[boot.RoleBootstrap] && !held[boot.RoleControlPlane] {
		passed = append(passed, released)
	}
	if bootstrapped && joined {
		passed = append(passed, allJoined)
	}
	return passed
}
