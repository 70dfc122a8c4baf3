package balancer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 20 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// echo is a backend that says its address, echoes, and says bye at end of input.
type echo struct {
	net.Listener
	address netip.AddrPort
}

func newEcho(t *testing.T) echo {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				fmt.Fprintln(conn, listener.Addr())
				_, _ = io.Copy(conn, conn)
				fmt.Fprint(conn, "bye")
			}()
		}
	}()
	return echo{listener, netip.MustParseAddrPort(listener.Addr().String())}
}

// exhausted is a listener whose first call finds no free descriptor.
type exhausted struct {
	net.Listener
	failed bool
}

func (l *exhausted) Accept() (net.Conn, error) {
	if !l.failed {
		l.failed = true
		return nil, syscall.EMFILE
	}
	return l.Listener.Accept()
}

type rig struct {
	*Pool
	t        *testing.T
	address  string
	backends atomic.Pointer[[]netip.AddrPort]
	stop     context.CancelFunc
}

// start waits until the backends are up.
func start(t *testing.T, edit func(*Pool), backends ...netip.AddrPort) *rig {
	const tick = 5 * time.Millisecond
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, stop := context.WithCancel(t.Context())
	r := &rig{t: t, address: listener.Addr().String(), stop: stop}
	r.Pool = &Pool{
		Backends: func() []netip.AddrPort { return *r.backends.Load() },
		limits:   limits{poll: tick, tcpInterval: tick, readyzInterval: tick, startup: time.Hour, drain: tick, connections: 100},
	}
	if edit != nil {
		edit(r.Pool)
	}
	r.backends.Store(&backends)
	done := make(chan error)
	go func() { done <- r.Serve(ctx, &exhausted{Listener: listener}) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	r.awaitUp(backends...)
	return r
}

func (r *rig) list(backends ...netip.AddrPort) {
	r.t.Helper()
	r.backends.Store(&backends)
	r.awaitUp(backends...)
}

// Backend is a copy of a member's state.
type Backend struct {
	Address     netip.AddrPort
	Up          bool
	Connections int
}

// Health gives the listed backends in order of address, while Serve runs.
func (p *Pool) Health() []Backend {
	p.mu.Lock()
	defer p.mu.Unlock()
	var backends []Backend
	for _, m := range p.members {
		if m.listed() {
			backends = append(backends, Backend{m.Address, m.Up, m.Connections})
		}
	}
	slices.SortFunc(backends, func(a, b Backend) int { return a.Address.Compare(b.Address) })
	return backends
}

func (r *rig) awaitUp(want ...netip.AddrPort) {
	r.t.Helper()
	want = slices.SortedFunc(slices.Values(want), netip.AddrPort.Compare)
	until(r.t, fmt.Sprint("up: ", want), func() bool {
		up := slices.DeleteFunc(r.Health(), func(b Backend) bool { return !b.Up })
		return slices.EqualFunc(up, want, func(b Backend, address netip.AddrPort) bool { return b.Address == address })
	})
}

func (r *rig) awaitIdle() {
	r.t.Helper()
	until(r.t, "no connections", func() bool {
		return !slices.ContainsFunc(r.Health(), func(b Backend) bool { return b.Connections != 0 })
	})
}

type client struct {
	*net.TCPConn
	// backend is zero if the balancer hung up.
	backend netip.AddrPort
}

func (r *rig) dial() client {
	r.t.Helper()
	conn := must(net.Dial("tcp", r.address)).(*net.TCPConn)
	r.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	line, err := bufio.NewReader(conn).ReadString('\n')
	if errors.Is(err, io.EOF) {
		return client{TCPConn: conn}
	} else if err != nil {
		r.t.Fatal(err)
	}
	return client{conn, netip.MustParseAddrPort(strings.TrimSpace(line))}
}

func (c client) works() bool {
	_, _ = c.Write([]byte{1})
	_, err := c.Read(make([]byte, 1))
	return err == nil
}

func (c client) awaitCut(t *testing.T) {
	t.Helper()
	if _, err := io.ReadAll(c); err != nil && !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the connection was not cut: %v", err)
	}
}

func TestSpreadsAndCounts(t *testing.T) {
	r := start(t, nil, newEcho(t).address, newEcho(t).address)
	clients := []client{r.dial(), r.dial(), r.dial(), r.dial()}
	if health := r.Health(); health[0].Connections != 2 || health[1].Connections != 2 {
		t.Errorf("got %v", health)
	}
	for i, c := range clients {
		if i%2 == 0 {
			_ = c.SetLinger(0)
		}
		c.Close()
	}
	r.awaitIdle()
	first := r.dial()
	first.Close()
	r.awaitIdle()
	if r.dial().backend == first.backend {
		t.Error("idle backends do not take turns")
	}
}

func TestHalfClose(t *testing.T) {
	c := start(t, nil, newEcho(t).address).dial()
	sent := strings.Repeat("0123456789", 400_000)
	go func() {
		_, _ = io.WriteString(c, sent)
		_ = c.CloseWrite()
	}()
	if got := string(must(io.ReadAll(c))); got != sent+"bye" {
		t.Errorf("got %d bytes, want the %d sent and a farewell", len(got), len(sent))
	}
}

