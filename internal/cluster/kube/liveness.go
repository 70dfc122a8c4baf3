package kube

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Heartbeat returns when a node's kubelet last posted its status, or zero. A kubelet
// with nothing new to say posts it every five minutes.
func Heartbeat(node *corev1.Node) time.Time {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c.LastHeartbeatTime.Time
		}
	}
	return time.Time{}
}

// LeaseRenewals reads when each kubelet last renewed its lease, which it does every
// ten seconds. The key is the node's name.
func (c *Client) LeaseRenewals(ctx context.Context) (map[string]time.Time, error) {
	type lease struct {
		Metadata struct{ Name string }
		Spec     struct{ RenewTime time.Time }
	}
	leases, err := list[lease](ctx, c, "the nodes' leases", "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases")
	renewals := map[string]time.Time{}
	for _, l := range leases {
		renewals[l.Metadata.Name] = l.Spec.RenewTime
	}
	return renewals, err
}

// SignerExpiry reads when the signer of the API server's certificate for the kubelets
// runs out, or zero if the cluster does not say. A cluster that is off then cannot
// start by itself: see modules/graceful-shutdown.adoc of openshift/openshift-docs.
func (c *Client) SignerExpiry(ctx context.Context) (time.Time, error) {
	const path = "/api/v1/namespaces/openshift-kube-apiserver-operator/secrets/kube-apiserver-to-kubelet-signer"
	secret, err := get[metav1.PartialObjectMetadata](ctx, c, "the secret kube-apiserver-to-kubelet-signer", path)
	notAfter := secret.Annotations["auth.openshift.io/certificate-not-after"]
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return time.Time{}, err
	case notAfter == "":
		return time.Time{}, nil
	}
	return time.Parse(time.RFC3339, notAfter)
}
