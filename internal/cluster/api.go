package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootd/bootd/internal/site/config"
)

const (
	requestTimeout = 10 * time.Second
	dialTimeout    = 2 * time.Second
	// At client-go's default of 5 requests a second, a rack that joins at once
	// would queue for a minute.
	maxQPS, maxBurst = 50, 100
)

// api is a cluster's API server, as one kubeconfig reaches it.
type api struct {
	client *dynamic.DynamicClient
	rest   *rest.RESTClient
	// domain is <name>.<base domain>, or empty if nothing tells it.
	domain string
	close  func()
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// connect makes no request. TLS checks the kubeconfig's name, wherever the
// connection goes.
func connect(kubeconfig []byte, settings *config.Cluster, fallback func() []netip.Addr) (*api, error) {
	unusable := errors.New("cluster/auth/kubeconfig is not a usable kubeconfig: copy it again from openshift-install's directory")
	cfg, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, unusable // the parser's own words may quote a key
	}
	server, _, err := rest.DefaultServerUrlFor(cfg)
	if err != nil {
		return nil, unusable
	}
	a := &api{}
	name := strings.ToLower(server.Hostname())
	if settings == nil {
		cfg.Dial = dialFallingBack(fallback)
		if domain, named := strings.CutPrefix(name, "api."); named {
			a.domain = domain
		}
	} else {
		cfg.Dial = (&net.Dialer{Timeout: dialTimeout}).DialContext
		a.domain = settings.Domain()
		if name == "api."+a.domain {
			cfg.Dial, cfg.Proxy = dialAt(settings.APIAddress), func(*http.Request) (*url.URL, error) { return nil, nil }
		}
	}
	cfg.WarningHandler, cfg.QPS, cfg.Burst, cfg.UserAgent = rest.NoWarnings{}, maxQPS, maxBurst, "bootd"
	cfg = dynamic.ConfigFor(cfg)
	httpClient, err := rest.HTTPClientFor(cfg)
	if err == nil {
		a.rest, err = rest.UnversionedRESTClientForConfigAndClient(cfg, httpClient)
	}
	if err != nil {
		return nil, fmt.Errorf("cluster/auth/kubeconfig: %w", err)
	}
	a.client, a.close = dynamic.New(a.rest), func() { utilnet.CloseIdleConnectionsFor(httpClient.Transport) }
	return a, nil
}

// dialAt keeps the port and replaces the host.
func dialAt(ip netip.Addr) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		_, port, _ := net.SplitHostPort(address)
		return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, net.JoinHostPort(ip.String(), port))
	}
}

// dialFallingBack is for a box that cannot resolve the cluster's names.
func dialFallingBack(fallback func() []netip.Addr) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
		if _, unresolved := errors.AsType[*net.DNSError](err); !unresolved {
			return conn, err
		}
		for _, ip := range fallback() {
			if conn, err := dialAt(ip)(ctx, network, address); err == nil {
				return conn, nil
			}
		}
		return nil, err
	}
}

// ping asks for /version.
func (a *api) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := a.rest.Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error(); err != nil {
		return fmt.Errorf("the API does not answer: %s", cause(err))
	}
	return nil
}

// cause leaves out URLs and local ports, so that one fault always reads the same.
func cause(err error) string {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return dns.Name + " does not resolve"
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}

// kind is a resource, and the part of its objects that bootd reads.
type kind[T any] struct{ group, resource string }

func (k kind[T]) in(a *api) dynamic.NamespaceableResourceInterface {
	return a.client.Resource(schema.GroupVersionResource{Group: k.group, Version: "v1", Resource: k.resource})
}

func (k kind[T]) decode(object *unstructured.Unstructured) (value T, err error) {
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &value)
	return value, err
}

func (k kind[T]) get(ctx context.Context, a *api, namespace, name string) (value T, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	object, err := k.in(a).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return value, err
	}
	return k.decode(object)
}

// list also gives the resource version from which a watch goes on.
func (k kind[T]) list(ctx context.Context, a *api, namespace string) (values []T, version string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := k.in(a).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, "", err
	}
	values = make([]T, len(list.Items))
	for i := range list.Items {
		if values[i], err = k.decode(&list.Items[i]); err != nil {
			return nil, "", err
		}
	}
	return values, list.GetResourceVersion(), nil
}

func unreadable(what string, err error) string { return "cannot read " + what + ": " + cause(err) }
