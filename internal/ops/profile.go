package ops

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

// ProfileFile is a host's own file, as text and as data.
type ProfileFile struct {
	// File is relative to the site directory. Without a Version it is where a profile would go.
	File string `json:"file"`
	// Version stands for the file's bytes, and is "" if there is no file.
	Version string `json:"version"`
	Text    string `json:"text,omitempty"`
	// Set has the common keys that the file itself sets, in the version that is in force.
	Set map[string]any `json:"set"`
	// Effective has every common key, and is empty without a profile in force.
	Effective map[string]profiles.Effective `json:"effective"`
	Problems  []site.Problem                `json:"problems,omitempty"`
	// masked is true if Text lacks a part of the file.
	masked bool
}

// Profile gives a host's file.
func (r *Runner) Profile(name string) (ProfileFile, error) {
	v, err := r.FindMachine(name)
	if err != nil {
		return ProfileFile{}, err
	}
	return r.profileOf(v)
}

func (r *Runner) profileOf(v fleet.View) (ProfileFile, error) {
	f := ProfileFile{File: fileOf(v), Set: map[string]any{}, Effective: map[string]profiles.Effective{}, Problems: v.Problems}
	data, err := yamlfile.ReadBytes(filepath.Join(r.opts.Dir, f.File), yamlfile.MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	}
	if err != nil {
		return f, fmt.Errorf("%s %w", f.File, err)
	}
	f.Version, f.Text = fmt.Sprintf("%.16x", sha256.Sum256(data)), yamlfile.Decode(data)
	if _, err := profiles.ParseHost(f.File, data); err != nil {
		shown := profiles.HidePasswords(f.Text)
		f.Text, f.masked = shown, shown != f.Text
	}
	own, groups := r.opts.Files().Layers(f.File)
	if own != nil && v.Profile != nil {
		f.Set, f.Effective = own.Keys(), v.Profile.Explain(own, groups)
	}
	return f, nil
}

// fileOf gives a host's file: the one in force, else a broken one that names it, else a new one.
func fileOf(v fleet.View) string {
	if v.Profile != nil {
		return v.Profile.File
	}
	for _, p := range v.Problems {
		if !p.Warning && site.IsHostFile(p.File) {
			return p.File
		}
	}
	return "profiles/" + v.MAC().Dashes() + ".yaml"
}

// unchanged gives a host and its file, if that is still the version that the caller has read.
func (r *Runner) unchanged(name, version string) (fleet.View, ProfileFile, error) {
	v, err := r.FindMachine(name)
	if err != nil {
		return v, ProfileFile{}, err
	}
	f, err := r.profileOf(v)
	switch {
	case err != nil:
	case f.Version != version:
		err = StaleError{fleet.Refuse("nothing was changed, as %s is not the version that you have read: read it again, and send its version", f.File)}
	case v.Operation.ID != "":
		err = fleet.Refuse("nothing was changed, as an operation is open for %s (%s): wait for it, or cancel it", v.MAC(), v.Operation.Title)
	}
	return v, f, err
}

// StaleError refuses a write that rests on an old version of a file.
type StaleError struct{ error }

func (e StaleError) Unwrap() error { return e.error }

// PutProfile replaces a host's file, or makes it if version is "". agreed is as for [Runner.Assign].
func (r *Runner) PutProfile(ctx context.Context, name, text, version, agreed string) (boot.MAC, error) {
	r.editing.Lock()
	defer r.editing.Unlock()
	e, err := r.rewrite(name, text, version)
	if err != nil {
		return boot.MAC{}, err
	}
	return r.saveEdit(ctx, e, agreed)
}

// PreviewProfile gives the plan that a host would have with a whole file.
func (r *Runner) PreviewProfile(name, text, version string) (Plan, error) {
	e, err := r.rewrite(name, text, version)
	if err != nil {
		return Plan{}, err
	}
	return r.previewEdit(e), nil
}

func (r *Runner) rewrite(name, text, version string) (edit, error) {
	v, f, err := r.unchanged(name, version)
	if err != nil {
		return edit{}, err
	}
	// The watcher takes an empty file for a save that is under way.
	if strings.TrimSpace(text) == "" {
		return edit{}, InvalidError{profiles.KeyError{Key: "text", Message: "the profile is empty: write at least a role or a group, or delete the profile"}}
	}
	// What was hidden may be a comment or a variable, which would be lost for good.
	before, _, hidden := strings.Cut(text, profiles.Hidden)
	if f.masked && hidden {
		line := 1 + strings.Count(before, "\n")
		return edit{}, FieldError{InvalidError{fmt.Errorf("%s stands for text of the broken file that may be a password: write that again, or remove it", profiles.Hidden)}, "text", line}
	}
	e := edit{host: v, file: f.File, content: []byte(text), strict: true}
	return e, r.vet(e)
}

// DeleteProfile removes a host's file, and gives it as it was. An install stays on
// record, and its stamp goes on protecting the disk.
func (r *Runner) DeleteProfile(ctx context.Context, name, version string) (ProfileFile, error) {
	r.editing.Lock()
	defer r.editing.Unlock()
	v, f, err := r.unchanged(name, version)
	if err != nil {
		return f, err
	}
	if f.Version == "" {
		return f, fleet.Refuse("%s has no profile, so there is nothing to delete", v.MAC())
	}
	file := filepath.Join(r.opts.Dir, f.File)
	if err := errors.Join(os.Remove(file), atomicfile.SyncDir(filepath.Dir(file))); err != nil {
		return f, fmt.Errorf("cannot delete the profile: %w", err)
	}
	r.opts.Files().Refresh()
	r.review(ctx)
	return f, nil
}
