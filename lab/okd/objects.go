package okd

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

const requestTimeout = 20 * time.Second

var (
	nodes           = schema.GroupVersionResource{Version: "v1", Resource: "nodes"}
	pods            = schema.GroupVersionResource{Version: "v1", Resource: "pods"}
	secrets         = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	etcds           = schema.GroupVersionResource{Group: "operator.openshift.io", Version: "v1", Resource: "etcds"}
	serviceAccounts = schema.GroupVersionResource{Version: "v1", Resource: "serviceaccounts"}
	csrs            = schema.GroupVersionResource{Group: "certificates.k8s.io", Version: "v1", Resource: "certificatesigningrequests"}
)

func noProxy(*http.Request) (*url.URL, error) { return nil, nil }

func object(format string, args ...any) (*unstructured.Unstructured, error) {
	var o unstructured.Unstructured
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), &o); err != nil {
		return nil, fault{err}
	}
	return &o, nil
}

// text gives "" for a field that is missing.
func text(o *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, path...)
	return value
}

// is reports whether an object has a condition, with the status True.
func is(o *unstructured.Unstructured, kind string) bool {
	conditions, _, _ := unstructured.NestedSlice(o.Object, "status", "conditions")
	for _, condition := range conditions {
		if fields, _ := condition.(map[string]any); fields["type"] == kind && fields["status"] == "True" {
			return true
		}
	}
	return false
}

func (c *core) list(ctx context.Context, resource schema.GroupVersionResource) ([]unstructured.Unstructured, error) {
	list, err := c.admin.Resource(resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// A Node is a node as the API server has it.
type Node struct {
	Ready, Cordoned bool
	Labels          map[string]string
	// Taints are each key=value:Effect.
	Taints []string

	address netip.Addr
	chassis string
}

func (n Node) pool() string {
	if _, master := n.Labels[roleLabel+masterPool]; master {
		return masterPool
	}
	return workerPool
}

// Nodes gives the nodes by name, once the API has started.
func (c *Cluster) Nodes(ctx context.Context) (map[string]Node, error) {
	items, err := c.api().list(ctx, nodes)
	found := map[string]Node{}
	for _, item := range items {
		node := Node{Ready: is(&item, "Ready"), Labels: item.GetLabels(), chassis: item.GetAnnotations()[chassisAnnotation]}
		node.Cordoned, _, _ = unstructured.NestedBool(item.Object, "spec", "unschedulable")
		addresses, _, _ := unstructured.NestedSlice(item.Object, "status", "addresses")
		for _, address := range addresses {
			if fields, _ := address.(map[string]any); fields["type"] == "InternalIP" {
				node.address, _ = netip.ParseAddr(fmt.Sprint(fields["address"])) // The kubelet wrote it.
			}
		}
		taints, _, _ := unstructured.NestedSlice(item.Object, "spec", "taints")
		for _, taint := range taints {
			fields, _ := taint.(map[string]any)
			value, _ := fields["value"].(string)
			node.Taints = append(node.Taints, fmt.Sprintf("%s=%s:%s", fields["key"], value, fields["effect"]))
		}
		found[item.GetName()] = node
	}
	return found, err
}
