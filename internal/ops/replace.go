package ops

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/power/restart"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/profiles"
)

// replacement moves a profile to another machine, and retires the old one.
type replacement struct {
	Old boot.MAC `json:"old"`
	New boot.MAC `json:"new"`
	// From and To are the profile's file before and after, from the site directory.
	// They differ for a file that is named for its MAC.
	From string `json:"from"`
	To   string `json:"to"`
	// Node is nil if the old host is no node, and Next unless there is a new one to wait for.
	Node *departure `json:"node,omitempty"`
	Next *arrival   `json:"next,omitempty"`
	// SwitchOff is true if the old machine's BMC is to switch it off.
	SwitchOff bool `json:"switch_off,omitempty"`
}

// besideEndings are those of the files that go with a profile.
var besideEndings = []string{".bu", ".ign", ".ipxe"}

// Replaced is the answer to a replacement.
type Replaced struct {
	// New is the machine that takes over.
	New boot.MAC
	// Dropped lists what the profile loses, as it was the old machine's.
	Dropped []string
	// Progress is zero if the old host is no node, as the profile has then moved.
	Progress Progress
}

// plannedReplacement is a replacement that has not begun.
type plannedReplacement struct {
	op Operation
	// plan is the new machine's, with the profile as it will be.
	plan    Plan
	dropped []string
	refusal error
}

// Replace gives a host's profile, name and address to another machine. That gets no
// order, so its disks are judged as any new host's are.
func (r *Runner) Replace(ctx context.Context, name, by string, terms Terms) (Replaced, error) {
	planned, err := r.planReplacement(ctx, name, by, terms)
	if err != nil {
		return Replaced{}, err
	}
	if planned.refusal != nil {
		return Replaced{}, cmp.Or(r.admit(planned.op), planned.refusal)
	}
	confirm, err := r.confirmation(terms.Plan, func() Plan { return planned.plan })
	if err != nil {
		return Replaced{}, err
	}
	move := planned.op.Replace
	defer r.review(ctx)
	p, err := r.start(ctx, planned.op, func(tx *store.Tx) error {
		r.opts.IPAM.Transfer(tx, move.Old, move.New)
		if confirm == nil {
			return nil
		}
		return confirm(tx)
	})
	answer := Replaced{New: move.New, Dropped: planned.dropped}
	if move.Node != nil || terms.After != "" {
		answer.Progress, err = begun(p, err)
	}
	return answer, err
}

// PreviewReplace gives the plan that a machine would have with a host's profile, and the proposal.
func (r *Runner) PreviewReplace(ctx context.Context, name, by string, terms Terms) (Plan, error) {
	planned, err := r.planReplacement(ctx, name, by, terms)
	if err != nil {
		return Plan{}, err
	}
	warnings := planned.op.Replace.Node.warnings()
	if planned.op.Replace.Node != nil {
		warnings = append(warnings, doubtsAbout(planned.plan)...)
	}
	if planned.dropped != nil {
		warnings = append(warnings, "the profile loses what was the old machine's: "+strings.Join(planned.dropped, "; "))
	}
	planned.plan.Proposal = new(r.propose(planned.op, planned.refusal, warnings...))
	return planned.plan, nil
}

// doubtsAbout says why the new machine may not come, when the old node is gone already.
func doubtsAbout(plan Plan) []string {
	switch {
	case plan.Host.Host.Inventory == nil:
		return []string{fmt.Sprintf("bootd has never seen the hardware of %s, and takes the old node out all the same: check that MAC, or boot the machine into discovery first", plan.Host.MAC())}
	case plan.Blocker != "":
		return []string{fmt.Sprintf("%s would be held, and bootd takes the old node out all the same: %s", plan.Host.MAC(), plan.Blocker)}
	}
	return nil
}

