package okd

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bootd/bootd/lab/kube"
)

// listAs gives all the objects of a built-in kind.
func listAs[T any](ctx context.Context, api *core, resource schema.GroupVersionResource) ([]T, error) {
	items, err := api.list(ctx, resource)
	if err != nil {
		return nil, err
	}
	typed := make([]T, len(items))
	for i, item := range items {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &typed[i]); err != nil {
			return nil, err
		}
	}
	return typed, nil
}

// MarkWorker gives the node of a real kubelet the machine config daemon's
// annotations, and its role. Only OKD's own build of the kubelet may set a role.
func (c *Cluster) MarkWorker(ctx context.Context, name string) error {
	return kube.Apply(ctx, c.api().admin, fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %q, labels: {%s: ""},
  annotations: {%[3]sstate: Done, %[3]scurrentConfig: rendered-worker, %[3]sdesiredConfig: rendered-worker}}}`,
		name, roleLabel+workerPool, "machineconfiguration.openshift.io/"))
}

// DescribeCSRs gives a sorted line for each request that names a node. A line
// has all that an approver judges, and the reason of each condition.
func (c *Cluster) DescribeCSRs(ctx context.Context, node string) ([]string, error) {
	all, err := listAs[certificatesv1.CertificateSigningRequest](ctx, c.api(), csrs)
	if err != nil {
		return nil, err
	}
	var lines []string
	for _, csr := range all {
		block, _ := pem.Decode(csr.Spec.Request) // The API server has checked it.
		request, err := x509.ParseCertificateRequest(block.Bytes)
		if err != nil {
			return nil, err
		}
		if request.Subject.CommonName != "system:node:"+node {
			continue
		}
		line := fmt.Sprintf("%s from %s in %v for %s %v %v %v %q", csr.Spec.SignerName, csr.Spec.Username, csr.Spec.Groups,
			request.Subject, request.PublicKeyAlgorithm, request.DNSNames, request.IPAddresses, csr.Spec.Usages)
		for _, condition := range csr.Status.Conditions {
			line += fmt.Sprintf(" %s by %s", condition.Type, condition.Reason)
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines, nil
}

// RunsContainer reports whether containerd runs a container that is ready on a node.
func (c *Cluster) RunsContainer(ctx context.Context, node string) (bool, error) {
	pods, err := listAs[corev1.Pod](ctx, c.api(), corev1.SchemeGroupVersion.WithResource("pods"))
	for _, pod := range pods {
		for _, container := range pod.Status.ContainerStatuses {
			if pod.Spec.NodeName == node && container.Ready && strings.HasPrefix(container.ContainerID, "containerd://") {
				return true, nil
			}
		}
	}
	return false, err
}

// DialKubelet fails unless the kubelet at an address shows a certificate for it from the cluster's signer.
func (r *Rack) DialKubelet(ctx context.Context, address string) error {
	conn, err := dialFrom(ctx, r.box, "tcp", net.JoinHostPort(address, "10250"))
	if err != nil {
		return err
	}
	defer conn.Close()
	roots := x509.NewCertPool()
	roots.AddCert(r.api().signer.Leaf)
	return tls.Client(conn, &tls.Config{RootCAs: roots, ServerName: address}).HandshakeContext(ctx)
}
