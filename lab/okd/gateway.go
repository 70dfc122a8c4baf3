package okd

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootd/bootd/internal/services/sntp"
	"github.com/bootd/bootd/lab"
)

// registryName stands for the names outside the site.
const registryName = "registry.invalid"

// A Gateway is the rack's router, which serves DNS and time and knows nothing of
// bootd. It is also where the cluster's users are.
type Gateway struct {
	rack *Rack
	host *lab.Host
	// records has an address for each name, which may start with "*.".
	records sync.Map
}

// AddGateway starts one at the address in [Settings].
func (r *Rack) AddGateway() (*Gateway, error) {
	address := netip.MustParsePrefix("198.18.0.254/24")
	host, err := r.Lab.Host(r.Network, address)
	if err != nil {
		return nil, err
	}
	names, namesErr := host.ListenUDP(netip.AddrPortFrom(address.Addr(), 53))
	clock, err := host.ListenUDP(netip.AddrPortFrom(address.Addr(), 123))
	if err := errors.Join(namesErr, err); err != nil {
		return nil, err
	}
	g := &Gateway{rack: r, host: host}
	g.AddRecord(registryName, address.Addr())
	context.AfterFunc(r.ctx, func() { names.Close(); clock.Close() })
	// Both end with their sockets.
	r.running.Go(func() { _ = dns.ActivateAndServe(nil, names, dns.HandlerFunc(g.answer)) })
	r.running.Go(func() { _ = sntp.Serve(r.ctx, clock, time.Now) })
	return g, nil
}

// AddRecord gives a name an address.
func (g *Gateway) AddRecord(name string, address netip.Addr) { g.records.Store(name, address) }

func (g *Gateway) lookup(name string) (netip.Addr, bool) {
	_, parent, _ := strings.Cut(name, ".")
	for _, key := range []string{name, "*." + parent} {
		if address, known := g.records.Load(key); known {
			return address.(netip.Addr), true
		}
	}
	return netip.Addr{}, false
}

func (g *Gateway) answer(w dns.ResponseWriter, request *dns.Msg) {
	reply, name := new(dns.Msg).SetRcode(request, dns.RcodeNameError), request.Question[0].Name
	if address, known := g.lookup(strings.TrimSuffix(name, ".")); known {
		reply.Rcode = dns.RcodeSuccess
		reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: address.AsSlice()}}
	}
	_ = w.WriteMsg(reply) // The client asks again.
}

func (g *Gateway) dial(ctx context.Context, network, address string) (net.Conn, error) {
	name, port, _ := net.SplitHostPort(address)
	ip, known := g.lookup(name)
	if !known {
		return nil, fmt.Errorf("%s has no address", name)
	}
	return dialFrom(ctx, g.host, network, net.JoinHostPort(ip.String(), port))
}

// Visit does as a user of the cluster would, by the gateway's records alone: it
// reads the routers' CA from the API, and with that gives the console's page.
func (g *Gateway) Visit(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(g.rack.Bootd.Dir, "cluster/auth/kubeconfig"))
	if err != nil {
		return "", err
	}
	client, err := newClient(config, g.dial)
	if err != nil {
		return "", err
	}
	bundle, err := client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}).
		Namespace("openshift-config-managed").Get(ctx, "default-ingress-cert", metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM([]byte(text(bundle, "data", "ca-bundle.crt")))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+consoleHost+g.rack.api().domain, nil)
	if err != nil {
		return "", err
	}
	response, err := (&http.Transport{DialContext: g.dial, TLSClientConfig: trust, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	return string(page), err
}