func (r *Runner) planReplacement(ctx context.Context, name, by string, terms Terms) (planned plannedReplacement, err error) {
	old, next, err := r.findReplacement(name, by)
	if err != nil {
		return planned, err
	}
	move := &replacement{Old: old.MAC(), New: next.MAC(), From: old.Profile.File, To: old.Profile.File}
	if len(profiles.GuessMACs(move.From, nil)) > 0 {
		move.To = filepath.Join(filepath.Dir(move.From), move.New.Dashes()+filepath.Ext(move.From))
		for _, file := range append(beside(move.To), move.To) {
			if exists(r.path(file)) {
				return planned, fleet.Refuse("%s is in the way: remove it first", file)
			}
		}
	}
	// Under the old MAC, the preview gets the name and address that will move.
	content, dropped, err := r.movedProfile(move.From, move.Old)
	if err != nil {
		return planned, err
	}
	snap := r.opts.Files().Preview(move.From, content)
	planned = plannedReplacement{op: terms.operation(), plan: r.preview(snap, snap.ByMAC[move.Old], next), dropped: dropped}
	planned.op.Replace = move
	if !hasInstallOf(next, old) {
		move.Node, planned.refusal = r.planDeparture(ctx, old, terms)
	}
	move.Next = arrivalOf(move.New, old, move.Node)
	move.SwitchOff = move.Node != nil && restart.HasBMC(old) && !sameChassis(old, next)
	return planned, nil
}

// hasInstallOf reports whether a machine has been given a host's disk. The node then
// lives on in it, and stays in its cluster.
func hasInstallOf(next, old fleet.View) bool {
	a, b := old.Host.Installed, next.Host.Installed
	if a == nil {
		return b != nil && b.Hostname != "" && b.Hostname == old.Hostname
	}
	return b != nil && a.ID != "" && a.ID == b.ID
}

// sameChassis reports whether only a NIC was swapped, so that the old BMC runs the new host.
func sameChassis(old, next fleet.View) bool {
	a, b := old.Host.Inventory, next.Host.Inventory
	return a != nil && b != nil && a.System.Serial != "" && a.System == b.System
}

func (r *Runner) movedProfile(file string, to boot.MAC) (content []byte, dropped []string, err error) {
	existing, err := os.ReadFile(r.path(file))
	if err != nil {
		return nil, nil, fleet.Refuse("cannot read the profile: %v", err)
	}
	content, dropped, err = profiles.Move(existing, to)
	if err != nil {
		return nil, nil, fleet.Refuse("mend %s first: %v", file, err)
	}
	return content, dropped, nil
}

func (r *Runner) findReplacement(name, by string) (old, next fleet.View, err error) {
	old, err = r.Find(name)
	if err != nil {
		return old, next, err
	}
	next, err = r.FindMachine(by)
	switch {
	case err != nil:
	case old.Profile == nil:
		err = fleet.Refuse("%s has no profile to move: use `bootd assign`", old.MAC())
	case old.MAC() == next.MAC():
		err = fleet.Refuse("%s and %s are the same machine: `bootd reinstall %[1]s` installs it again", name, by)
	case next.Profile != nil && r.nodeIn(next) != nil:
		err = fleet.Refuse("%s is the node %s: name another machine, or take it out first with `bootd remove %[2]s`", next.MAC(), next.Owned.Hostname)
	case next.Profile != nil:
		err = fleet.Refuse("%s has a profile already: remove %s first", next.MAC(), next.Profile.File)
	case next.Host.Order != nil:
		err = fleet.Refuse("%[1]s has an open order: withdraw it first, with `bootd reinstall %[1]s --cancel`", next.MAC())
	}
	return old, next, err
}

func (move replacement) subject() Subject {
	old := move.Old.String()
	if move.Node != nil {
		old = move.Node.Hostname
	}
	title := fmt.Sprintf("the replacement of %s by %s", old, move.New)
	return Subject{Kind: "replace", Title: title, Hosts: []boot.MAC{move.Old, move.New}, controlPlane: move.Node.controlPlane()}
}

func (move replacement) steps(r *Runner, op Operation) []step {
	return slices.Concat(move.departure(r, op), move.handover(r), move.Next.steps(r, op, move.Node))
}

