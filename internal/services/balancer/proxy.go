package balancer

import (
	"context"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// dialTimeout leaves time for one lost SYN.
	dialTimeout = 2 * time.Second
	// flushTimeout is how long one direction may go on after the other broke.
	flushTimeout = 5 * time.Second
)

// keepAlive finds a vanished peer within a minute. There is no idle timeout,
// since a Kubernetes watch may be silent for hours.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 30 * time.Second, Interval: 10 * time.Second, Count: 3}

func (p *Pool) proxy(client *net.TCPConn, source netip.Addr) {
	defer client.Close()
	dialer := net.Dialer{Timeout: dialTimeout, KeepAliveConfig: keepAlive, Control: portAtConnect}
	var tried []*member
	for m := p.pick(source, nil); m != nil; m = p.pick(source, tried) {
		backend, err := dialer.DialTCP(m.life, "tcp", netip.AddrPortFrom(p.Source, 0), m.Address)
		if err == nil {
			join(m.life, client, backend)
			p.release(m)
			return
		}
		p.release(m)
		p.Log.Debug().Err(err).Str("pool", p.Name).Msg("cannot reach a backend; trying the next")
		tried = append(tried, m)
	}
}

// portAtConnect lets connections to different backends share a source port, as
// they do without a source address.
func portAtConnect(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1) })
}

// join copies both ways until both have ended, or ctx has.
func join(ctx context.Context, client, backend *net.TCPConn) {
	defer backend.Close()
	defer context.AfterFunc(ctx, func() {
		client.Close()
		backend.Close()
	})()
	_ = client.SetKeepAliveConfig(keepAlive)
	var upload sync.WaitGroup
	upload.Go(func() { relay(backend, client) })
	relay(client, backend)
	upload.Wait()
}

func relay(to, from *net.TCPConn) {
	if _, err := io.Copy(to, from); err != nil {
		// Closing both now would lose the answer of a server that turned an
		// upload down and hung up.
		deadline := time.Now().Add(flushTimeout)
		_ = to.SetDeadline(deadline)
		_ = from.SetDeadline(deadline)
	}
	_ = to.CloseWrite()
}
