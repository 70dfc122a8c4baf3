package cluster

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootd/bootd/internal/cluster/kube"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/store"
)

// maxWindow keeps a clock that is set back from holding the renewal window open.
const maxWindow = 2 * time.Hour

// Shutdown tells of a cluster that was shut down on purpose.
type Shutdown struct {
	// Since is when bootd began to halt the machines.
	Since time.Time `json:"since"`
	// StartBy is when its certificates run out, or zero if bootd could not read that.
	StartBy time.Time `json:"start_by,omitzero"`
	// Complete is true once bootd has seen every machine go.
	Complete bool `json:"complete"`
}

// Deadline says by when the cluster must be up again.
func (s Shutdown) Deadline() string {
	if s.StartBy.IsZero() {
		return "bootd could not read by when the cluster must be up again: its first certificates last a year from the install"
	}
	return "the cluster must be up again by " + s.StartBy.UTC().Format(minuteLayout) + ", when its certificates run out"
}

const minuteLayout = "2006-01-02 15:04 MST"

func (s Shutdown) String() string {
	text := "shut down at " + s.Since.UTC().Format(minuteLayout)
	if !s.Complete {
		text = "told to " + text + ", and bootd has not seen every machine go"
	}
	return text + "; " + s.Deadline()
}

// Downtime is what a shutdown leaves for the startup, and the renewal window. Its
// JSON form is the stored format.
type Downtime struct {
	// Shutdown is nil unless the cluster is down on purpose.
	Shutdown *Shutdown `json:"shutdown,omitempty"`
	// Cordoned has the nodes that bootd has yet to uncordon, and none that the operator cordoned.
	Cordoned []string `json:"cordoned,omitempty"`
	// ApproveUntil ends the window in which a node that is down may get a new client certificate.
	ApproveUntil time.Time `json:"approve_until,omitzero"`
}

func (d Downtime) windowOpen(now time.Time) bool {
	return now.Before(d.ApproveUntil) && d.ApproveUntil.Sub(now) <= maxWindow
}

func (r *Registry) declareDowntimes() {
	r.downtimes = store.Declare(r.store, store.Table[Downtime]{
		Bucket: store.Downtimes,
		Load: func(_ *store.Tx, stored map[string]Downtime) {
			for key, d := range stored {
				r.publishAt(key, d.setIn)
			}
		},
		Recover: func(d Downtime) (Downtime, bool) { return Downtime{Shutdown: d.Shutdown, Cordoned: d.Cordoned}, true },
	})
}

func (d Downtime) setIn(f *Facts) { f.Downtime, f.ShutDown = d, d.Shutdown != nil }

// ChangeDowntime stores what change makes of a copy of a cluster's downtime, and then
// publishes it. change must not write through the copy's pointer or slice.
func (r *Registry) ChangeDowntime(ctx context.Context, cluster site.Cluster, change func(*Downtime)) error {
	r.recording.Lock()
	defer r.recording.Unlock()
	before := r.Of(cluster).Downtime
	after := before
	change(&after)
	err := r.store.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		r.downtimes.Put(tx, cluster.Key(), after)
		tx.OnFailure(func(tx *store.Tx) { r.downtimes.Put(tx, cluster.Key(), before) })
		return nil
	})
	if err == nil {
		r.publish(cluster, after.setIn)
	}
	return err
}

// noticeManualStartup ends the shutdown of a cluster that the operator has started and
// uncordoned without bootd, so that its health counts again.
func (r *reconciler) noticeManualStartup(ctx context.Context, m membership) {
	shutdown := r.Registry.Of(r.files).Downtime.Shutdown
	if shutdown == nil {
		return
	}
	inUse := false
	for _, node := range m.nodes {
		inUse = inUse || isReady(node) && !node.Spec.Unschedulable && kube.Heartbeat(node).After(shutdown.Since.Add(clockSlack))
	}
	if !inUse {
		return
	}
	err := r.Registry.ChangeDowntime(ctx, r.files, func(d *Downtime) {
		d.Shutdown = nil
		d.Cordoned = slices.DeleteFunc(slices.Clone(d.Cordoned), func(name string) bool { return !isCordoned(m.nodes[name]) })
	})
	if err != nil {
		r.warn(ctx, "cannot record that the cluster runs again: "+err.Error())
	}
}

func isCordoned(node *corev1.Node) bool { return node != nil && node.Spec.Unschedulable }
