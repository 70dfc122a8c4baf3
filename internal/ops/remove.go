package ops

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/profiles"
)

// removal takes a host out of its cluster, and takes its role, name and address.
type removal struct {
	MAC  boot.MAC `json:"mac"`
	Name string   `json:"name"`
	// Node is nil for a host that is no node.
	Node *departure `json:"node,omitempty"`
	// File is its profile, from the site directory, or "" if that needs no change.
	File string `json:"file,omitempty"`
	// Erase is nil if its disks stay as they are.
	Erase *erasure `json:"erase,omitempty"`
}

// PreviewRemove tells what Remove would do.
func (r *Runner) PreviewRemove(ctx context.Context, name string, terms Terms) (Proposal, error) {
	v, err := r.findRemovable(name)
	if err != nil {
		return Proposal{}, err
	}
	op, refusal := r.planRemoval(ctx, v, terms)
	return r.propose(op, refusal, op.Remove.Node.warnings()...), nil
}

// Remove starts the removal of a host. Its disks stay as they are, and stay protected.
func (r *Runner) Remove(ctx context.Context, name string, terms Terms) (Progress, error) {
	v, err := r.findRemovable(name)
	if err != nil {
		return Progress{}, err
	}
	op, refusal := r.planRemoval(ctx, v, terms)
	if refusal != nil {
		return Progress{}, cmp.Or(r.admit(op), refusal)
	}
	return begun(r.start(ctx, op, nil))
}

// begun leaves out the error of a step, which the progress shows, and which may pass.
func begun(p Progress, err error) (Progress, error) {
	if p.ID != "" && p.Error == "" {
		return p, nil
	}
	return p, err
}

func (r *Runner) findRemovable(name string) (fleet.View, error) {
	v, err := r.Find(name)
	if err == nil && isNameless(v) {
		err = fleet.Refuse("%[1]s has no role and no name, so there is nothing to remove: `bootd forget %[1]s` drops its record", v.MAC())
	}
	return v, err
}

func hasRole(v fleet.View) bool { return v.Profile != nil && v.Profile.Installs() }

// isNameless reports whether neither a profile nor an install holds a name for a host.
func isNameless(v fleet.View) bool {
	install := v.Host.Installed
	return !hasRole(v) && (install == nil || install.Replaced)
}

// ignoreNoHost is for a step that has nothing left to do once its host is gone.
func ignoreNoHost(err error) error {
	if errors.Is(err, fleet.ErrNoHost) {
		return nil
	}
	return err
}

// planRemoval gives the operation, also beside a refusal.
func (r *Runner) planRemoval(ctx context.Context, v fleet.View, terms Terms) (op Operation, refusal error) {
	work := &removal{MAC: v.MAC(), Name: cmp.Or(v.Owned.Hostname, v.Hostname, v.MAC().String())}
	work.Node, refusal = r.planDeparture(ctx, v, terms)
	// A profile that the operator has already made harmless may still reserve the node's name.
	if hasRole(v) || v.Profile != nil && v.Owned.Hostname != "" {
		work.File = v.Profile.File
		_, err := r.retiredProfile(v)
		refusal = cmp.Or(refusal, err)
	}
	op = terms.operation()
	op.Remove = work
	return op, refusal
}

func (work removal) subject() Subject {
	s := Subject{Kind: "remove", Title: "the removal of " + work.Name, Hosts: []boot.MAC{work.MAC}, controlPlane: work.Node.controlPlane()}
	if work.Erase != nil {
		s.Kind, s.Title = KindErase, "the erase of "+work.Name
	}
	return s
}

// leaving has the steps that take the host out of its cluster and its profile.
func (work removal) leaving(r *Runner, op Operation) (steps []step) {
	if d := work.Node; d != nil {
		steps = append(d.evacuation(r, op), d.stopKubelet(r, op))
		steps = append(steps, d.deletion(r, op, nil)...)
	}
	if work.File != "" {
		steps = append(steps, step{name: "take the role, name and address out of " + work.File, edits: true, harmful: true, do: silently(func() error { return r.retireProfile(work.MAC) })})
	}
	return steps
}

func (work removal) steps(r *Runner, op Operation) []step {
	steps := work.leaving(r, op)
	retire := step{name: "retire its name and address", record: func(tx *store.Tx) error {
		// A host that only its profile told of may have gone with that.
		return ignoreNoHost(r.opts.Fleet.SendIn(tx, work.MAC, host.Removed{}))
	}}
	if work.Erase != nil {
		return append(steps, work.Erase.steps(r, op, work.MAC, retire)...)
	}
	return append(steps, retire)
}

func (work removal) cleanup(r *Runner, op Operation) step {
	if op.hasOrderedErase(r) {
		return work.Erase.stop(r, work.MAC)
	}
	if work.Node == nil {
		return step{}
	}
	return work.Node.cleanup(r, op, op.Done, nil)
}

func (r *Runner) retireProfile(mac boot.MAC) error {
	defer r.opts.Files().Refresh()
	v, err := r.FindMachine(mac.String())
	if err != nil || v.Profile == nil {
		return err
	}
	content, err := r.retiredProfile(v)
	if err != nil {
		return err
	}
	return atomicfile.Save(r.path(v.Profile.File), content)
}

// retiredProfile gives a host's file as a removal leaves it. The host stays in its
// group, which may say how it boots, unless that would give it a name or an address.
func (r *Runner) retiredProfile(v fleet.View) ([]byte, error) {
	p := v.Profile
	existing, err := os.ReadFile(r.path(p.File))
	if err != nil {
		return nil, fleet.Refuse("cannot read the profile: %v", err)
	}
	content, err := profiles.Retire(existing, p.BMC, false)
	if err == nil {
		next := r.opts.Files().Preview(p.File, content).ByMAC[v.MAC()]
		if next == nil || next.IP.IsValid() || next.Hostname == p.Hostname {
			content, err = profiles.Retire(existing, p.BMC, true)
		}
	}
	if err != nil {
		return nil, fleet.Refuse("mend %s first: %v", p.File, err)
	}
	return content, nil
}
