package admin

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/profiles"
)

// assign writes the profile file, so that files stay the only truth.
func (a *API) assign(r *http.Request) (Detail, error) {
	change, err := decode[Assignment](r)
	if err != nil {
		return Detail{}, err
	}

	a.editing.Lock()
	defer a.editing.Unlock()
	a.Site.Refresh()
	v, err := a.findOrName(r.PathValue("host"))
	if err != nil {
		return Detail{}, err
	}
	if i := slices.IndexFunc(v.Problems, func(p site.Problem) bool { return !p.Warning }); i >= 0 && v.Profile == nil {
		return Detail{}, refuse("mend or remove this file first: %s", v.Problems[i])
	}
	if change == (Assignment{}) && v.Profile == nil {
		return Detail{}, badRequest{errors.New(`there is nothing to write: give a role or a group, as in {"role":"worker"}`)}
	}
	path, existing, err := a.profileFile(v)
	if err != nil {
		return Detail{}, err
	}
	edited, err := profiles.Edit(existing, profiles.Change{
		Role: change.Role, Hostname: change.Hostname, IP: change.IP, Group: change.Group,
		Disk: profiles.Disk{Serial: change.DiskSerial, Path: change.DiskPath, Auto: change.DiskAuto},
	})
	if err != nil {
		return Detail{}, badRequest{err}
	}
	if err := atomicfile.Save(path, edited); err != nil {
		return Detail{}, fmt.Errorf("cannot write the profile: %w", err)
	}
	a.Site.Refresh()
	return a.detailOf(v.MAC())
}

// profileFile gives where a host's profile goes and what to start it from:
// the file that is there, else the host's draft, else nothing.
func (a *API) profileFile(v fleet.View) (path string, existing []byte, err error) {
	name := v.MAC().Dashes() + ".yaml"
	path = filepath.Join(a.Dir, "profiles", name)
	if v.Profile != nil {
		path = filepath.Join(a.Dir, v.Profile.File)
	}
	for _, source := range []string{path, filepath.Join(a.Dir, "discovered", name)} {
		if existing, err = os.ReadFile(source); !errors.Is(err, fs.ErrNotExist) {
			return path, existing, err
		}
	}
	return path, nil, nil
}
