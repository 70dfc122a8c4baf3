package cluster

import (
	"bytes"
	"cmp"
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootd/bootd/internal/cluster/kube"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

// controller follows one cluster through one kubeconfig. Only its milestones
// outlast it.
type controller struct {
	*Watcher
	config *config.Config
	files  site.Cluster
	// client is nil without a usable kubeconfig, and clientErr then says why.
	client    *kube.Client
	clientErr error

	nodes kube.Informer[*corev1.Node]
	csrs  kube.Informer[*kube.CSR]

	// These hold the latest results of the probe and of the reconciler, and are never nil.
	progress    atomic.Pointer[progress]
	pendingCSRs atomic.Pointer[[]PendingCSR]
	// csrsRead is false while pendingCSRs may be out of date.
	csrsRead atomic.Bool
	// lastCheckup is nil until the checks have run on the installed cluster.
	lastCheckup atomic.Pointer[checkup]
	// checking is full while the checks run.
	checking chan struct{}
}

// newController makes no request.
func (w *Watcher) newController(snap *site.Snapshot) *controller {
	c := &controller{Watcher: w, config: snap.Config, files: snap.Cluster, checking: make(chan struct{}, 1)}
	c.client, c.clientErr = c.newClient(c.files.Kubeconfig)
	c.progress.Store(&progress{StepAPI, "the API has not been probed yet"})
	c.pendingCSRs.Store(&[]PendingCSR{})
	return c
}

func (c *controller) milestones() Milestones { return c.Registry.Of(c.files).Milestones }

func (c *controller) serves(snap *site.Snapshot) bool {
	return c.config == snap.Config && c.files.ID == snap.Cluster.ID && (c.files.InPlace == nil) == (snap.Cluster.InPlace == nil) &&
		bytes.Equal(c.files.Kubeconfig, snap.Cluster.Kubeconfig)
}

// run returns when ctx has ended and all that it started has stopped.
func (c *controller) run(ctx context.Context) {
	if c.client == nil {
		c.publishUnread(c.Now())
		c.monitor(ctx)
		return
	}
	defer c.client.Close()
	wake := make(chan struct{}, 1)
	changed := func() {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
	interval := c.pollInterval()
	var parts sync.WaitGroup
	parts.Go(func() { c.nodes.Run(ctx, c.client.NodeSource(), interval, changed) })
	parts.Go(func() { c.csrs.Run(ctx, c.client.CSRSource(), interval, changed) })
	parts.Go(func() { c.probeUntilComplete(ctx, changed) })
	parts.Go(func() { c.monitor(ctx) })
	r := reconciler{controller: c}
	for ctx.Err() == nil {
		r.reconcile(ctx)
		select {
		case <-time.After(interval):
		case <-wake:
		case <-ctx.Done():
		}
	}
	parts.Wait()
}

// publishUnread says that the nodes cannot be read, and keeps an earlier time.
func (c *controller) publishUnread(since time.Time) {
	c.Registry.publish(c.files, func(f *Facts) { f.UnreadSince = cmp.Or(f.UnreadSince, since) })
}

// membership returns the hosts and the cached nodes. live is false if the nodes
// may be out of date.
func (c *controller) membership() (m membership, live bool) {
	m.hosts = members(c.Fleet.HostsWithRoles())
	m.nodes, live = c.nodes.Snapshot()
	// What the API said before a shutdown no longer holds.
	if !live && c.Registry.Of(c.files).ShutDown {
		m.nodes = nil
	}
	m.domain = c.domain()
	return m, live
}

// domain returns <name>.<base domain> from the settings, else from the API's
// name, else "".
func (c *controller) domain() string {
	switch {
	case c.client == nil:
		return ""
	case c.config.Cluster != nil:
		return c.config.Cluster.Domain()
	case strings.HasPrefix(c.client.Host, "api."):
		return strings.TrimPrefix(c.client.Host, "api.")
	}
	return ""
}
