package kube

import (
	"context"
	"encoding/json"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
)

const (
	nodesPath = "/api/v1/nodes"
	csrsPath  = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
)

// CSR is a certificate signing request.
type CSR = certificatesv1.CertificateSigningRequest

// NodeSource feeds an informer of nodes.
func (c *Client) NodeSource() Source[*corev1.Node] { return Source[*corev1.Node]{c, nodesPath} }

// CSRSource feeds an informer of CSRs.
func (c *Client) CSRSource() Source[*CSR] { return Source[*CSR]{c, csrsPath} }

// Nodes lists the nodes.
func (c *Client) Nodes(ctx context.Context) ([]*corev1.Node, error) {
	return list[*corev1.Node](ctx, c, "the nodes", nodesPath)
}

// Pods lists the pods of a namespace.
func (c *Client) Pods(ctx context.Context, namespace string) ([]*corev1.Pod, error) {
	return list[*corev1.Pod](ctx, c, "the pods of "+namespace, "/api/v1/namespaces/"+namespace+"/pods")
}

// ConfigMap reads one ConfigMap.
func (c *Client) ConfigMap(ctx context.Context, namespace, name string) (corev1.ConfigMap, error) {
	return get[corev1.ConfigMap](ctx, c, "the ConfigMap "+namespace+"/"+name, "/api/v1/namespaces/"+namespace+"/configmaps/"+name)
}

// ApproveCSR approves exactly this version of a request; see IsStale.
func (c *Client) ApproveCSR(ctx context.Context, csr *CSR, reason, message string) error {
	csr = csr.DeepCopy()
	csr.Status.Conditions = append(csr.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: reason, Message: message,
	})
	result := send(ctx, c.rest.Put().AbsPath(csrsPath, csr.Name, "approval").Body(csr))
	return wrap("approving it failed", result.Error())
}

// PatchNode adds labels to exactly this version of a node, and replaces its
// taints; see IsStale. An update would drop the fields that bootd's types lack.
func (c *Client) PatchNode(ctx context.Context, node *corev1.Node, labels map[string]string, taints []corev1.Taint) error {
	metadata := map[string]any{"resourceVersion": node.ResourceVersion}
	if len(labels) > 0 { // null would remove every label
		metadata["labels"] = labels
	}
	patch, err := json.Marshal(map[string]any{"metadata": metadata, "spec": map[string]any{"taints": taints}})
	if err != nil {
		return err
	}
	result := send(ctx, c.rest.Patch(types.MergePatchType).AbsPath(nodesPath, node.Name).Body(patch))
	return wrap("cannot give "+node.Name+" its labels and taints", result.Error())
}

// IsStale reports whether a write was refused because the object has changed or
// gone since it was read. An informer is about to deliver that change.
func IsStale(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }
