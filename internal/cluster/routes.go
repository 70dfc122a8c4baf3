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
)

const (
	canaryNamespace = "openshift-ingress-canary"
	canaryAnswer    = "Healthcheck requested"
	maxPageBytes    = 64 << 10
)

// identity is a certificate that a server may show: one for a name, from a CA.
type identity struct {
	name  string
	roots *x509.CertPool
}

func (e *examination) checkCanary(ctx context.Context) result {
	host, trusted, err := e.routeOf(ctx, canaryNamespace, "canary")
	if err != nil {
		return failing(err.Error())
	}
	// The route is passthrough, and in some releases the pod behind it has only
	// its service's certificate.
	if roots, err := e.authority(ctx, canaryNamespace, "openshift-service-ca.crt", "service-ca.crt"); err == nil {
		trusted = append(trusted, identity{"ingress-canary." + canaryNamespace + ".svc", roots})
	}
	page, err := fetch(ctx, e.ingressDialer(), host, trusted)
	if err == nil && !strings.Contains(page, canaryAnswer) {
		err = errors.New("the answer is not the canary's")
	}
	return fetched(host, err)
}

func (e *examination) checkConsole(ctx context.Context) result {
	if version, err := clusterVersions.get(ctx, e.api, "", "version"); err == nil && version.withoutConsole() {
		return result{summary: "the cluster was installed without it", absent: true}
	}
	host, trusted, err := e.routeOf(ctx, "openshift-console", "console")
	if err != nil {
		return failing(err.Error())
	}
	e.consoleURL = "https://" + host
	_, err = fetch(ctx, e.ingressDialer(), host, trusted)
	return fetched(host, err)
}

func fetched(host string, err error) result {
	if err != nil {
		return failing("https://" + host + ": " + cause(err))
	}
	return result{summary: "https://" + host + " answers"}
}

func (e *examination) routeOf(ctx context.Context, namespace, name string) (host string, trusted []identity, err error) {
	r, err := routes.get(ctx, e.api, namespace, name)
	if err != nil {
		return "", nil, errors.New(unreadable("the route "+namespace+"/"+name, err))
	}
	if host = r.admittedHost(); host == "" {
		return "", nil, fmt.Errorf("no router has admitted the route %s/%s", namespace, name)
	}
	roots, err := e.authority(ctx, "openshift-config-managed", "default-ingress-cert", "ca-bundle.crt")
	return host, []identity{{host, roots}}, err
}

func (e *examination) authority(ctx context.Context, namespace, name, key string) (*x509.CertPool, error) {
	bundle, err := configMaps.get(ctx, e.api, namespace, name)
	if err != nil {
		return nil, errors.New(unreadable("the ConfigMap "+namespace+"/"+name, err))
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(bundle.Data[key])) {
		return nil, fmt.Errorf("the ConfigMap %s/%s has no certificate in %s", namespace, name, key)
	}
	return roots, nil
}

// ingressDialer is nil when the routes' names are to be resolved.
func (e *examination) ingressDialer() dialFunc {
	if c := e.Config.Cluster; c != nil {
		return dialAt(c.IngressAddress)
	}
	return nil
}

// fetch gets a host's front page. A redirect is an answer, and is not followed.
func fetch(ctx context.Context, dial dialFunc, host string, trusted []identity) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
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

// verify gives the first identity's objection, unless one of them fits.
func verify(chain []*x509.Certificate, trusted []identity) error {
	intermediates := x509.NewCertPool()
	for _, cert := range chain[1:] {
		intermediates.AddCert(cert)
	}
	objections := make([]error, len(trusted))
	for i, id := range trusted {
		if _, objections[i] = chain[0].Verify(x509.VerifyOptions{DNSName: id.name, Roots: id.roots, Intermediates: intermediates}); objections[i] == nil {
			return nil
		}
	}
	return objections[0]
}
