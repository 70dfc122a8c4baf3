package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/bootd/bootd/internal/cluster/kube"
)

const (
	canaryNamespace  = "openshift-ingress-canary"
	consoleNamespace = "openshift-console"
	canaryAnswer     = "Healthcheck requested"
	maxPageBytes     = 64 << 10
	fetchTimeout     = 10 * time.Second
)

// identity is a certificate that a server may show: one for a name, from a CA.
type identity struct {
	name  string
	roots *x509.CertPool
}

func (k *checker) checkCanary(ctx context.Context) result {
	host, trusted, err := k.routeOf(ctx, canaryNamespace, "canary")
	if err != nil {
		return failing(err.Error())
	}
	// The route is passthrough, and in some releases the pod behind it has only
	// its service's certificate.
	roots, err := k.caPool(ctx, canaryNamespace, "openshift-service-ca.crt", "service-ca.crt")
	if err == nil {
		trusted = append(trusted, identity{"ingress-canary." + canaryNamespace + ".svc", roots})
	}
	page, err := fetch(ctx, k.dialIngress, host, trusted)
	if err == nil && !strings.Contains(page, canaryAnswer) {
		err = errors.New("the answer is not the canary's")
	}
	return fetchResult(host, err)
}

func (k *checker) checkConsole(ctx context.Context) result {
	version, err := k.client.ClusterVersion(ctx)
	if err == nil && version.ConsoleDisabled() {
		return result{summary: "the cluster was installed without it", absent: true}
	}
	host, trusted, err := k.routeOf(ctx, consoleNamespace, "console")
	if host != "" {
		k.consoleURL = "https://" + host
	}
	if err != nil {
		return failing(err.Error())
	}
	_, err = fetch(ctx, k.dialIngress, host, trusted)
	return fetchResult(host, err)
}

func fetchResult(host string, err error) result {
	if err != nil {
		return failing("https://" + host + ": " + kube.Cause(err))
	}
	return result{summary: "https://" + host + " answers"}
}

// routeOf returns an admitted route's host, and the certificate that the routers show for it.
func (k *checker) routeOf(ctx context.Context, namespace, name string) (host string, trusted []identity, err error) {
	host, err = k.client.RouteHost(ctx, namespace, name)
	if err != nil {
		return "", nil, err
	}
	if host == "" {
		return "", nil, fmt.Errorf("no router has admitted the route %s/%s", namespace, name)
	}
	roots, err := k.caPool(ctx, "openshift-config-managed", "default-ingress-cert", "ca-bundle.crt")
	return host, []identity{{host, roots}}, err
}

func (k *checker) caPool(ctx context.Context, namespace, name, key string) (*x509.CertPool, error) {
	bundle, err := k.client.ConfigMap(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(bundle.Data[key])) {
		return nil, fmt.Errorf("the ConfigMap %s/%s has no certificate in %s", namespace, name, key)
	}
	return roots, nil
}

// fetch gets a host's front page. A redirect is an answer, and is not followed.
func fetch(ctx context.Context, dial kube.DialFunc, host string, trusted []identity) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, (&url.URL{Scheme: "https", Host: host, Path: "/"}).String(), nil)
	if err != nil {
		return "", err
	}
	transport := http.Transport{DialContext: dial, DisableKeepAlives: true, TLSClientConfig: &tls.Config{
		InsecureSkipVerify: true, // the built-in check knows of one name only
		VerifyConnection:   func(state tls.ConnectionState) error { return verify(state.PeerCertificates, trusted) },
	}}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusBadRequest {
		return "", fmt.Errorf("the answer has status %d", resp.StatusCode)
	}
	page, err := io.ReadAll(io.LimitReader(resp.Body, maxPageBytes))
	return string(page), err
}

// verify returns nil if the chain is valid for any identity, else the first one's error.
func verify(chain []*x509.Certificate, trusted []identity) error {
	intermediates := x509.NewCertPool()
	for _, cert := range chain[1:] {
		intermediates.AddCert(cert)
	}
	errs := make([]error, len(trusted))
	for i, id := range trusted {
		_, errs[i] = chain[0].Verify(x509.VerifyOptions{DNSName: id.name, Roots: id.roots, Intermediates: intermediates})
		if errs[i] == nil {
			return nil
		}
	}
	return errs[0]
}