// departure has the steps before the profile moves, which then loses the BMC's address.
func (move replacement) departure(r *Runner, op Operation) []step {
	d := move.Node
	if d == nil {
		return nil
	}
	stop := d.stopKubelet(r, op)
	stopKubelet := stop.do
	stop.do = func(ctx context.Context) (string, error) {
		if err := move.checkStillPossible(r); err != nil {
			return "", err
		}
		return stopKubelet(ctx)
	}
	steps := append(d.evacuation(r, op), stop)
	steps = append(steps, d.deletion(r, op, move.Next)...)
	if !move.SwitchOff {
		return steps
	}
	return append(steps, step{name: "switch the old machine off, if its BMC answers", harmful: true, do: func(ctx context.Context) (string, error) {
		err := r.opts.Restarter.Switch(ctx, move.Old, false)
		if err != nil && ctx.Err() == nil {
			return "", skipf("%v; switch it off yourself, as the new machine takes its address", err)
		}
		return "", err
	}})
}

// checkStillPossible keeps the old node if an edit during the drain has left no profile to move, or no place for it.
func (move replacement) checkStillPossible(r *Runner) error {
	old, _, err := r.findReplacement(move.Old.String(), move.New.String())
	if err == nil && old.Profile.File != move.From {
		err = fmt.Errorf("its profile is no longer %s: run the command again", move.From)
	}
	if err != nil {
		return fleet.Refuse("%s stays in its cluster, as %v", move.Node.Hostname, err)
	}
	return nil
}

func (move replacement) handover(r *Runner) []step {
	retire := func(tx *store.Tx) error {
		// A host that only its profile told of has gone with that.
		return ignoreNoHost(r.opts.Fleet.SendIn(tx, move.Old, host.Replaced{By: move.New}))
	}
	return []step{
		{name: "move the profile to " + move.To, edits: true, do: silently(func() error { return r.moveProfile(move) })},
		{name: "retire the old machine", edits: true, do: silently(func() error { return r.removeOldNames(move) }), record: retire},
	}
}

func (move replacement) cleanup(r *Runner, op Operation) step {
	var s step
	if move.Node != nil {
		s = move.Node.cleanup(r, op, op.Done, move.Next)
	}
	if op.Done > len(move.departure(r, op)) {
		return s
	}
	s.name = cmp.Or(s.name, "leave the name and address with the old machine")
	s.record = func(tx *store.Tx) error {
		r.opts.IPAM.Transfer(tx, move.Old, boot.MAC{})
		return nil
	}
	return s
}

// moveProfile renames the profile and then changes the MAC in it, so that there
// are never two.
func (r *Runner) moveProfile(move replacement) error {
	from, to := move.From, r.path(move.To)
	renamed := from != move.To && !exists(r.path(from))
	if renamed {
		from = move.To
	}
	moved, _, err := r.movedProfile(from, move.New)
	if err != nil {
		return err
	}
	if from != move.To {
		if exists(to) {
			return fleet.Refuse("%s is in the way: remove it first", move.To)
		}
		if err := r.rename(move); err != nil {
			return fleet.Refuse("nothing was changed, as the profile cannot be renamed: %v", err)
		}
	}
	err = atomicfile.Save(to, moved)
	if present, _ := os.ReadFile(to); err != nil && move.From == move.To && !bytes.Equal(present, moved) {
		return fleet.Refuse("nothing was changed, as the profile cannot be written: %v", err)
	}
	return err
}

// rename gives the files beside the profile their new names first, so that no
// host gets the profile with a part missing. If it fails, they are gone again.
func (r *Runner) rename(move replacement) (err error) {
	links := beside(move.To)
	for i, file := range beside(move.From) {
		if err == nil && exists(r.path(file)) && !exists(r.path(links[i])) {
			err = os.Link(r.path(file), r.path(links[i]))
		}
	}
	if err == nil {
		err = os.Rename(r.path(move.From), r.path(move.To))
	}
	if err != nil {
		_ = r.remove(links)
	}
	return err
}

func (r *Runner) removeOldNames(move replacement) error {
	defer r.opts.Files().Refresh()
	if move.From == move.To {
		return nil
	}
	return r.remove(beside(move.From))
}

func (r *Runner) remove(files []string) error {
	for _, file := range files {
		if err := os.Remove(r.path(file)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return atomicfile.SyncDir(filepath.Dir(r.path(files[0])))
}

func beside(profile string) (files []string) {
	for _, ending := range besideEndings {
		files = append(files, strings.TrimSuffix(profile, filepath.Ext(profile))+ending)
	}
	return files
}

func (r *Runner) path(file string) string { return filepath.Join(r.opts.Dir, file) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
