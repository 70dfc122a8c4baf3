package dhcp

import (
	"bytes"
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/bootd/bootd/boot"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Message types and option codes are numbers here, so that the tests share no
// mistake with the code.
const (
	discover = iota + 1
	offer
	request
	decline
	ack
	nak
	release
	inform
)

const (
	self     = "198.18.0.1"
	leased   = "198.18.0.100"
	relay    = "198.51.100.1"
	everyone = "255.255.255.255:68"
	nobody   = "0.0.0.0:68"
)

var testMAC = boot.MAC{0x52, 0x54, 0, 0xaa, 0xbb, 1}

func ip(s string) string { return string(netip.MustParseAddr(s).AsSlice()) }

// packet is a client's packet without its End option.
type packet []byte

func newPacket(kind byte) packet {
	p := make(packet, 236)
	copy(p, "\x01\x01\x06\x00xid!")
	copy(p[28:], testMAC[:])
	return append(p, 99, 130, 83, 99, 53, 1, kind)
}

func firmware(kind, arch byte) packet {
	return newPacket(kind).put(10, "\x80").with(60, "PXEClient").with(93, string([]byte{0, arch})).with(97, uuid)
}

const uuid = "\x000123456789abcdef"

func (p packet) with(code byte, value string) packet {
	return slices.Concat(p, packet{code, byte(len(value))}, packet(value))
}

func (p packet) put(offset int, value string) packet {
	p = slices.Clone(p)
	copy(p[offset:], value)
	return p
}

func (p packet) ciaddr(s string) packet { return p.put(12, ip(s)) }
func (p packet) giaddr(s string) packet { return p.put(24, ip(s)) }
func (p packet) host(n int) packet      { return p.put(32, string([]byte{byte(n >> 8), byte(n)})) }
func (p packet) selecting() packet      { return p.with(50, ip(leased)).with(54, ip(self)) }
func (p packet) end() []byte            { return slices.Concat(p, packet{255}) }

// handler gives fixed answers and records the calls.
type handler struct {
	file  string
	lease Lease
	err   error
	// disk, if set, holds up the calls that would write to one.
	disk chan struct{}
	// fault runs in BootFile.
	fault func()

	mu    sync.Mutex
	calls []call
}

type call struct {
	method string
	Request
}

func newHandler() *handler {
	return &handler{file: "ipxe.efi", fault: func() {}, lease: Lease{
		Address:  netip.MustParsePrefix(leased + "/23"),
		Duration: 800 * time.Second,
		Gateway:  netip.MustParseAddr("198.18.0.254"),
		DNS:      []netip.Addr{netip.MustParseAddr("198.18.0.53"), netip.MustParseAddr("198.18.0.54")},
		NTP:      []netip.Addr{netip.MustParseAddr("198.18.0.123")},
		Hostname: "cp0",
		Domain:   "example.com",
	}}
}

func (h *handler) note(method string, r Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, call{method, r})
}

