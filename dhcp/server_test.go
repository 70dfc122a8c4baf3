package dhcp

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"testing"
	"time"
)

func badPackets() map[string]packet {
	good := firmware(discover, 7)
	return map[string]packet{
		"empty":                    nil,
		"cut short":                good[:100],
		"a reply":                  good.put(0, "\x02"),
		"not Ethernet":             good.put(1, "\x20"),
		"no chaddr":                good.put(2, "\x00"),
		"long chaddr":              good.put(2, "\xff"),
		"zero MAC":                 good.put(28, "\x00\x00\x00\x00\x00\x00"),
		"multicast MAC":            good.put(28, "\x01"),
		"broadcast relay":          good.giaddr("255.255.255.255"),
		"no cookie":                good.put(236, "junk"),
		"BOOTP":                    good[:240],
		"an option past the end":   append(good.with(12, "x"), 15, 200),
		"a server's type":          firmware(offer, 7).ciaddr(leased),
		"an unknown type":          firmware(99, 7).ciaddr(leased),
		"a request for no address": firmware(request, 7).with(50, "\x01"),
	}
}

func TestBadPacketsReachNoHandler(t *testing.T) {
	inBothModes(t, func(t *testing.T, r rig) {
		for name, p := range badPackets() {
			if len(r.deliver(p.end(), nobody)) > 0 || len(r.take()) > 0 {
				t.Errorf("%s was taken", name)
			}
		}
		if len(r.deliver(firmware(discover, 7), nobody)) != 1 {
			t.Error("a packet that lacks only its End option was not answered")
		}
	})
}

func TestGrantsWaitTogetherWhileOffersGoOn(t *testing.T) {
	with(t, asServer, func(t *testing.T, r rig) {
		r.disk = make(chan struct{})
		for n := range maxQueues + 100 {
			r.in <- datagram{data: newPacket(request).selecting().host(n).end(), peer: nobody}
		}
		if n := len(r.sent()); n > 0 {
			t.Fatalf("%d replies before the sync", n)
		}
		if n := len(r.take()); n != maxQueues || n < 1024 {
			t.Errorf("%d Grants wait, want %d", n, maxQueues)
		}
		r.ask(newPacket(discover), nobody, offer, everyone)
		close(r.disk)
		if n := len(r.sent()); n != maxQueues {
			t.Errorf("%d ACKs, want %d", n, maxQueues)
		}
		r.ask(newPacket(request).selecting().host(maxQueues+1), nobody, ack, everyone)
	})
}

func TestOneClientIsServedInOrderAndBounded(t *testing.T) {
	with(t, asServer, func(t *testing.T, r rig) {
		r.disk = make(chan struct{})
		r.silent(newPacket(release).ciaddr(leased), leased+":68")
		for range 100 {
			r.silent(newPacket(request).selecting(), nobody)
		}
		r.called(t, "Release")
		close(r.disk)
		if n := len(r.sent()); n != maxQueued {
			t.Errorf("%d ACKs, want %d", n, maxQueued)
		}
	})
}

// The bubble fails the test if a goroutine outlives Serve.
func TestStoppingEndsAWaitingGrant(t *testing.T) {
	with(t, asServer, func(t *testing.T, r rig) {
		r.disk = make(chan struct{})
		r.silent(newPacket(request).selecting(), nobody)
		r.called(t, "Grant")
	})
}

func TestServingOutlastsALinkThatFlaps(t *testing.T) {
	inBothModes(t, func(t *testing.T, r rig) {
		for range 100 {
			r.in <- datagram{err: syscall.ENETDOWN}
		}
		r.ask(firmware(discover, 7), nobody, offer, everyone)
		if n := r.log.count("network is down"); n == 0 || n > 10 {
			t.Errorf("%d warnings", n)
		}
	})
}

func TestServingOutlastsAHandlerThatPanics(t *testing.T) {
	with(t, asServer, func(t *testing.T, r rig) {
		r.fault = func() { panic("a bug") }
		r.silent(firmware(discover, 7), nobody)
		r.silent(firmware(request, 7).selecting(), nobody)
		r.ask(newPacket(request).selecting(), nobody, ack, everyone)
		if n := r.log.count("bug in answering"); n != 2 {
			t.Errorf("%d panics were logged", n)
		}
	})
}

func listenOnLoopback(t *testing.T) (*net.UDPConn, int) {
	t.Helper()
	conn, err := Listen("lo", 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn, conn.LocalAddr().(*net.UDPAddr).Port
}

func TestListenSharesNoPort(t *testing.T) {
	_, port := listenOnLoopback(t)
	if _, err := Listen("lo", port); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("a second Listen = %v", err)
	}

	// dnsmasq and its like are willing to share.
	willing := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		const reusePort = 15
		var err error
		return errors.Join(raw.Control(func(fd uintptr) {
			err = errors.Join(syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
				syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, reusePort, 1))
		}), err)
	}}
	other, err := willing.ListenPacket(t.Context(), "udp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	if _, err := Listen("lo", other.LocalAddr().(*net.UDPAddr).Port); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("Listen beside another daemon = %v", err)
	}
}

func TestListenNeedsAnInterface(t *testing.T) {
	if _, err := Listen("no-such-nic", 0); !errors.Is(err, syscall.ENODEV) {
		t.Errorf("Listen = %v", err)
	}
}

func TestServeReportsItsOwnFaults(t *testing.T) {
	conn, _ := listenOnLoopback(t)
	if err := new(Server).Serve(t.Context(), conn); err == nil {
		t.Error("served with no address")
	}
	server := &Server{Address: netip.MustParseAddr("127.0.0.1")}
	if err := server.Serve(t.Context(), conn); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Serve on a closed socket = %v", err)
	}
}

func TestRepliesLeaveFromTheServersAddress(t *testing.T) {
	conn, port := listenOnLoopback(t)
	server := &Server{Address: netip.MustParseAddr("127.0.0.2"), Booter: newHandler()}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- server.ServePXE(ctx, conn) }()

	client, _ := listenOnLoopback(t)
	if _, err := client.WriteTo(firmware(request, 7).end(), &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err != nil {
		t.Fatal(err)
	}
	_ = client.SetReadDeadline(time.Now().Add(time.Minute))
	if _, from, err := client.ReadFromUDPAddrPort(make([]byte, 1500)); err != nil || from.Addr() != server.Address {
		t.Errorf("a reply from %s, %v", from, err)
	}
	cancel()
	if err := <-done; err != nil {
		t.Errorf("ServePXE = %v", err)
	}
	if err := conn.Close(); !errors.Is(err, net.ErrClosed) {
		t.Error("the socket was left open")
	}
}
