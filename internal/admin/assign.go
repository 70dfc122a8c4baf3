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

// edit is a profile file as an assignment would leave it.
type edit struct {
	view fleet.View
	// file is relative to the site directory.
	file    string
	content []byte
	// agreed is the ID of the plan that the operator was shown, if any.
	agreed PlanID
}

// assign writes the profile file, so that files stay the only truth.
func (a *API) assign(r *http.Request) (Detail, error) {
	a.editing.Lock()
	defer a.editing.Unlock()
	e, err := a.edit(r)
	if err != nil {
		return Detail{}, err
	}
	if err := a.confirm(r.Context(), e.agreed, func() Plan { return a.planAfter(e) }); err != nil {
		return Detail{}, err
	}
	if err := atomicfile.Save(filepath.Join(a.Dir, e.file), e.content); err != nil {
		return Detail{}, fmt.Errorf("cannot write the profile: %w", err)
	}
	a.Site.Refresh()
	return a.detailOf(e.view.MAC())
}

func (a *API) preview(r *http.Request) (Plan, error) {
	e, err := a.edit(r)
	if err != nil {
		return Plan{}, err
	}
	return a.planAfter(e), nil
}

func (a *API) planAfter(e edit) Plan {
	snap := a.Site.Preview(e.file, e.content)
	return a.planUnder(snap, snap.ByMAC[e.view.MAC()], e.view)
}

func (a *API) edit(r *http.Request) (edit, error) {
	change, err := decode[Assignment](r)
	if err != nil {
		return edit{}, err
	}
	a.Site.Refresh()
	v, err := a.findOrName(r.PathValue("host"))
	if err != nil {
		return edit{}, err
	}
	if i := slices.IndexFunc(v.Problems, func(p site.Problem) bool { return !p.Warning }); i >= 0 && v.Profile == nil {
		return edit{}, refuse("mend or remove this file first: %s", v.Problems[i])
	}
	if change == (Assignment{Plan: change.Plan}) && v.Profile == nil {
		return edit{}, badRequest{errors.New(`there is nothing to write: give a role or a group, as in {"role":"worker"}`)}
	}
	file, existing, err := a.profileFile(v)
	if err != nil {
		return edit{}, err
	}
	edited, err := profiles.Edit(existing, profiles.Change{
		Role: change.Role, Hostname: change.Hostname, IP: change.IP, Group: change.Group,
		Disk: profiles.Disk{Serial: change.DiskSerial, Path: change.DiskPath, Auto: change.DiskAuto},
	})
	if err != nil {
		return edit{}, badRequest{err}
	}
	return edit{v, file, edited, change.Plan}, nil
}

// profileFile gives where a host's profile goes and what to start it from:
// the file that is there, else the host's draft, else nothing.
func (a *API) profileFile(v fleet.View) (file string, existing []byte, err error) {
	name := v.MAC().Dashes() + ".yaml"
	file = filepath.Join("profiles", name)
	if v.Profile != nil {
		file = v.Profile.File
	}
	for _, source := range []string{file, filepath.Join("discovered", name)} {
		existing, err = os.ReadFile(filepath.Join(a.Dir, source))
		if !errors.Is(err, fs.ErrNotExist) {
			return file, existing, err
		}
	}
	return file, nil, nil
}