func TestOnlyARemovedBackendIsCut(t *testing.T) {
	bootstrap, master := newEcho(t).address, newEcho(t).address
	r := start(t, nil, bootstrap)
	old := r.dial()
	r.list(bootstrap, master)
	staying := r.dial()
	if !old.works() {
		t.Error("adding a backend dropped a connection")
	}
	r.list(master)
	old.awaitCut(t)
	if !staying.works() {
		t.Error("removing a backend dropped a connection to another")
	}
	r.stop()
	staying.awaitCut(t)
}

func TestDrain(t *testing.T) {
	backend := newEcho(t).address
	r := start(t, func(p *Pool) { p.limits.drain = time.Hour }, backend)
	c := r.dial()
	r.list()
	if !c.works() || r.dial().backend.IsValid() {
		t.Error("a draining backend must keep its connections and get no more")
	}
	r.list(backend)
	if got := r.Health(); !slices.Equal(got, []Backend{{backend, true, 1}}) {
		t.Errorf("after its return: %v", got)
	}
}

func TestAnUnhealthyBackendKeepsItsConnections(t *testing.T) {
	backend := newEcho(t)
	r := start(t, nil, backend.address)
	c := r.dial()
	backend.Close()
	r.awaitUp()
	if !c.works() || r.dial().backend.IsValid() {
		t.Error("it must keep its connections and get no more")
	}
}

func TestAFailedDialTriesTheNext(t *testing.T) {
	dead, alive := newEcho(t), newEcho(t)
	// There is only ever one check, which at startup is enough.
	r := start(t, func(p *Pool) { p.limits.tcpInterval = time.Hour }, dead.address, alive.address)
	dead.Close()
	for range 3 {
		c := r.dial()
		if c.backend != alive.address {
			t.Errorf("reached %v", c.backend)
		}
		c.Close()
	}
	r.awaitIdle()
}

func TestReadyz(t *testing.T) {
	var status atomic.Int32
	status.Store(http.StatusOK)
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/readyz" {
			t.Errorf("asked for %s", r.URL)
		}
		w.WriteHeader(int(status.Load()))
	}))
	t.Cleanup(api.Close)
	address := netip.MustParseAddrPort(api.Listener.Addr().String())
	r := start(t, func(p *Pool) { p.Check = Readyz }, address)
	status.Store(http.StatusInternalServerError)
	r.awaitUp()
	status.Store(http.StatusOK)
	r.awaitUp(address)
	if Readyz.run(t.Context(), newEcho(t).address) == nil {
		t.Error("a backend that speaks no TLS is ready")
	}
}

func TestABusyAPIServerIsReady(t *testing.T) {
	t.Parallel()
	api := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(5100 * time.Millisecond) }))
	defer api.Close()
	if err := Readyz.run(t.Context(), netip.MustParseAddrPort(api.Listener.Addr().String())); err != nil {
		t.Error(err)
	}
}

func TestRiseAndFall(t *testing.T) {
	for _, c := range []struct {
		starting     bool
		checks, want string
	}{
		{false, "+-++--+---+-++", "---++++++----+"},
		{true, "-+---++", "-+++--+"},
	} {
		var h health
		got := ""
		for _, check := range c.checks {
			h.record(check == '+', c.starting)
			got += map[bool]string{true: "+", false: "-"}[h.up]
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestSticky(t *testing.T) {
	p := &Pool{Sticky: true}
	for i := range 4 {
		p.members = append(p.members, &member{Address: netip.AddrPortFrom(netip.AddrFrom4([4]byte{198, 18, 0, byte(i)}), 443), Up: true})
	}
	leaver, shares := p.members[1], map[*member]int{}
	for i := range 1000 {
		source := netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)})
		leaver.Up = true
		before := p.pick(source, nil)
		shares[before]++
		leaver.Up = false
		if after := p.pick(source, nil); (after != before) != (before == leaver) {
			t.Fatalf("%s went to %s, then to %s", source, before.Address, after.Address)
		}
	}
	for _, m := range p.members {
		if shares[m] < 200 {
			t.Errorf("%s got %d of 1000 sources", m.Address, shares[m])
		}
	}
}

func TestAdmitIsAskedAtEachConnection(t *testing.T) {
	var open atomic.Bool
	admit := func(source netip.Addr) bool { return source.IsLoopback() && open.Load() }
	r := start(t, func(p *Pool) { p.Admit = admit }, newEcho(t).address)
	for _, want := range []bool{false, true, false} {
		open.Store(want)
		if got := r.dial().backend.IsValid(); got != want {
			t.Errorf("served is %t, want %t", got, want)
		}
	}
}

func TestConnectionsAreBounded(t *testing.T) {
	r := start(t, func(p *Pool) { p.limits.connections = 1 }, newEcho(t).address)
	first := r.dial()
	if r.dial().backend.IsValid() || !first.works() {
		t.Error("the second client must be turned away, and the first kept")
	}
	first.Close()
	until(t, "room for another", func() bool { return r.dial().backend.IsValid() })
}

func TestAClosedListenerIsAnError(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	listener.Close()
	p := &Pool{Backends: func() []netip.AddrPort { return nil }}
	if err := p.Serve(t.Context(), listener); !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v", err)
	}
}