func (h *handler) sync(ctx context.Context) error {
	if h.disk == nil {
		return h.err
	}
	select {
	case <-h.disk:
		return h.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (h *handler) Offer(r Request) (Lease, error)    { h.note("Offer", r); return h.lease, h.err }
func (h *handler) Settings(r Request) (Lease, error) { h.note("Settings", r); return h.lease, h.err }
func (h *handler) Located(r Request)                 { h.note("Located", r) }

func (h *handler) Decline(_ context.Context, r Request) { h.note("Decline", r) }

func (h *handler) BootFile(r Request) string {
	h.note("BootFile", r)
	h.fault()
	return h.file
}

func (h *handler) Grant(ctx context.Context, r Request) (Lease, error) {
	h.note("Grant", r)
	return h.lease, h.sync(ctx)
}

func (h *handler) Release(ctx context.Context, r Request) {
	h.note("Release", r)
	_ = h.sync(ctx)
}

// called checks the calls since the last check, and gives the first's request.
func (h *handler) called(t *testing.T, want ...string) Request {
	t.Helper()
	calls := h.take()
	var got []string
	for _, c := range calls {
		got = append(got, c.method)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("calls = %v, want %v", got, want)
	}
	if len(calls) == 0 {
		return Request{}
	}
	return calls[0].Request
}

func (h *handler) take() []call {
	h.mu.Lock()
	defer h.mu.Unlock()
	calls := h.calls
	h.calls = nil
	return calls
}

type datagram struct {
	data []byte
	peer string
	err  error
}

// wire is a socket in memory, which shows where broadcasts and replies to
// privileged ports go.
type wire struct {
	in     chan datagram
	closed chan struct{}
	once   sync.Once

	mu  sync.Mutex
	out []datagram
}

func (w *wire) ReadFromUDPAddrPort(buffer []byte) (int, netip.AddrPort, error) {
	select {
	case d := <-w.in:
		if d.err != nil {
			return 0, netip.AddrPort{}, d.err
		}
		return copy(buffer, d.data), netip.MustParseAddrPort(d.peer), nil
	case <-w.closed:
		return 0, netip.AddrPort{}, net.ErrClosed
	}
}

func (w *wire) WriteMsgUDPAddrPort(data, _ []byte, to netip.AddrPort) (int, int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.out = append(w.out, datagram{data: slices.Clone(data), peer: to.String()})
	return len(data), 0, nil
}

func (w *wire) SetWriteDeadline(time.Time) error { return nil }

func (w *wire) Close() error {
	w.once.Do(func() { close(w.closed) })
	return nil
}

// sent gives the replies so far, once the server has nothing more to do.
func (w *wire) sent() []datagram {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	out := w.out
	w.out = nil
	return out
}

type mode string

const (
	asServer     mode = "server"
	asProxy      mode = "proxy"
	asBootServer mode = "port 4011"
)

// rig is a running server, inside a synctest bubble.
type rig struct {
	*handler
	*wire
	t   *testing.T
	log *logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBuffer) count(s string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return bytes.Count(l.text.Bytes(), []byte(s))
}

func with(t *testing.T, m mode, test func(*testing.T, rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := rig{newHandler(), &wire{in: make(chan datagram), closed: make(chan struct{})}, t, &logBuffer{}}
		server := &Server{Address: netip.MustParseAddr(self), Booter: r.handler, Log: zerolog.New(r.log).Level(zerolog.InfoLevel)}
		serve := server.Serve
		switch m {
		case asServer:
			server.Leases = r.handler
		case asBootServer:
			serve = server.ServePXE
		}
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- serve(ctx, r.wire) }()
		defer func() {
			cancel()
			if err := <-done; err != nil {
				t.Errorf("Serve = %v", err)
			}
		}()
		test(t, r)
	})
}

func (r rig) deliver(data []byte, from string) []datagram {
	r.in <- datagram{data: data, peer: from}
	return r.sent()
}

type reply struct {
	*dhcpv4.DHCPv4
	t   *testing.T
	raw []byte
}

// ask expects one reply of a kind, sent to an address.
func (r rig) ask(p packet, from string, kind byte, to string) reply {
	r.t.Helper()
	sent := r.deliver(p.end(), from)
	if len(sent) != 1 {
		r.t.Fatalf("%d replies, want 1", len(sent))
	}
	parsed, err := dhcpv4.FromBytes(sent[0].data)
	if err != nil {
		r.t.Fatal(err)
	}
	got := reply{parsed, r.t, sent[0].data}
	if sent[0].peer != to {
		r.t.Errorf("the reply went to %s, want %s", sent[0].peer, to)
	}
	if got.raw[0] != 2 || !bytes.Equal(got.raw[4:8], p[4:8]) || !bytes.Equal(got.raw[24:44], p[24:44]) {
		r.t.Errorf("op, xid, giaddr or chaddr is wrong in %x", got.raw[:44])
	}
	if len(got.raw) < 300 {
		r.t.Errorf("a relay would drop a reply of %d bytes", len(got.raw))
	}
	got.has(map[byte]string{53: string(kind), 54: ip(self)})
	return got
}

func (r rig) silent(p packet, from string) {
	r.t.Helper()
	if sent := r.deliver(p.end(), from); len(sent) > 0 {
		r.t.Errorf("%d replies, want none", len(sent))
	}
}

func (r reply) has(want map[byte]string) {
	r.t.Helper()
	for code, value := range want {
		if got := string(r.Options[code]); got != value {
			r.t.Errorf("option %d = %q, want %q", code, got, value)
		}
	}
}

func (r reply) lacks(codes ...byte) {
	r.t.Helper()
	for _, code := range codes {
		if got, ok := r.Options[code]; ok {
			r.t.Errorf("option %d = %q, want none", code, got)
		}
	}
}

func (r reply) header(yiaddr, siaddr, file string) {
	r.t.Helper()
	if r.YourIPAddr.String() != yiaddr || r.ServerIPAddr.String() != siaddr || r.BootFileName != file {
		r.t.Errorf("yiaddr, siaddr, file = %s, %s, %q, want %s, %s, %q",
			r.YourIPAddr, r.ServerIPAddr, r.BootFileName, yiaddr, siaddr, file)
	}
}
