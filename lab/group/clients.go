package group

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/beevik/ntp"
	"github.com/miekg/dns"
)

// tryTime is short, so that a client notices at once that the address has moved.
const tryTime = 300 * time.Millisecond

func at(port uint16) string { return netip.AddrPortFrom(Address, port).String() }

// AskDNS makes one try to look up the API's name.
func (g *Group) AskDNS(ctx context.Context) error {
	conn, err := g.Hall.Host.Dial(ctx, "udp", at(53))
	if err != nil {
		return err
	}
	defer conn.Close()
	question := new(dns.Msg).SetQuestion("api.okd.example.com.", dns.TypeA)
	answer, _, err := (&dns.Client{Timeout: tryTime}).ExchangeWithConn(question, &dns.Conn{Conn: conn})
	if err != nil {
		return err
	}
	for _, record := range answer.Answer {
		if a, ok := record.(*dns.A); ok && a.A.Equal(Address.AsSlice()) {
			return nil
		}
	}
	return fmt.Errorf("the answer is %s", answer)
}

// AskTime makes one try to get the time.
func (g *Group) AskTime(ctx context.Context) error {
	dial := func(_, address string) (net.Conn, error) { return g.Hall.Host.Dial(ctx, "udp", address) }
	_, err := ntp.QueryWithOptions(at(123), ntp.QueryOptions{Timeout: tryTime, Dialer: dial})
	return err
}

// AskAPI makes one try to reach the cluster's API, on a new connection through the balancer.
func (g *Group) AskAPI(context.Context) error {
	dial := func(context.Context, string, string) (net.Conn, error) {
		return g.Hall.Host.DialFrom(netip.IPv4Unspecified(), netip.AddrPortFrom(Address, 6443))
	}
	// The stand-in's certificate is not for this address.
	transport := &http.Transport{DialContext: dial, DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	resp, err := (&http.Client{Transport: transport, Timeout: tryTime}).Get("https://" + at(6443) + "/readyz")
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// AskIngress makes one try to connect to the balancer on the second address that moves.
func (g *Group) AskIngress(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, tryTime)
	defer cancel()
	conn, err := g.Hall.Host.Dial(ctx, "tcp", netip.AddrPortFrom(Ingress, 443).String())
	if err != nil {
		return err
	}
	return conn.Close()
}
