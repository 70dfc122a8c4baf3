package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
)

// The milestones beside fleet.BootstrapComplete. Their names are stored.
const (
	prepared        fleet.Milestone = "prepared"
	released        fleet.Milestone = "released"
	apiAnswered     fleet.Milestone = "api-answered"
	allJoined       fleet.Milestone = "all-joined"
	installComplete fleet.Milestone = "install-complete"
	reportPassed    fleet.Milestone = "report-passed"
)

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
	end  fleet.Milestone
}{
	{PhaseInventory, released},
	{PhaseBootstrap, apiAnswered},
	{PhaseControlPlane, fleet.BootstrapComplete},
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

// phases gives them all, and the first that is not done, else the last. Each
// starts where the one before it ends, even if its own milestone came sooner.
func phases(reached func(fleet.Milestone) (time.Time, bool), now time.Time) (all []Phase, current PhaseName) {
	start, _ := reached(prepared)
	for _, p := range phaseEnds {
		phase := Phase{Name: p.name, State: PhaseWaiting}
		if current == "" {
			end, done := reached(p.end)
			if phase.Started = start; done {
				start = slices.MaxFunc([]time.Time{start, end}, time.Time.Compare)
				phase.State, phase.Ended, end = PhaseDone, start, start
			} else {
				phase.State, current, end = PhaseActive, p.name, now
			}
			if !phase.Started.IsZero() {
				phase.Seconds = max(0, int(end.Sub(phase.Started).Seconds()))
			}
		}
		all = append(all, phase)
	}
	if current == "" {
		current = PhaseReport
	}
	return all, current
}

func (s *session) phases() ([]Phase, PhaseName) {
	return phases(func(m fleet.Milestone) (time.Time, bool) { return s.Fleet.Reached(s.files, m) }, s.Now())
}

func (s *session) reached(m fleet.Milestone) bool {
	_, done := s.Fleet.Reached(s.files, m)
	return done
}

func (s *session) reach(ctx context.Context, milestones ...fleet.Milestone) error {
	for _, m := range milestones {
		if err := s.Fleet.Reach(ctx, s.files, m); err != nil {
			return err
		}
	}
	return nil
}

// passedByHosts gives the milestones that the hosts' states show.
func passedByHosts(hosts []fleet.View, bootstrapped bool) []fleet.Milestone {
	started, waiting, joined := map[boot.Role]bool{}, map[boot.Role]bool{}, true
	for _, v := range hosts {
		if v.State == boot.StateHeld {
			waiting[v.Role] = true
		} else {
			started[v.Role] = true
		}
		joined = joined && (v.State == boot.StateJoined || !becomesNode(v))
	}
	passed := []fleet.Milestone{prepared}
	if started[boot.RoleBootstrap] && started[boot.RoleControlPlane] && !waiting[boot.RoleBootstrap] && !waiting[boot.RoleControlPlane] {
		passed = append(passed, released)
	}
	if bootstrapped && joined {
		passed = append(passed, allJoined)
	}
	return passed
}
