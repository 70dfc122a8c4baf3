package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/kubectl/pkg/drain"
)

// drainTimeout bounds one pass over a node's pods.
const drainTimeout = 3 * requestTimeout

// Cordon keeps new pods off a node. A node that is gone is no error.
func (c *Client) Cordon(ctx context.Context, node string) error {
	return wrap("cannot cordon "+node, c.setUnschedulable(ctx, node, true))
}

// Uncordon undoes Cordon.
func (c *Client) Uncordon(ctx context.Context, node string) error {
	return wrap("cannot uncordon "+node, c.setUnschedulable(ctx, node, false))
}

func (c *Client) setUnschedulable(ctx context.Context, node string, on bool) error {
	patch := fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, on)
	return unlessGone(send(ctx, c.rest.Patch(types.MergePatchType).AbsPath(nodesPath, node).Body(patch)).Error())
}

// DeleteNode deletes the Node with a name and a UID. It is no error if that is gone,
// or if another has the name now.
func (c *Client) DeleteNode(ctx context.Context, name string, uid types.UID) error {
	options := fmt.Appendf(nil, `{"apiVersion":"v1","kind":"DeleteOptions","preconditions":{"uid":%q}}`, uid)
	request := c.rest.Delete().AbsPath(nodesPath, name).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(options)
	err := send(ctx, request).Error()
	if IsStale(err) {
		return nil
	}
	return wrap("cannot delete the Node "+name, err)
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// RemainingPod is a pod that a drain has yet to get off its node.
type RemainingPod struct {
	// Name includes the namespace.
	Name string
	// Blocked says why it does not leave. It is "" for a pod that is shutting down.
	Blocked string
}

func (p RemainingPod) String() string {
	if p.Blocked == "" {
		return "the pod " + p.Name + " is shutting down"
	}
	return "the pod " + p.Name + " blocks: " + p.Blocked
}

// Drain asks once for the eviction of each pod on a node, and gives those that are
// still there. It does not wait. Like `oc adm drain --ignore-daemonsets
// --delete-emptydir-data --force` in OKD's manual, it honours disruption budgets, leaves
// static pods and those of DaemonSets, and evicts pods with emptyDir data or no controller.
func (c *Client) Drain(ctx context.Context, node string) ([]RemainingPod, error) {
	return c.drain(ctx, node)
}

// DrainControlled is Drain for a node that will come back. It leaves the pods that no
// controller would create again.
func (c *Client) DrainControlled(ctx context.Context, node string) ([]RemainingPod, error) {
	return c.drain(ctx, node, func(pod corev1.Pod) drain.PodDeleteStatus {
		if metav1.GetControllerOf(&pod) == nil {
			return drain.MakePodDeleteStatusSkip()
		}
		return drain.MakePodDeleteStatusOkay()
	})
}

func (c *Client) drain(ctx context.Context, node string, filters ...drain.PodFilter) (remaining []RemainingPod, err error) {
	ctx, cancel := context.WithTimeout(withoutLogs(ctx), drainTimeout)
	defer cancel()
	config := rest.CopyConfig(c.config)
	config.ContentType = runtime.ContentTypeJSON
	clients, err := kubernetes.NewForConfigAndClient(config, c.rest.Client)
	if err != nil {
		return nil, err
	}
	helper := drain.Helper{Ctx: ctx, Client: clients, Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true, GracePeriodSeconds: -1}
	helper.AdditionalFilters = filters
	pods, failures := helper.GetPodsForDeletion(node)
	if len(failures) > 0 {
		return nil, wrap("cannot list the pods of "+node, failures[0])
	}
	for _, pod := range pods.Pods() {
		blocked, err := evict(&helper, pod)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, wrap("cannot evict the pods of "+node, err)
		}
		remaining = append(remaining, RemainingPod{pod.Namespace + "/" + pod.Name, blocked})
	}
	return remaining, nil
}

// evict says why the API keeps a pod, or gives "" if the pod is on its way.
func evict(helper *drain.Helper, pod corev1.Pod) (blocked string, err error) {
	// The time of deletion is the end of the pod's grace period.
	if deadline := pod.DeletionTimestamp; deadline != nil {
		if time.Since(deadline.Time) > time.Minute {
			return "it has not ended within its grace period", nil
		}
		return "", nil
	}
	err = helper.EvictPod(pod, policyv1.SchemeGroupVersion)
	if cause, found := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); found {
		return cause.Message, nil
	}
	// A webhook may refuse, and so does the API for a pod that has two budgets.
	refusal, refused := errors.AsType[*apierrors.StatusError](err)
	if refused && refusal.Status().Reason != metav1.StatusReasonNotFound {
		return refusal.Error(), nil
	}
	return "", err
}
