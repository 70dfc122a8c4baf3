package admin

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"
)

const (
	// retryInterval is how often an admin address that could not be had is tried again.
	retryInterval = time.Second
	// maxConnections leaves the descriptors to the machines.
	maxConnections = 256
)

// Doors are the ways in to the API.
type Doors struct {
	// Socket is nil if it could not be opened.
	Socket net.Listener
	// Access is nil when the admin address is off.
	Access *Access
	// TCP is the admin address. If it is nil, Serve opens that as soon as it can.
	TCP net.Listener
}

// doorState is the admin address's URL and token, or why it is not open.
type doorState struct {
	url, token string
	err        error
}

// Serve answers until ctx ends, and then closes the doors. It calls ready once
// the admin address is open, or has been found busy.
func (a *API) Serve(ctx context.Context, doors Doors, ready func()) error {
	a.hub = newHub(a.Core, a.Cluster)
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { a.hub.run(ctx); return nil })
	if doors.Socket != nil {
		g.Go(func() error { return a.serve(ctx, doors.Socket, a.socketRoutes()) })
	}
	if doors.Access == nil {
		ready()
	} else {
		g.Go(func() error { doors.Access.saveTokenLater(ctx); return nil })
		g.Go(func() error { return a.serveTCP(ctx, doors, sync.OnceFunc(ready)) })
	}
	return g.Wait()
}

// serveTCP waits for a busy port, since a cluster's DHCP and DNS must not stop
// for want of a dashboard.
func (a *API) serveTCP(ctx context.Context, doors Doors, ready func()) error {
	l := doors.TCP
	for l == nil {
		var err error
		if l, err = listenTCP(a.config().Admin); err == nil {
			break
		}
		if a.door.Swap(&doorState{err: err}) == nil {
			a.Log.Error().Msg(err.Error())
		}
		ready()
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
			return nil
		}
	}
	address := l.Addr().(*net.TCPAddr).AddrPort()
	if address.Addr().IsUnspecified() {
		address = netip.AddrPortFrom(a.config().Address, address.Port())
	}
	l = netutil.LimitListener(l, maxConnections)
	url := "http://" + address.String()
	if doors.Access.tls != nil {
		l, url = tls.NewListener(l, doors.Access.tls), "https://"+address.String()
	}
	a.door.Store(&doorState{url: url, token: doors.Access.token})
	a.Log.Info().Str("url", url).Msg("the dashboard is up; `bootd dashboard` prints a link that signs in")
	ready()
	return a.serve(ctx, l, doors.Access.guard(a.tcpRoutes()))
}

func listenTCP(address netip.AddrPort) (net.Listener, error) {
	network := "tcp"
	if address.Addr().Is4() {
		network = "tcp4" // or 0.0.0.0 would take in IPv6
	}
	l, err := net.Listen(network, address.String())
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("there is no dashboard, as %s is in use: stop the program that has it (`ss -tlpn` names it) and bootd takes over, or set `admin.listen`", address)
	case err != nil:
		return nil, fmt.Errorf("there is no dashboard (%w): set `admin.listen` to an address of this box, with a port that bootd may open", err)
	}
	return l, nil
}

func (a *API) serve(ctx context.Context, l net.Listener, routes http.Handler) error {
	server := &http.Server{
		Handler: a.audited(routes), ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
		ErrorLog:    log.New(a.Log, "", 0),
	}
	stop := context.AfterFunc(ctx, func() { _ = server.Close() })
	defer stop()
	if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
