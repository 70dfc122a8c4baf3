package admin

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/rootfs"
)

// API answers /api/v1.
type API struct {
	// Dir is the site directory.
	Dir     string
	Config  *config.Config
	Fleet   *fleet.Fleet
	Cluster *cluster.Watcher
	Site    *site.Watcher
	Store   *store.Bolt
	Version string
	// Warnings are about what could not be started.
	Warnings []site.Problem
	// Unreachable says why no machine reaches the interface, or gives "".
	Unreachable func() string
	// Requests is counted by those who answer machines.
	Requests *prometheus.CounterVec
	Log      zerolog.Logger

	hub  *hub
	door atomic.Pointer[doorState]
	// editing is held from reading a profile file to its being in force.
	editing sync.Mutex
}

func (a *API) hosts(*http.Request) ([]Host, error) {
	hosts := []Host{}
	for _, v := range a.Fleet.Hosts() {
		hosts = append(hosts, summary(v))
	}
	return hosts, nil
}

func (a *API) show(r *http.Request) (Detail, error) {
	v, err := a.Fleet.Find(r.PathValue("host"))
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
	return a.Fleet.Explain(v)
}

// current looks at the files first: a command often comes right after an edit.
func (a *API) current(r *http.Request) (fleet.View, error) {
	a.Site.Refresh()
	return a.Fleet.Find(r.PathValue("host"))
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
		if err := change(r.Context(), v.MAC()); err != nil {
			return Detail{}, err
		}
		return a.detailOf(v.MAC())
	}
}

// forget gives the host as it was.
func (a *API) forget(r *http.Request) (Detail, error) {
	if err := noOptions(r); err != nil {
		return Detail{}, err
	}
	v, err := a.findOrName(r.PathValue("host"))
	if err != nil {
		return Detail{}, err
	}
	return a.detail(v), a.Fleet.Forget(r.Context(), v.MAC())
}

// findOrName also takes the MAC of a machine that is no host.
func (a *API) findOrName(name string) (fleet.View, error) {
	v, err := a.Fleet.Find(name)
	if mac, notMAC := boot.ParseMAC(name); errors.Is(err, fleet.ErrNoHost) && notMAC == nil && mac.IsUnicast() {
		return fleet.View{MACs: []boot.MAC{mac}}, nil
	}
	return v, err
}

func (a *API) detailOf(mac boot.MAC) (Detail, error) {
	v, err := a.Fleet.Diagnosed(mac)
	if err != nil {
		return Detail{}, err
	}
	return a.detail(v), nil
}
