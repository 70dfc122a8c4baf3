package admin

import (
	"errors"
	"net/http"

	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ops"
)

// Override is the body of a request to restart a machine. It may be left out.
type Override struct {
	// Force goes past the refusal that protects etcd's quorum.
	Force bool `json:"force,omitempty"`
}

// Outage is the verdict on taking several hosts down at once.
type Outage struct {
	// Refusal says why a cluster cannot spare them.
	Refusal string `json:"refusal,omitempty"`
}

// guarded runs a request that restarts a machine, unless etcd cannot spare that.
func (a *API) guarded(restart func(*http.Request, fleet.View) (Detail, error)) func(*http.Request) (Detail, error) {
	return func(r *http.Request) (Detail, error) {
		body, err := decodeOptional[Override](r)
		if err != nil || r.URL.RawQuery != "" {
			return Detail{}, ops.InvalidError{Err: errors.New(`this route has no options but force, so nothing was done: send no query, and no body or {"force":true}`)}
		}
		v, err := a.current(r)
		if err != nil {
			return Detail{}, err
		}
		end, err := a.Ops.BeginOutage(r.Context(), v, ops.Restart, body.Force)
		if err != nil {
			return Detail{}, err
		}
		defer end()
		return restart(r, v)
	}
}

func (a *API) outage(r *http.Request) (Outage, error) {
	query := r.URL.Query()
	how, known := map[string]ops.Outage{"reboot": ops.Restart, "off": ops.SwitchOff}[query.Get("for")]
	if !known || !query.Has("host") {
		return Outage{}, ops.InvalidError{Err: errors.New("the query must have for=reboot or for=off, and host=HOST for each host")}
	}
	var hosts []fleet.View
	for _, name := range query["host"] {
		v, err := a.Ops.Lookup(name)
		if err != nil {
			return Outage{}, err
		}
		hosts = append(hosts, v)
	}
	var verdict Outage
	if refusal := a.Ops.CheckSwitch(r.Context(), hosts, how); refusal != nil {
		verdict.Refusal = refusal.Error()
	}
	return verdict, nil
}
