package admin

import (
	"context"
	"errors"
	"net/http"

	"github.com/bootd/bootd/boot"
)

func (a *API) rediscover(r *http.Request) (Detail, error) {
	d, err := a.changing(a.Fleet.Rediscover)(r)
	if err != nil {
		return d, err
	}
	return a.restart(r.Context(), d)
}

// restart follows a change that takes a network boot. The change stands even if
// the machine cannot be restarted.
func (a *API) restart(ctx context.Context, d Detail) (Detail, error) {
	view, err := a.Fleet.Host(d.MAC)
	switch {
	case err != nil:
		return d, err
	case a.Config.Install.ManualReboot:
		d.Restart = "not restarted, as `install.reboot` is manual"
	case view.State == boot.StateHeld && !view.Host.Rediscover:
		d.Restart = "is restarted once it is no longer held"
	default:
		if d.Restart, err = a.Fleet.Restart(ctx, d.MAC); err != nil {
			d.Restart = err.Error()
		}
	}
	return d, nil
}

func (a *API) reboot(r *http.Request) (Detail, error) {
	var how string
	d, err := a.changing(func(ctx context.Context, mac boot.MAC) (err error) {
		how, err = a.Fleet.Restart(ctx, mac)
		return err
	})(r)
	d.Restart = how
	return d, err
}

func (a *API) power(r *http.Request) (Power, error) {
	v, err := a.current(r)
	if err != nil {
		return Power{}, err
	}
	if r.Method != http.MethodPut {
		on, err := a.Fleet.Powered(r.Context(), v.MAC())
		return Power{on}, err
	}
	// An empty body must not read as "off".
	wish, err := decode[struct {
		On *bool `json:"on"`
	}](r)
	if err == nil && wish.On == nil {
		err = badRequest{errors.New(`the body must be {"on":true} or {"on":false}`)}
	}
	if err != nil {
		return Power{}, err
	}
	return Power{*wish.On}, a.Fleet.Switch(r.Context(), v.MAC(), *wish.On)
}
