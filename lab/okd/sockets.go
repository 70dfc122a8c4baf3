package okd

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/bootd/bootd/lab"
)

func dialFrom(ctx context.Context, host *lab.Host, network, address string) (conn net.Conn, err error) {
	err = host.Within(func() error {
		conn, err = (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// query asks the first DNS server of the lease, and no other source.
func (b *boot) query(ctx context.Context, name string, kind uint16) ([]dns.RR, error) {
	if len(b.lease.dns) == 0 {
		return nil, faultf("the lease has no DNS server to ask for %s", name)
	}
	conn, err := dialFrom(ctx, b.host, "udp", net.JoinHostPort(b.lease.dns[0].String(), "53"))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	answer, _, err := new(dns.Client).ExchangeWithConnContext(ctx, new(dns.Msg).SetQuestion(dns.Fqdn(name), kind), &dns.Conn{Conn: conn})
	if err != nil {
		return nil, fmt.Errorf("look up %s: the DNS server does not answer", name)
	}
	return answer.Answer, nil
}

func (b *boot) resolve(ctx context.Context, name string) (string, error) {
	if _, err := netip.ParseAddr(name); err == nil {
		return name, nil
	}
	if address := b.onPrem.lookup(name); address.IsValid() {
		return address.String(), nil
	}
	records, err := b.query(ctx, name, dns.TypeA)
	for _, record := range records {
		if a, ok := record.(*dns.A); ok {
			return a.A.String(), nil
		}
	}
	if err == nil {
		err = fmt.Errorf("%s has no address", name)
	}
	return "", err
}

func (b *boot) dial(ctx context.Context, network, address string) (net.Conn, error) {
	name, port, err := net.SplitHostPort(address)
	if err == nil {
		name, err = b.resolve(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	return dialFrom(ctx, b.host, network, net.JoinHostPort(name, port))
}

// A statusError is an HTTP answer other than 2xx.
type statusError struct {
	code int
	body string
}

func (s statusError) Error() string { return fmt.Sprintf("HTTP status %d: %s", s.code, s.body) }

// request follows no redirect and keeps no connection.
func (b *boot) request(method, url string, trust *tls.Config, body []byte, answer io.Writer) error {
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return fault{err}
	}
	resp, err := (&http.Transport{DialContext: b.dial, TLSClientConfig: trust, DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		text, _ := io.ReadAll(resp.Body)
		return statusError{resp.StatusCode, string(bytes.TrimSpace(text))}
	}
	_, err = io.Copy(answer, resp.Body)
	return err
}

func (b *boot) download(url string, to io.Writer) error {
	return b.request(http.MethodGet, url, nil, nil, to)
}

// post sends JSON, and gives the answer's body.
func post[T any](b *boot, url string, message T) ([]byte, error) {
	body, err := json.Marshal(message)
	if err != nil {
		return nil, fault{err}
	}
	var answer bytes.Buffer
	err = b.request(http.MethodPost, url, nil, body, &answer)
	return answer.Bytes(), err
}

func (b *boot) listen(ctx context.Context, port uint16) (listener net.Listener, err error) {
	err = b.host.Within(func() error {
		listener, err = net.Listen("tcp4", fmt.Sprint(":", port))
		return err
	})
	if err != nil {
		return nil, fault{err}
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	return listener, nil
}

// serve answers on a port until ctx ends, with TLS if it has a certificate.
func (b *boot) serve(ctx context.Context, port uint16, cert *tls.Certificate, handler http.HandlerFunc) error {
	listener, err := b.listen(ctx, port)
	if err != nil {
		return err
	}
	if cert != nil {
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{*cert}})
	}
	// A balancer's health checks hang up in mid-handshake.
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
	b.running.Go(func() {
		_ = server.Serve(listener)
		server.Close()
	})
	return nil
}

// serveAPI passes port 6443 on to the cluster's one API server until ctx ends.
func (b *boot) serveAPI(ctx context.Context, api *core) error {
	listener, err := b.listen(ctx, 6443)
	if err != nil {
		return err
	}
	b.running.Go(func() {
		relay(ctx, listener, func(ctx context.Context) (net.Conn, error) { return api.dial(ctx, "tcp", "") })
	})
	return nil
}

// relay passes connections on until ctx ends and the listener is closed.
func relay(ctx context.Context, listener net.Listener, dial func(context.Context) (net.Conn, error)) {
	var forwarding sync.WaitGroup
	defer forwarding.Wait()
	for {
		client, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			forwarding.Go(func() { forward(ctx, client, dial) })
		}
	}
}

func forward(ctx context.Context, client net.Conn, dial func(context.Context) (net.Conn, error)) {
	defer client.Close()
	server, err := dial(ctx)
	if err != nil {
		return
	}
	hangUp := func() { client.Close(); server.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	var copying sync.WaitGroup
	copying.Go(func() { _, _ = io.Copy(server, client); hangUp() })
	copying.Go(func() { _, _ = io.Copy(client, server); hangUp() })
	copying.Wait()
}
