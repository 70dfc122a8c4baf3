package okd

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootd/bootd/lab/kube"
)

// syncNode does a kubelet's rounds until the boot ends. As a real one, it does not
// register again when its Node is deleted.
func (k *kubelet) syncNode(name string) error {
	for sleep(k.ctx, time.Second) && !k.kubeletIsDisabled() {
		if err := errors.Join(k.heartbeat(name), k.syncPods(name)); err != nil && k.ctx.Err() == nil {
			k.note("kubelet: %v", err)
		}
	}
	return nil
}

func (k *kubelet) heartbeat(name string) error {
	node, err := k.self.Resource(nodes).Get(k.ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	err = kube.Apply(k.ctx, k.self, fmt.Sprintf(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %q, namespace: kube-node-lease},
  spec: {holderIdentity: %[1]q, leaseDurationSeconds: 40, renewTime: %q}}`, name, time.Now().UTC().Format(metav1.RFC3339Micro)))
	if err != nil || is(node, "Ready") {
		return err
	}
	return kube.Apply(k.ctx, k.self, k.status(name, true), "status")
}

// syncPods starts and stops the node's pods at once.
func (k *kubelet) syncPods(name string) error {
	bound, err := k.self.Resource(pods).List(k.ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + name})
	if err != nil {
		return err
	}
	for _, pod := range bound.Items {
		switch {
		case pod.GetDeletionTimestamp() != nil:
			err = errors.Join(err, k.self.Resource(pods).Namespace(pod.GetNamespace()).Delete(k.ctx, pod.GetName(), *metav1.NewDeleteOptions(0)))
		case !is(&pod, "Ready"):
			err = errors.Join(err, kube.Apply(k.ctx, k.self, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %q, namespace: %q},
  status: {phase: Running, conditions: [%s]}}`, pod.GetName(), pod.GetNamespace(), k.cluster.condition("Ready", true, "")), "status"))
		}
	}
	return err
}

// ReadyPods gives the node of each pod of a namespace that is Ready and not being deleted.
func (c *Cluster) ReadyPods(ctx context.Context, namespace string) (map[string]string, error) {
	all, err := c.api().list(ctx, pods)
	found := map[string]string{}
	for _, pod := range all {
		if pod.GetNamespace() == namespace && is(&pod, "Ready") && pod.GetDeletionTimestamp() == nil {
			found[pod.GetName()] = text(&pod, "spec", "nodeName")
		}
	}
	return found, err
}
