package admin

import (
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

// ProfileText is a whole profile to save.
type ProfileText struct {
	Text string `json:"text"`
	// Version is that of the file which it replaces, or "" if there is none.
	Version string `json:"version,omitempty"`
	// Plan is the ID of the preview that the operator has agreed to, if any.
	Plan PlanID `json:"plan,omitempty"`
}

func (a *API) profile(r *http.Request) (ops.ProfileFile, error) {
	f, err := a.Ops.Profile(r.PathValue("host"))
	// Comments and vars hold whatever the operator has put there.
	if visitOf(r).readOnly {
		f.Text = ""
	}
	return f, err
}

func (a *API) putProfile(r *http.Request, body ProfileText) (Detail, error) {
	visitOf(r).body = nil // The text may hold a secret.
	return a.showChanged(a.Ops.PutProfile(r.Context(), r.PathValue("host"), body.Text, body.Version, string(body.Plan)))
}

func (a *API) previewProfile(r *http.Request, body ProfileText) (Plan, error) {
	visitOf(r).body = nil
	return showPlan(a.Ops.PreviewProfile(r.PathValue("host"), body.Text, body.Version))
}

func (a *API) deleteProfile(r *http.Request) (ops.ProfileFile, error) {
	query := r.URL.Query()
	_, err := decodeOptional[struct{}](r)
	if err != nil || len(query) != 1 || !query.Has("version") {
		return ops.ProfileFile{}, badField("version", "nothing was deleted: send no body, and as the query only ?version= with the version that you have read")
	}
	return a.Ops.DeleteProfile(r.Context(), r.PathValue("host"), query.Get("version"))
}

func (a *API) assign(r *http.Request, body Assignment) (Detail, error) {
	change, err := body.change(r)
	if err != nil {
		return Detail{}, err
	}
	return a.showChanged(a.Ops.Assign(r.Context(), r.PathValue("host"), change, string(body.Plan)))
}

func (a *API) previewAssignment(r *http.Request, body Assignment) (Plan, error) {
	change, err := body.change(r)
	if err != nil {
		return Plan{}, err
	}
	return showPlan(a.Ops.PreviewAssign(r.PathValue("host"), change))
}

func (a Assignment) change(r *http.Request) (profiles.Change, error) {
	change := profiles.Change{
		Role: a.Role, Hostname: a.Hostname, Group: a.Group, Cluster: a.Cluster,
		Disk: profiles.Disk{Serial: a.DiskSerial, Path: a.DiskPath, Auto: a.DiskAuto},
	}
	if len(a.Set)+len(a.Clear) > 0 {
		patch := profiles.Patch{}
		maps.Copy(patch, a.Set)
		for _, key := range a.Clear {
			if patch[key] != nil {
				return change, badField(key, "%s is both set and cleared: send one of the two", yamlfile.Show(key))
			}
			patch[key] = nil
		}
		// A value under the wrong key may be a password, so only the keys are logged.
		visitOf(r).body = fmt.Appendf(nil, "set %v, clear %v", slices.Sorted(maps.Keys(a.Set)), a.Clear)
		if role, ok := patch["role"].(string); ok && role != "" {
			change.Role = boot.Role(role)
			delete(patch, "role")
		}
		change.Patch = &patch
	}
	if a.IP != "" {
		address, err := yamlfile.Address(a.IP)
		if err != nil {
			return change, badField("ip", "%v", err)
		}
		change.IP = address.Addr()
	}
	return change, nil
}

func badField(key, format string, args ...any) error {
	return ops.InvalidError{Err: profiles.KeyError{Key: key, Message: fmt.Sprintf(format, args...)}}
}
