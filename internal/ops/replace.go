package ops

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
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
}

// besideEndings are those of the files that go with a profile.
var besideEndings = []string{".bu", ".ign", ".ipxe"}

// Replace gives a host's profile, name and address to another machine, whose MAC
// it returns. That gets no order, so its disks are judged as any new host's are.
// agreed is the ID of a preview, or "".
func (r *Runner) Replace(ctx context.Context, name, by, agreed string) (boot.MAC, error) {
	old, next, err := r.findReplacement(name, by)
	if err != nil {
		return boot.MAC{}, err
	}
	confirm, err := r.confirmation(agreed, func() Plan { return r.preview(old.Site, old.Profile, next) })
	if err != nil {
		return boot.MAC{}, err
	}
	move := &replacement{Old: old.MAC(), New: next.MAC(), From: old.Profile.File, To: old.Profile.File}
	if len(profiles.GuessMACs(move.From, nil)) > 0 {
		move.To = filepath.Join(filepath.Dir(move.From), move.New.Dashes()+filepath.Ext(move.From))
		for _, file := range append(beside(move.To), move.To) {
			if exists(r.path(file)) {
				return boot.MAC{}, fleet.Refuse("%s is in the way: remove it first", file)
			}
		}
	}
	defer r.review(ctx)
	_, err = r.start(ctx, Operation{Replace: move}, func(tx *store.Tx) error {
		r.opts.IPAM.Transfer(tx, move.Old, move.New)
		if confirm == nil {
			return nil
		}
		return confirm(tx)
	})
	return move.New, err
}

// PreviewReplace gives the plan that a machine would have with a host's profile.
func (r *Runner) PreviewReplace(name, by string) (Plan, error) {
	old, next, err := r.findReplacement(name, by)
	if err != nil {
		return Plan{}, err
	}
	return r.preview(old.Site, old.Profile, next), nil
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
	case next.Profile != nil:
		err = fleet.Refuse("%s has a profile already: remove %s first", next.MAC(), next.Profile.File)
	case next.Host.Order != nil:
		err = fleet.Refuse("%[1]s has an open order: withdraw it first, with `bootd reinstall %[1]s --cancel`", next.MAC())
	}
	return old, next, err
}

func (move replacement) subject() Subject {
	return Subject{Kind: "replace", Title: fmt.Sprintf("the replacement of %s by %s", move.Old, move.New), Hosts: []boot.MAC{move.Old, move.New}}
}

func (move replacement) steps(r *Runner, _ Operation) []step {
	retire := func(tx *store.Tx) error {
		// A host that only its profile told of has gone with that.
		if err := r.opts.Fleet.SendIn(tx, move.Old, host.Replaced{By: move.New}); !errors.Is(err, fleet.ErrNoHost) {
			return err
		}
		return nil
	}
	return []step{
		{name: "move the profile to " + move.To, edits: true, do: silently(func() error { return r.moveProfile(move) })},
		{name: "retire the old machine", edits: true, do: silently(func() error { return r.removeOldNames(move) }), record: retire},
	}
}

func (move replacement) cleanup(r *Runner, _ Operation) step {
	return step{name: "leave the name and address with the old machine", record: func(tx *store.Tx) error {
		r.opts.IPAM.Transfer(tx, move.Old, boot.MAC{})
		return nil
	}}
}

// moveProfile renames the profile and then changes the MAC in it, so that there
// are never two.
func (r *Runner) moveProfile(move replacement) error {
	from, to := r.path(move.From), r.path(move.To)
	renamed := from != to && !exists(from)
	if renamed {
		from = to
	}
	existing, err := os.ReadFile(from)
	if err != nil {
		return fleet.Refuse("cannot read the profile: %v", err)
	}
	moved, err := profiles.Move(existing, move.New)
	if err != nil {
		return fleet.Refuse("mend %s first: %v", move.From, err)
	}
	if from != to {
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
