package admin

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/profiles"
)

// replace moves a profile and nothing else. The new machine gets no order, so
// its disks are judged as any new host's are.
func (a *API) replace(r *http.Request) (Detail, error) {
	body, err := decode[Replacement](r)
	if err != nil {
		return Detail{}, err
	}
	a.editing.Lock()
	defer a.editing.Unlock()
	old, next, err := a.replacement(r, body.By)
	if err != nil {
		return Detail{}, err
	}
	if err := a.confirm(r.Context(), body.Plan, func() Plan { return a.planUnder(old.Site, old.Profile, next) }); err != nil {
		return Detail{}, err
	}
	if err := a.Site.PassNumber(old.MAC(), next.MAC()); err != nil {
		return Detail{}, err
	}
	if err := a.moveProfile(old.Profile.File, next.MAC()); err != nil {
		return Detail{}, err
	}
	// A host that only its profile told of goes with it.
	a.Site.Refresh()
	if err := a.Fleet.Replaced(r.Context(), old.MAC(), next.MAC()); err != nil && !errors.Is(err, fleet.ErrNoHost) {
		return Detail{}, fmt.Errorf("the profile has moved, but: %w", err)
	}
	return a.detailOf(next.MAC())
}

func (a *API) previewReplacement(r *http.Request) (Plan, error) {
	old, next, err := a.replacement(r, r.URL.Query().Get("by"))
	if err != nil {
		return Plan{}, err
	}
	return a.planUnder(old.Site, old.Profile, next), nil
}

// replacement finds the request's host and the machine that is to take its place.
func (a *API) replacement(r *http.Request, by string) (old, next fleet.View, err error) {
	old, err = a.current(r)
	if err != nil {
		return old, next, err
	}
	next, err = a.findOrName(by)
	switch {
	case err != nil:
	case old.Profile == nil:
		err = refuse("%s has no profile to move: use `bootd assign`", old.MAC())
	case next.Profile != nil:
		err = refuse("%s has a profile already: remove %s first", next.MAC(), next.Profile.File)
	case next.Host.Order != nil:
		err = refuse("%[1]s has an open order: withdraw it first, with `bootd reinstall %[1]s --cancel`", next.MAC())
	}
	return old, next, err
}

func refuse(format string, args ...any) error {
	return &fleet.RefusedError{Reason: fmt.Sprintf(format, args...)}
}

// moveProfile also renames files that are named for their MAC. The new names
// are complete before the profile is, so no host gets it with a part missing.
func (a *API) moveProfile(file string, to boot.MAC) error {
	path := filepath.Join(a.Dir, file)
	existing, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	moved, err := profiles.Move(existing, to)
	if err != nil {
		return refuse("mend %s first: %v", file, err)
	}
	if len(profiles.GuessMACs(file, nil)) == 0 {
		return atomicfile.Save(path, moved)
	}

	from, stem := strings.TrimSuffix(path, filepath.Ext(path)), filepath.Join(filepath.Dir(path), to.Dashes())
	var endings []string
	for _, ending := range []string{".bu", ".ign", ".ipxe", filepath.Ext(path)} {
		if _, err := os.Lstat(stem + ending); !errors.Is(err, fs.ErrNotExist) {
			return refuse("profiles/%s%s is in the way: remove it first", to.Dashes(), ending)
		}
		if _, err := os.Lstat(from + ending); err == nil {
			endings = append(endings, ending)
		}
	}
	for _, ending := range endings {
		if err := os.Link(from+ending, stem+ending); err != nil {
			return err
		}
	}
	err = atomicfile.Save(stem+filepath.Ext(path), moved)
	for _, ending := range slices.Backward(endings) {
		if err == nil {
			err = os.Remove(from + ending)
		}
	}
	return err
}
