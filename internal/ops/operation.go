package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/store"
)

// Operation is work of several steps. Its JSON form is the stored format.
type Operation struct {
	ID      string    `json:"id"`
	Started time.Time `json:"started"`
	// Reached is when its current step began.
	Reached time.Time `json:"reached,omitzero"`
	// After is the ID of an operation that must be done before this one begins, or "".
	After string `json:"after,omitempty"`
	// Force goes past the refusals that protect a cluster.
	Force bool `json:"force,omitempty"`
	// Overridden is true once Force has gone past the step that checks the cluster.
	Overridden bool `json:"overridden,omitempty"`
	// Done counts the steps that are finished, and Notes has what they said, by their index.
	Done  int            `json:"done"`
	Notes map[int]string `json:"notes,omitempty"`
	// Passed has the state of those among them that were skipped or have failed.
	Passed map[int]State `json:"passed,omitempty"`
	// Doubted is true if it may have come back with an old copy of the store.
	Doubted bool `json:"doubted,omitempty"`
	// Error says why it takes no more steps. It stays open until it has cleaned up.
	Error     string    `json:"error,omitempty"`
	Cancelled bool      `json:"cancelled,omitempty"`
	CleanedUp bool      `json:"cleaned_up,omitempty"`
	Ended     time.Time `json:"ended,omitzero"`

	// Exactly one of these is set.
	Remove    *removal        `json:"remove,omitempty"`
	Reinstall *reinstallation `json:"reinstall,omitempty"`
	Replace   *replacement    `json:"replace,omitempty"`
	Reset     *reset          `json:"reset,omitempty"`
	Shutdown  *shutdown       `json:"shutdown,omitempty"`
	Startup   *startup        `json:"startup,omitempty"`
	Prepare   *preparation    `json:"prepare,omitempty"`

	// stopped is why the last attempt at a step did not finish it.
	stopped error
	// resumed is true if an earlier run of bootd may have taken the current step.
	resumed bool
	// revision is the runner's at its last change, and loaded when it was read from the store.
	revision, loaded uint64
}

// work is what is particular to one kind of operation. All that its methods give
// depends on the stored operation alone, as Done is an index into the steps.
type work interface {
	subject() Subject
	steps(*Runner, Operation) []step
	// cleanup runs when the operation ends unfinished. Its name is "" if there is nothing to do.
	cleanup(*Runner, Operation) step
}

func (op Operation) work() work {
	switch {
	case op.Remove != nil:
		return op.Remove
	case op.Reinstall != nil:
		return op.Reinstall
	case op.Replace != nil:
		return op.Replace
	case op.Shutdown != nil:
		return op.Shutdown
	case op.Startup != nil:
		return op.Startup
	case op.Prepare != nil:
		return op.Prepare
	}
	return op.Reset
}

// node gives the node that the operation takes out of its cluster, or nil.
func (op Operation) node() *departure {
	switch {
	case op.Remove != nil:
		return op.Remove.Node
	case op.Reinstall != nil:
		return op.Reinstall.Node
	case op.Replace != nil:
		return op.Replace.Node
	}
	return nil
}

// bestEffort is true once Force has gone past a check. The cluster may then never
// answer, so each step in it is tried once, and else left to the operator.
func (op Operation) bestEffort() bool {
	return op.Overridden || op.node() != nil && op.node().BestEffort
}

// Kind is the command that an operation carries out.
type Kind string

// Subject is what an operation is about.
type Subject struct {
	Kind Kind `json:"kind"`
	// Title is a phrase such as "the removal of w1".
	Title string `json:"title"`
	// Hosts can be in no other operation while this one is open.
	Hosts []boot.MAC `json:"hosts,omitempty"`
	// Dir is that of the cluster, in an operation on a whole one.
	Dir string `json:"dir,omitempty"`
	// controlPlane is the key of the cluster whose control plane the operation
	// weakens, or "". One such operation runs at a time.
	controlPlane string
	// wholeCluster is the key of the cluster that the operation stops or starts, or "".
	// One such operation runs at a time.
	wholeCluster string
}

// step is a part of an operation.
type step struct {
	// name completes "bootd has yet to".
	name string
	// do is called again until it succeeds, also after it has done part or all of its
	// work, so it does not wait for long: it returns [waitf] instead. Its note is for
	// the operator. A [fleet.RefusedError] ends the operation. It may be nil.
	do func(context.Context) (note string, err error)
	// record runs in the transaction that counts the step as done. It may be nil.
	record func(*store.Tx) error
	// edits is true if do changes the site's files.
	edits bool
	// harmful is true if the step takes something from a running cluster or a disk.
	// An outdated operation ends before such a step.
	harmful bool
	// passive is true if the step only waits for a machine to install or join.
	passive bool
	// restarts is true if the step restarts the machine into its order.
	restarts bool
}

// silently gives the do of a step that needs no context, and has no note.
func silently(do func() error) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return "", do() }
}

// waitError says what a step is waiting for. It is no fault.
type waitError struct{ error }

func waitf(format string, args ...any) error { return waitError{fmt.Errorf(format, args...)} }

// passError says why a step was not carried out. The operation goes on without it.
type passError struct {
	error
	// state is Skipped or Failed.
	state State
	// overrides is true for a check that Force goes past.
	overrides bool
}

func skipf(format string, args ...any) error {
	return passError{error: fmt.Errorf(format, args...), state: Skipped}
}

func failf(format string, args ...any) error {
	return passError{error: fmt.Errorf(format, args...), state: Failed}
}

// isFault is false for nil, and for the errors by which a step waits, passes or refuses.
func isFault(err error) bool {
	return err != nil && !errors.As(err, new(waitError)) && !errors.As(err, new(passError)) && !errors.As(err, new(*fleet.RefusedError))
}

func (op Operation) open() bool { return op.Ended.IsZero() }

// outdated reports whether the operator may no longer want the operation. It
// lasts as long as an order does.
func (op Operation) outdated(now time.Time) bool {
	return op.Doubted || now.Sub(op.Started).Abs() >= host.OrderLifetime
}

// refuseOutdated warns a roll's operator off the same command, which would take the finished hosts again.
func (op Operation) refuseOutdated(due step) error {
	why, cure := fmt.Sprintf("is out of date (it was made %.0f hours ago or more)", host.OrderLifetime.Hours()), "run the command again"
	if op.Doubted {
		why = "may be out of date (this box has restarted, or its files were restored or copied)"
	}
	if op.After != "" {
		cure = "the hosts before this one have had their turn, so run the command again with only the names of this host and those after it"
	}
	return fleet.Refuse("bootd did not %s, as the request %s: %s", due.name, why, cure)
}

func (op Operation) compare(other Operation) int {
	return cmp.Or(op.Started.Compare(other.Started), cmp.Compare(op.ID, other.ID))
}
