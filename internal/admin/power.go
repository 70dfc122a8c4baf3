package admin

import (
	"context"
	"errors"
	"net/http"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/ops"
)

// thenRestart follows a change that takes a network boot. The change stands even
// if the machine cannot be restarted.
func (a *API) thenRestart(change func(*http.Request) (Detail, error)) func(*http.Request) (Detail, error) {
	return func(r *http.Request) (Detail, error) {
		d, err := change(r)
		if err == nil {
			d.Restart = a.Restarter.AfterChange(r.Context(), d.MAC)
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
	d.Restart = how
	return d, err
}

func (a *API) power(r *http.Request) (Power, error) {
	v, err := a.current(r)
	if err != nil {
		return Power{}, err
	}
	if r.Method != http.MethodPut {
		on, err := a.Restarter.Powered(r.Context(), v.MAC())
		return Power{on}, err
	}
	// An empty body must not read as "off".
	wish, err := decode[struct {
		On *bool `json:"on"`
	}](r)
	if err == nil && wish.On == nil {
		err = ops.InvalidError{Err: errors.New(`the body must be {"on":true} or {"on":false}`)}
	}
	if err != nil {
		return Power{}, err
	}
	return Power{*wish.On}, a.Restarter.Switch(r.Context(), v.MAC(), *wish.On)
}
