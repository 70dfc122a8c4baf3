package admin

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/config"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/rootfs"
)

const maxBodyBytes = 64 << 10

// API answers /api/v1.
type API struct {
	// Dir is the site directory.
	Dir     string
	Config  *config.Config
	Fleet   *fleet.Fleet
	Cluster *cluster.Watcher
	Site    *site.Watcher

	// editing is held from reading a profile file to its being in force.
	editing sync.Mutex
}

// badRequest is a request that no state of bootd would accept.
type badRequest struct{ error }

// Serve answers on a listener until ctx ends, and then closes it.
func (a *API) Serve(ctx context.Context, l net.Listener) error {
	server := &http.Server{Handler: a.routes(), ReadHeaderTimeout: 10 * time.Second}
	stop := context.AfterFunc(ctx, func() { _ = server.Close() })
	defer stop()
	if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (a *API) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /api/v1/hosts", respond(a.hosts))
	mux.Handle("GET /api/v1/hosts/{host}", respond(a.show))
	mux.Handle("GET /api/v1/hosts/{host}/ignition", respond(a.ignition))
	mux.Handle("DELETE /api/v1/hosts/{host}", respond(a.forget))
	mux.Handle("PATCH /api/v1/hosts/{host}/profile", respond(a.assign))
	mux.Handle("POST /api/v1/hosts/{host}/order", respond(a.restarting(a.Fleet.Reinstall)))
	mux.Handle("DELETE /api/v1/hosts/{host}/order", respond(a.changing(a.Fleet.Cancel)))
	mux.Handle("POST /api/v1/hosts/{host}/rediscovery", respond(a.restarting(a.Fleet.Rediscover)))
	mux.Handle("DELETE /api/v1/hosts/{host}/rediscovery", respond(a.changing(a.Fleet.CancelRediscover)))
	mux.Handle("GET /api/v1/cluster/reset", respond(a.planReset))
	mux.Handle("POST /api/v1/cluster/reset", respond(a.reset))
	mux.Handle("POST /api/v1/hosts/{host}/reboot", respond(a.reboot))
	mux.Handle("GET /api/v1/hosts/{host}/power", respond(a.power))
	mux.Handle("PUT /api/v1/hosts/{host}/power", respond(a.power))
	mux.Handle("POST /api/v1/hosts/{host}/replacement", respond(a.replace))
	a.clusterRoutes(mux)
	return mux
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
	return detail(v), nil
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
	v, err := a.findOrName(r.PathValue("host"))
	if err != nil {
		return Detail{}, err
	}
	return detail(v), a.Fleet.Forget(r.Context(), v.MAC())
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
	v, err := a.Fleet.Host(mac)
	if err != nil {
		return Detail{}, err
	}
	return detail(v), nil
}

func respond[T any](answer func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		value, err := answer(r)
		if err != nil {
			w.WriteHeader(statusOf(err))
			_ = json.NewEncoder(w).Encode(failure{err.Error()})
			return
		}
		_ = json.NewEncoder(w).Encode(value)
	}
}

func decode[T any](r *http.Request) (body T, err error) {
	decoder := json.NewDecoder(io.LimitReader(r.Body, maxBodyBytes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		return body, badRequest{err}
	}
	return body, nil
}

func statusOf(err error) int {
	_, refused := errors.AsType[*fleet.RefusedError](err)
	_, bad := errors.AsType[badRequest](err)
	switch {
	case errors.Is(err, fleet.ErrNoHost):
		return http.StatusNotFound
	case refused:
		return http.StatusConflict
	case bad:
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}
