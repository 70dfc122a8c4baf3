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
	"syscall"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
)

// maxConnections leaves the descriptors to the machines.
const maxConnections = 256

// addressState is the admin address's URL and who may use it, or why it is not open.
type addressState struct {
	url    string
	access Access
	err    error
}

// Start works out events in group until ctx ends. Call it before any other method.
func (a *API) Start(ctx context.Context, group *errgroup.Group) {
	a.hub = newHub(a.Core, a.problems)
	group.Go(func() error { wait.Until(a.hub.look, lookInterval, ctx.Done()); return nil })
}

// ServeSocket answers on a socket from [Listen] until ctx ends.
func (a *API) ServeSocket(ctx context.Context, l net.Listener) error {
	return a.serve(ctx, l, a.socketRoutes())
}

// ListenTCP opens the admin address.
func (a *API) ListenTCP(access Access) (net.Listener, error) {
	cfg := a.config()
	l, err := listenTCP(cfg.Admin)
	if err != nil {
		a.address.Store(&addressState{err: err})
		return nil, err
	}
	if err := access.selfSign(a.Dir, cfg, a.Log); err != nil {
		a.address.Store(&addressState{err: err})
		return nil, errors.Join(err, l.Close())
	}
	address := l.Addr().(*net.TCPAddr).AddrPort()
	if address.Addr().IsUnspecified() {
		address = netip.AddrPortFrom(cfg.Address, address.Port())
	}
	l = netutil.LimitListener(l, maxConnections)
	url := "http://" + address.String()
	if access.tls != nil {
		l, url = tls.NewListener(l, access.tls), "https://"+address.String()
	}
	a.address.Store(&addressState{url: url, access: access})
	a.Log.Info().Str("url", url).Msg("the dashboard is up; `bootd dashboard` prints a link that signs in")
	return l, nil
}

// ServeTCP answers on a listener from [API.ListenTCP] until ctx ends.
func (a *API) ServeTCP(ctx context.Context, l net.Listener) error {
	defer a.address.Store(nil)
	return a.serve(ctx, l, a.address.Load().access.guard(a.tcpRoutes()))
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
