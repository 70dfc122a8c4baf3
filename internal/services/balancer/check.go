package balancer

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Check is a way to tell whether a backend is healthy.
type Check int

const (
	// TCP connects every second.
	TCP Check = iota
	// Readyz wants status 200 from /readyz over HTTPS, every two seconds.
	Readyz
)

const rise, fall = 2, 3

// timeout gives /readyz as long as OKD's own balancer does (haproxy-haproxy.yaml of
// openshift/machine-config-operator), so that busy API servers do not all drop out.
// Three checks that time out then take the 30 s that OKD allows.
func (c Check) timeout() time.Duration {
	if c == Readyz {
		return 10 * time.Second
	}
	return 5 * time.Second
}

// maxResponse bounds what is read of an answer to /readyz.
const maxResponse = 64 << 10

func (c Check) run(ctx context.Context, address netip.AddrPort) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout())
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return err
	}
	defer conn.Close()
	if c == TCP {
		return nil
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	// The check sends no secret and learns only a status, so it needs none of
	// the cluster's certificate authorities, which change during an install.
	secure := tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
	defer secure.Close()
	if _, err := fmt.Fprintf(secure, "GET /readyz HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n\r\n", address); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(secure, maxResponse)), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("/readyz answers %d", response.StatusCode)
	}
	return nil
}

// health turns the results of checks into a verdict.
type health struct {
	up bool
	// wasUp is true once it has been up.
	wasUp bool
	// contrary counts the results in a row that disagree with up.
	contrary int
}

func (h *health) record(good, starting bool) (changed bool) {
	if good == h.up {
		h.contrary = 0
		return false
	}
	h.contrary++
	if h.up && h.contrary < fall || !h.up && h.contrary < rise && (h.wasUp || !starting) {
		return false
	}
	*h = health{up: good, wasUp: true}
	return true
}

// watch checks a member for all its life.
func (p *Pool) watch(m *member, startupEnds time.Time) {
	interval := p.limits.tcpInterval
	if p.Check == Readyz {
		interval = p.limits.readyzInterval
	}
	log := p.Log.With().Str("pool", p.Name).Stringer("backend", m.Address).Logger()
	var h health
	wait.NonSlidingUntilWithContext(m.life, func(ctx context.Context) {
		starting := time.Now().Before(startupEnds)
		err := p.Check.run(ctx, m.Address)
		if ctx.Err() == nil && h.record(err == nil, starting) {
			p.mu.Lock()
			m.Up = h.up
			p.mu.Unlock()
			if h.up {
				log.Info().Msg("backend is up")
			} else {
				log.Warn().Err(err).Msg("backend is down")
			}
		}
	}, interval)
}
