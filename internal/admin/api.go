package admin

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/answer"
	"github.com/bootd/bootd/internal/core"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/rootfs"
)

// API answers /api/v1.
type API struct {
	// Dir is the site directory.
	Dir string
	*core.Core
	Answers *answer.Answers
	// Database gives a copy of the database, for a backup.
	Database func() ([]byte, error)
	Version  string
	Health   func() *Health
	Settle   ops.Settle
	Log      zerolog.Logger

	hub     *hub
	address atomic.Pointer[addressState]
}

func (a *API) config() *config.Config { return a.Fleet.Site().Config }

func (a *API) show(r *http.Request) (Detail, error) {
	v, err := a.Ops.Lookup(r.PathValue("host"))
	if err != nil {
		return Detail{}, err
	}
	return a.detail(v), nil
}

func (a *API) ignition(r *http.Request) (rootfs.Explanation, error) {
	v, err := a.current(r)
	if err != nil {
		return rootfs.Explanation{}, err
	}
	return a.Answers.Explain(v)
}

func (a *API) current(r *http.Request) (fleet.View, error) { return a.Ops.Find(r.PathValue("host")) }

// sending gives a change that is one event.
func (a *API) sending(e host.Event) func(context.Context, boot.MAC) error {
	return func(ctx context.Context, mac boot.MAC) error {
		_, err := a.Fleet.Send(ctx, mac, e)
		return err
	}
}

func (a *API) changing(change func(context.Context, boot.MAC) error) func(*http.Request) (Detail, error) {
	return func(r *http.Request) (Detail, error) {
		if err := noOptions(r); err != nil {
			return Detail{}, err
		}
		v, err := a.current(r)
		if err != nil {
			return Detail{}, err
		}
		return a.showChanged(v.MAC(), change(r.Context(), v.MAC()))
	}
}

// forget gives the host as it was.
func (a *API) forget(r *http.Request) (Detail, error) {
	if err := noOptions(r); err != nil {
		return Detail{}, err
	}
	v, err := a.Ops.FindMachine(r.PathValue("host"))
	if err != nil {
		return Detail{}, err
	}
	return a.detail(v), a.Ops.Forget(r.Context(), v)
}

// showChanged gives a host as a change has left it, or else the change's error.
func (a *API) showChanged(mac boot.MAC, err error) (Detail, error) {
	if err != nil {
		return Detail{}, err
	}
	v, err := a.Fleet.Diagnosed(mac)
	if err != nil {
		return Detail{}, err
	}
	return a.detail(v), nil
}
