// Package cluster follows an OKD install, by the hosts' timelines and by the
// cluster's own API.
package cluster

import (
	"bytes"
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/config"
	"github.com/bootd/bootd/internal/fleet"
)

// probeInterval is that of openshift-install.
const probeInterval = 2 * time.Second

// Watcher probes the cluster's API until bootstrap is complete.
type Watcher struct {
	Config *config.Config
	Fleet  *fleet.Fleet
	Log    zerolog.Logger

	// api and kubeconfig belong to Run.
	api        *api
	kubeconfig []byte

	mu     sync.Mutex
	latest finding
	// probed is the key of the cluster that latest is about.
	probed string
}

// Run probes until ctx ends.
func (w *Watcher) Run(ctx context.Context) error {
	defer w.disconnect()
	ticker := time.NewTicker(probeInterval)
	defer ticker.Stop()
	for {
		w.look(ctx)
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
	}
}

func (w *Watcher) look(ctx context.Context) {
	files := w.Fleet.Site().Cluster
	name := files.Key()
	if _, done := w.Fleet.Reached(files, fleet.BootstrapComplete); done || files.Kubeconfig == nil {
		w.disconnect()
		return
	}
	found := w.probe(ctx, files.Kubeconfig)
	if found.step == StepComplete {
		if err := w.Fleet.Reach(ctx, files, fleet.BootstrapComplete); err != nil {
			found = finding{StepEtcd, "bootstrap is complete, but that cannot be recorded: " + err.Error()}
		}
	}
	if ctx.Err() != nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if found.step != w.latest.step {
		w.Log.Info().Str("step", string(found.step)).Str("detail", found.detail).Msg("cluster")
	}
	w.latest, w.probed = found, name
}

func (w *Watcher) probe(ctx context.Context, kubeconfig []byte) finding {
	if w.api == nil || !bytes.Equal(kubeconfig, w.kubeconfig) {
		w.disconnect()
		api, err := connect(kubeconfig, w.apiAddresses)
		if err != nil {
			return finding{StepAPI, err.Error()}
		}
		w.api, w.kubeconfig = api, kubeconfig
	}
	return w.api.probe(ctx)
}

func (w *Watcher) disconnect() {
	if w.api != nil {
		w.api.close()
		w.api = nil
	}
}

// apiAddresses gives the places where the API server may run.
func (w *Watcher) apiAddresses() []netip.Addr {
	var addresses []netip.Addr
	if c := w.Config.Cluster; c != nil && c.APIAddress.IsValid() {
		addresses = append(addresses, c.APIAddress)
	}
	for _, v := range members(w.Fleet.Hosts()) {
		if v.Role != boot.RoleWorker && installed(v.State) && v.Address.IsValid() {
			addresses = append(addresses, v.Address)
		}
	}
	return addresses
}
