package admin

import (
	"errors"
	"net/http"

	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/power/restart"
)

func (a *API) reboot(r *http.Request, v fleet.View) (Detail, error) {
	how, err := a.Restarter.Restart(r.Context(), v.MAC())
	d, err := a.showChanged(v.MAC(), err)
	d.RestartOutcome, d.Restart = restart.Restarted, how
	return d, err
}

// rediscover takes a network boot. The change stands even if the machine cannot be restarted.
func (a *API) rediscover(r *http.Request, v fleet.View) (Detail, error) {
	d, err := a.showChanged(v.MAC(), a.sending(host.Rediscover{})(r.Context(), v.MAC()))
	if err == nil {
		d.RestartOutcome, d.Restart = a.Restarter.AfterChange(r.Context(), d.MAC)
	}
	return d, err
}

func (a *API) power(r *http.Request) (Power, error) {
	v, err := a.current(r)
	if err != nil {
		return Power{}, err
	}
	if r.Method != http.MethodPut {
		status, err := a.Restarter.Status(r.Context(), v.MAC())
		return Power{On: status.On, Verified: status.Verified}, err
	}
	// An empty body must not read as "off".
	change, err := decode[struct {
		On    *bool `json:"on"`
		Now   bool  `json:"now,omitempty"`
		Force bool  `json:"force,omitempty"`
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
	end, refusal := a.Ops.BeginOutage(r.Context(), v, ops.SwitchOff, change.Force)
	if refusal != nil {
		if on, err := a.Restarter.Powered(r.Context(), v.MAC()); err == nil && !on {
			return Power{Stopped: restart.StopAlreadyOff}, nil
		}
		return Power{}, refusal
	}
	defer end()
	stopped, err := a.Restarter.PowerOff(r.Context(), v.MAC(), change.Now)
	return Power{Stopped: stopped}, err
}
