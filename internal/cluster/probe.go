package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	probeTimeout = 10 * time.Second
	dialTimeout  = 2 * time.Second
)

var (
	configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	etcds      = schema.GroupVersionResource{Group: "operator.openshift.io", Version: "v1", Resource: "etcds"}
)

// api is a cluster's API server, as one kubeconfig reaches it.
type api struct {
	client *dynamic.DynamicClient
	rest   *rest.RESTClient
	close  func()
}

// connect tries the kubeconfig's own name first. bootd's box often cannot
// resolve it, and then the fallback addresses are tried. TLS checks the name
// either way.
func connect(kubeconfig []byte, fallback func() []netip.Addr) (*api, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		// The parser's own words may quote a key.
		return nil, errors.New("cluster/auth/kubeconfig is not a usable kubeconfig: copy it again from openshift-install's directory")
	}
	config.WarningHandler = rest.NoWarnings{}
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		dialer := net.Dialer{Timeout: dialTimeout}
		conn, err := dialer.DialContext(ctx, network, address)
		if _, unresolved := errors.AsType[*net.DNSError](err); !unresolved {
			return conn, err
		}
		_, port, _ := net.SplitHostPort(address)
		for _, ip := range fallback() {
			if conn, err := dialer.DialContext(ctx, network, net.JoinHostPort(ip.String(), port)); err == nil {
				return conn, nil
			}
		}
		return nil, err
	}
	config = dynamic.ConfigFor(config)
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("cluster/auth/kubeconfig: %w", err)
	}
	restClient, err := rest.UnversionedRESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, fmt.Errorf("cluster/auth/kubeconfig: %w", err)
	}
	return &api{client: dynamic.New(restClient), rest: restClient, close: func() { utilnet.CloseIdleConnectionsFor(httpClient.Transport) }}, nil
}

// finding is the first of openshift-install's conditions that does not hold.
type finding struct {
	step   Step
	detail string
}

// probe checks the conditions of `openshift-install wait-for
// bootstrap-complete`, in its order.
func (a *api) probe(ctx context.Context) finding {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if err := a.rest.Get().AbsPath("/version").Do(ctx).Error(); err != nil {
		return finding{StepAPI, "the API does not answer: " + err.Error()}
	}

	configMap, err := a.client.Resource(configMaps).Namespace("kube-system").Get(ctx, "bootstrap", metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return finding{StepControlPlane, "cannot read the ConfigMap kube-system/bootstrap: " + err.Error()}
	}
	if err != nil || field(configMap.Object, "data", "status") != "complete" {
		return finding{StepControlPlane, "the API answers, and bootstrap has not yet handed over to the control plane"}
	}

	// An API without the etcd operator has no bootstrap member to wait for.
	etcd, err := a.client.Resource(etcds).Get(ctx, "cluster", metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return finding{StepEtcd, "cannot read the etcd operator's status: " + err.Error()}
	}
	if err == nil && !holds(etcd, "EtcdBootstrapMemberRemoved") {
		return finding{StepEtcd, "etcd still has the bootstrap host as a member"}
	}
	return finding{step: StepComplete}
}

func field(object map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(object, path...)
	return value
}

func holds(object *unstructured.Unstructured, conditionType string) bool {
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	for _, entry := range conditions {
		if condition, ok := entry.(map[string]any); ok && field(condition, "type") == conditionType {
			return field(condition, "status") == string(metav1.ConditionTrue)
		}
	}
	return false
}
