package admin

import (
	"errors"
	"net/http"
	"net/netip"
	"regexp"

	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ops"
)

// Trust accepts the changes of a host, all of them and as they were shown.
type Trust struct {
	Changes []host.Change `json:"changes"`
}

// ShownKey is an SSH host key that a command has met where it looked for a host.
type ShownKey struct {
	Address     netip.Addr `json:"address"`
	Fingerprint string     `json:"fingerprint"`
}

func (a *API) trust(r *http.Request, body Trust) (Detail, error) {
	if len(body.Changes) == 0 || r.URL.RawQuery != "" {
		return Detail{}, ops.InvalidError{Err: errors.New(`nothing was trusted: send no query, and as the body {"changes":[...]} from the host's detail`)}
	}
	v, err := a.current(r)
	if err != nil {
		return Detail{}, err
	}
	_, err = a.Fleet.Send(r.Context(), v.MAC(), host.Trust{Changes: body.Changes})
	return a.showChanged(v.MAC(), err)
}

var sshFingerprint = regexp.MustCompile(`^SHA256:[A-Za-z0-9+/]{43}$`)

func (a *API) reportHostKey(r *http.Request, body ShownKey) (Detail, error) {
	if !body.Address.IsValid() || !sshFingerprint.MatchString(body.Fingerprint) {
		return Detail{}, ops.InvalidError{Err: errors.New("the body needs an address, and a fingerprint as `ssh-keygen -l` prints it")}
	}
	v, err := a.current(r)
	if err != nil {
		return Detail{}, err
	}
	_, err = a.Restarter.ReportHostKey(r.Context(), v, body.Address, body.Fingerprint)
	return a.showChanged(v.MAC(), err)
}
