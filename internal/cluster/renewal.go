package cluster

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootd/bootd/internal/cluster/kube"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/fleet"
)

// maxSilence is how old the heartbeat of a running node may seem. It takes a working
// controller manager to say that a node is not Ready, so after an outage one may
// still read Ready.
const maxSilence = 5*time.Minute + clockSlack

// renewalError is the verdict on a request for a new client certificate from a node
// that is down. Anyone who can fetch a worker's Ignition config could have sent it, so
// only the operator's window lets it through.
type renewalError struct{ node *corev1.Node }

func (e renewalError) Error() string {
	return e.node.Name + " has joined already, and is down"
}

// isSilent is false for a node that has never had a heartbeat.
func isSilent(node *corev1.Node, now time.Time) bool {
	beat := kube.Heartbeat(node)
	return !beat.IsZero() && now.Sub(beat) > maxSilence
}

// validateRenewal judges the bootstrapper's request for a node that has joined and is down.
func validateRenewal(csr *kube.CSR, v fleet.View, node *corev1.Node) error {
	switch {
	case v.Host.Order != nil:
		return refusef(CSRNotInstalled, "%s is to be reinstalled", v.Hostname)
	case csr.CreationTimestamp.Add(clockSlack).Before(kube.Heartbeat(node)):
		return refusef(CSRNeedless, "it was made while %s still had a certificate", node.Name)
	}
	return renewalError{node}
}

// admitRenewal returns why a renewal must wait, or nil.
func (r *reconciler) admitRenewal(ctx context.Context, renewal renewalError) error {
	if isReady(renewal.node) {
		renewed, err := r.client.LeaseRenewals(ctx)
		if err != nil {
			return refusef(CSRFailed, "%v", err)
		}
		if r.Now().Sub(renewed[renewal.node.Name]) <= maxSilence {
			return refusef(CSRNeedless, "%s is a Ready node already", renewal.node.Name)
		}
	}
	// Where bootd approves nothing, approve gives the cure.
	if !r.approves() || r.Registry.Of(r.files).Downtime.windowOpen(r.Now()) {
		return nil
	}
	return condition.New(CSRRenewal, renewal.Error(), "if its certificate ran out while it was off, run "+r.config.Command("approve"))
}

func (c *controller) approves() bool { return c.config.Cluster != nil && !c.config.Cluster.ManualCSRs }
