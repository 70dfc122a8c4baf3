package ops

import (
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
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/profiles"
)

// InvalidError is a request that no state of bootd would accept.
type InvalidError struct{ Err error }

func (e InvalidError) Error() string { return e.Err.Error() }
func (e InvalidError) Unwrap() error { return e.Err }

// edit is a profile file as an assignment would leave it.
type edit struct {
	host fleet.View
	// file is relative to the site directory.
	file    string
	content []byte
	// strict is true for a whole file or a patch. Those can set `overwrite` and a
	// BMC's password, so they are checked further, and need consent to destroy data.
	strict bool
}

// Assign changes a host's profile file, so that files stay the only truth, and
// gives the host's MAC. agreed is the ID of a preview, or "".
func (r *Runner) Assign(ctx context.Context, name string, change profiles.Change, agreed string) (boot.MAC, error) {
	r.editing.Lock()
	defer r.editing.Unlock()
	e, err := r.edit(name, change)
	if err != nil {
		return boot.MAC{}, err
	}
	return r.saveEdit(ctx, e, agreed)
}

func (r *Runner) saveEdit(ctx context.Context, e edit, agreed string) (boot.MAC, error) {
	if e.strict && agreed == "" && r.previewEdit(e).Confirm {
		return boot.MAC{}, fleet.Refuse("nothing was saved, as %s could then destroy data with no order: look at the preview, and send its id as plan", e.host.MAC())
	}
	confirm, err := r.confirmation(agreed, func() Plan { return r.previewEdit(e) })
	if confirm != nil {
		err = r.opts.Store.Update(ctx, confirm)
	}
	if err != nil {
		return boot.MAC{}, err
	}
	if err := atomicfile.Save(filepath.Join(r.opts.Dir, e.file), e.content); err != nil {
		return boot.MAC{}, fmt.Errorf("cannot write the profile: %w", err)
	}
	r.opts.Files().Refresh()
	r.review(ctx)
	return e.host.MAC(), nil
}

// review has the hosts follow an edit at once, so that its answer shows no reason
// that the edit has cured. If the store fails, the fleet's next review does it.
func (r *Runner) review(ctx context.Context) { _ = r.opts.Fleet.Review(ctx) }

// PreviewAssign gives the plan that a host would have after an assignment.
func (r *Runner) PreviewAssign(name string, change profiles.Change) (Plan, error) {
	e, err := r.edit(name, change)
	if err != nil {
		return Plan{}, err
	}
	return r.previewEdit(e), nil
}

func (r *Runner) previewEdit(e edit) Plan {
	snap := r.opts.Files().Preview(e.file, e.content)
	return r.preview(snap, snap.ByMAC[e.host.MAC()], e.host)
}

func (r *Runner) edit(name string, change profiles.Change) (edit, error) {
	v, err := r.FindMachine(name)
	if err != nil {
		return edit{}, err
	}
	if i := slices.IndexFunc(v.Problems, func(p site.Problem) bool { return !p.Warning }); i >= 0 && v.Profile == nil {
		return edit{}, fleet.Refuse("mend or remove this file first: %s", v.Problems[i])
	}
	if change == (profiles.Change{}) && v.Profile == nil {
		return edit{}, InvalidError{errors.New(`there is nothing to write: give a role or a group, as in {"role":"worker"}`)}
	}
	file, existing, err := r.profileFile(v)
	if err != nil {
		return edit{}, err
	}
	if change.Role == boot.RoleControlPlane && staysLent(v) && (change.Cluster == "" || strings.EqualFold(change.Cluster, v.Site.Config.ClusterName())) {
		change.Role = ""
	}
	edited, err := profiles.Edit(existing, change)
	if err != nil {
		return edit{}, InvalidError{err}
	}
	// The watcher takes an empty file for a save that is under way.
	if len(edited) == 0 {
		edited = []byte(profiles.SchemaLine)
	}
	e := edit{host: v, file: file, content: edited, strict: change.Patch != nil}
	if !change.IP.IsValid() && r.needsItsLease(e) {
		change.IP = v.Leased[0]
		return r.edit(name, change)
	}
	return e, r.vet(e)
}

// needsItsLease reports whether a host would be a node of platform baremetal with no
// address but a lease from bootd, which then becomes its static one.
func (r *Runner) needsItsLease(e edit) bool {
	if len(e.host.Leased) == 0 || !slices.ContainsFunc(e.host.Site.Config.Clusters(), (*config.Cluster).IsBareMetal) {
		return false
	}
	snap := r.opts.Files().Preview(e.file, e.content)
	p := snap.ByMAC[e.host.MAC()]
	return p != nil && p.Role.Installs() && !p.IP.IsValid() && snap.For(p).Config.Cluster.IsBareMetal()
}

// staysLent reports whether a host is in the control plane already, as its lent
// bootstrap host, and the cluster has no other. So an assignment can be repeated.
func staysLent(v fleet.View) bool {
	if v.Profile == nil || !v.Profile.Lent() || v.Site.Config.Cluster == nil {
		return false
	}
	return site.RolesOf(v.Site.Config.Cluster, v.Site.ControlPlane).Conflicts() == nil
}

// checkIdentity refuses a hostname or an address that is another's. A lease does not
// count, as it is not renewed.
func (r *Runner) checkIdentity(v fleet.View, change profiles.Change) error {
	if why := ipam.Unusable(r.opts.Fleet.Site().Config, change.IP); why != "" {
		return fleet.Refuse("nothing was saved, as %s: give this host another address", why)
	}
	for _, c := range r.opts.IPAM.Conflicts(v.MACs, change.Hostname, change.IP) {
		switch c.How {
		case ipam.Installed:
			return fleet.Refuse("nothing was saved, as %s: give this host another, or run `bootd replace %s %s` if it takes that machine's place", c, c.Owner, v.MAC())
		case ipam.Reserved:
			return fleet.Refuse("nothing was saved, as %s: give this host another, or change that profile first", c)
		}
	}
	return nil
}

// profileFile gives where a host's profile goes and what to start it from:
// the file that is there, else the host's draft, else a line for editors.
func (r *Runner) profileFile(v fleet.View) (file string, existing []byte, err error) {
	file = fileOf(v)
	for _, source := range []string{file, filepath.Join("discovered", v.MAC().Dashes()+".yaml")} {
		existing, err = os.ReadFile(filepath.Join(r.opts.Dir, source))
		if !errors.Is(err, fs.ErrNotExist) {
			return file, existing, err
		}
	}
	return file, []byte(profiles.SchemaLine), nil
}
