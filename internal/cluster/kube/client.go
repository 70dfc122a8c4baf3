// Package kube is bootd's client of one cluster's Kubernetes API.
//
// It uses the types of k8s.io/api over client-go's REST client. Only kubectl's
// drain gets the generated clients.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/connrotation"
	"k8s.io/klog/v2"
)

const (
	requestTimeout = 10 * time.Second
	// At client-go's default of 5 requests a second, a rack that joins at once
	// would queue for a minute.
	maxQPS, maxBurst = 50, 100
)

// ErrKubeconfig stands in for the parser's error, which may quote a private key.
var ErrKubeconfig = errors.New("not a usable kubeconfig")

// DialFunc opens a connection, as net.Dialer.DialContext does.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Client is safe for concurrent use. Each request has a timeout, and each error
// reads the same for as long as its cause lasts.
type Client struct {
	// Host is the server's name in the kubeconfig, in lower case and without a port.
	Host string
	// URL is the server's, without any login or path.
	URL string

	config *rest.Config
	rest   *rest.RESTClient
	conns  *connrotation.Dialer
	closed atomic.Bool
}

// New makes no request. The server's certificate must be valid for Host,
// wherever dial connects. If Host is directHost, no proxy is used.
func New(kubeconfig []byte, dial DialFunc, directHost string) (*Client, error) {
	cfg, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, ErrKubeconfig
	}
	server, _, err := rest.DefaultServerUrlFor(cfg)
	if err != nil {
		return nil, ErrKubeconfig
	}
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(corev1.AddToScheme, certificatesv1.AddToScheme)
	if err := groups.AddToScheme(scheme); err != nil {
		return nil, err
	}

	c := &Client{Host: strings.ToLower(server.Hostname()), conns: connrotation.NewDialer(dial)}
	c.URL = server.Scheme + "://" + server.Host
	if c.Host == directHost {
		cfg.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	}
	cfg.Dial = c.dial
	cfg.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	cfg.QPS, cfg.Burst = maxQPS, maxBurst
	cfg.UserAgent = "bootd"
	cfg.WarningHandler = rest.NoWarnings{}
	c.config = cfg
	c.rest, err = rest.UnversionedRESTClientFor(cfg)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// dial may end after Close, since net/http lets a dial outlive its request.
func (c *Client) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := c.conns.DialContext(ctx, network, address)
	if c.closed.Load() {
		c.conns.CloseAll()
	}
	return conn, err
}

// Close ends every connection. Call it after the last request and informer.
func (c *Client) Close() {
	c.closed.Store(true)
	utilnet.CloseIdleConnectionsFor(c.rest.Client.Transport) // also cancels abandoned dials
	c.conns.CloseAll()
}

// withoutLogs keeps client-go from writing to stderr.
func withoutLogs(ctx context.Context) context.Context {
	return klog.NewContext(ctx, klog.Logger{})
}

func send(ctx context.Context, request *rest.Request) rest.Result {
	ctx, cancel := context.WithTimeout(withoutLogs(ctx), requestTimeout)
	defer cancel()
	return request.Do(ctx)
}

// get reads the object at path. what names it in an error.
func get[T any](ctx context.Context, c *Client, what, path string) (object T, err error) {
	result := send(ctx, c.rest.Get().AbsPath(path))
	err = result.Error()
	if err == nil {
		body, _ := result.Raw()
		err = json.Unmarshal(body, &object)
	}
	return object, wrap("cannot read "+what, err)
}

func list[T any](ctx context.Context, c *Client, what, path string) ([]T, error) {
	all, err := get[struct{ Items []T }](ctx, c, what, path)
	return all.Items, err
}

// requestError keeps the API's error, for apierrors.IsNotFound and its like.
type requestError struct {
	summary string
	err     error
}

func (e requestError) Error() string { return e.summary + ": " + Cause(e.err) }
func (e requestError) Unwrap() error { return e.err }

// wrap returns nil if err is nil.
func wrap(summary string, err error) error {
	if err == nil {
		return nil
	}
	return requestError{summary, err}
}

// Cause returns the innermost error's text. That leaves out URLs and local
// ports, so that one fault always reads the same.
func Cause(err error) string {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return dns.Name + " does not resolve"
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}
