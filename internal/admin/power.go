package admin

import (
	"context"
	"errors"
	"net/http"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/power/restart"
)

// thenRestart follows a change that takes a network boot. The change stands even
// if the machine cannot be restarted.
func (a *API) thenRestart(change func(*http.Request) (Detail, error)) func(*http.Request) (Detail, error) {
	return func(r *http.Request) (Detail, error) {
		d, err := change(r)
		if err == nil {
			d.RestartOutcome, d.Restart = a.Restarter.AfterChange(r.Context(), d.MAC)
		}
		return d, err
	}
}

func (a *API) reboot(r *http.Request) (Detail, error) {
	var how string
	d, err := a.changing(func(ctx context.Context, mac boot.MAC) (err error) {
		how, err = a.Restarter.Restart(ctx, mac)
		return err
	})(r)
	d.RestartOutcome, d.Restart = restart.Restarted, how
	return d, err
}

func (a *API) power(r *http.Request) (Power, error) {
	v, err := a.current(r)
	if err != nil {
		return Power{}, err
	}
	if r.Method != http.MethodPut {
		on, err := a.Restarter.Powered(r.Context(), v.MAC())
		return Power{On: on}, err
	}
	// An empty body must not read as "off".
	change, err := decode[struct {
		On  *bool `json:"on"`
		Now bool  `json:"now,omitempty"`
	}](r)
	switch {
	case err != nil:
		return Power{}, err
	case change.On == nil || *change.On && change.Now:
		return Power{}, ops.InvalidError{Err: errors.New(`the body must be {"on":true} or {"on":false}, or {"on":false,"now":true} to cut the power at once`)}
	case *change.On && !restart.HasBMC(v):
		return Power{WakeSent: true}, a.Restarter.Wake(v.MAC())
	case *change.On:
		return Power{On: true}, a.Restarter.Switch(r.Context(), v.MAC(), true)
	}
	stopped, err := a.Restarter.PowerOff(r.Context(), v.MAC(), change.Now)
	return Power{Stopped: stopped}, err
}
