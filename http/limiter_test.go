package http

import (
	"bufio"
	"context"
	"io"
	"net"
	nethttp "net/http"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience only keeps a broken test from hanging.
const patience = 30 * time.Second

var (
	stranger, another, third = netip.MustParseAddr("127.0.0.2"), netip.MustParseAddr("127.0.0.3"), netip.MustParseAddr("127.0.0.4")
	expected                 = netip.MustParseAddr("127.0.0.5")
)

// rig is a server on loopback with one large file.
type rig struct {
	Backend
	t              *testing.T
	address, image string
	// closed has a value for each download that has ended.
	closed chan struct{}
	// hung gets a value from each read that blocks.
	hung chan struct{}
	// sent counts the files that a client got to the end of.
	sent atomic.Int32
	// stop returns when Serve has.
	stop func()
}

type image struct {
	*os.File
	closed chan struct{}
}

func (i image) Close() error {
	i.closed <- struct{}{}
	return i.File.Close()
}

func (r *rig) Expects(client netip.Addr) bool       { return client == expected }
func (r *rig) Unreadable(string, netip.Addr, error) {}
func (r *rig) Sent(string, netip.Addr)              { r.sent.Add(1) }

// inMemory serves the file as something that sendfile cannot read.
const inMemory = "/agent/amd64"

func (r *rig) Open(path string, _ netip.Addr) (io.ReadSeekCloser, error) {
	f, err := os.Open(r.image)
	switch path {
	case inMemory:
		return struct{ io.ReadSeekCloser }{f}, err
	case onDeadDisk:
		return hungFile{f, r}, err
	}
	return image{f, r.closed}, err
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func start(t *testing.T, change func(*limits)) *rig {
	t.Parallel()
	r := &rig{t: t, image: filepath.Join(t.TempDir(), "image"), closed: make(chan struct{}, runtime.GOMAXPROCS(0)+8), hung: make(chan struct{})}
	r.must(os.WriteFile(r.image, nil, 0o600))
	r.must(os.Truncate(r.image, 64<<20))
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	r.must(err)
	r.address = l.Addr().String()
	s := &Server{Backend: r, limits: defaultLimits()}
	change(&s.limits)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- s.Serve(ctx, l) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		r.must(<-done)
	})
	t.Cleanup(r.stop)
	return r
}

func (r *rig) send(from netip.Addr, text string) net.Conn {
	r.t.Helper()
	conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: from.AsSlice()}}).Dial("tcp4", r.address)
	r.must(err)
	r.t.Cleanup(func() { conn.Close() })
	r.must(conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, text)
	r.must(err)
	return conn
}

// ask gives the status and the body of the answer, and leaves the connection open.
func (r *rig) ask(from netip.Addr, request string) (net.Conn, string) {
	r.t.Helper()
	conn := r.send(from, request)
	resp, err := nethttp.ReadResponse(bufio.NewReader(conn), nil)
	r.must(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	r.must(err)
	return conn, resp.Status + " " + string(body)
}

func (r *rig) expect(from netip.Addr, request, want string) net.Conn {
	r.t.Helper()
	conn, got := r.ask(from, request)
	if !strings.Contains(got, want) {
		r.t.Fatalf("%s got %q, want %q", from, got, want)
	}
	return conn
}

const health = "GET /healthz HTTP/1.1\r\nHost: b\r\n\r\n"

func TestConnectionsAreBoundedButAnExpectedHostGetsIn(t *testing.T) {
	r := start(t, func(l *limits) { l.perClient, l.connections = 2, 3 })
	first := r.expect(stranger, health, "200")
	r.expect(stranger, health, "200")
	r.expect(stranger, health, `503 Service Unavailable {"reason":"127.0.0.2 has 2 connections open`)
	r.expect(another, health, "200")
	r.expect(third, health, `503 Service Unavailable {"reason":"3 connections are open, so only hosts with profiles`)
	r.expect(expected, health, "200").Close()

	first.Close()
	r.awaitRoom(stranger)
}

func (r *rig) awaitRoom(client netip.Addr) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		conn, got := r.ask(client, health)
		if conn.Close(); strings.HasPrefix(got, "200") {
			return
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("a closed connection still counts: %s", got)
		}
	}
}

func (r *rig) awaitFileClosed() {
	r.t.Helper()
	select {
	case <-r.closed:
	case <-time.After(patience):
		r.t.Fatal("the file is still open")
	}
}

func TestRefusedConnectionsAreBounded(t *testing.T) {
	r := start(t, func(l *limits) { l.perClient, l.header, l.idle = 1, time.Hour, time.Hour })
	r.expect(stranger, health, "200")
	for range maxRefusals {
		r.send(stranger, "")
	}
	_, err := io.Copy(io.Discard, r.send(stranger, ""))
	r.must(err)
	r.expect(another, health, "200")
}

func TestARefusalEndsItsConnection(t *testing.T) {
	r := start(t, func(l *limits) { l.perClient, l.idle = 1, time.Hour })
	r.expect(stranger, health, "200")
	_, err := io.Copy(io.Discard, r.expect(stranger, health, "503"))
	r.must(err)
}

func TestASilentClientIsCutOff(t *testing.T) {
	const brief = 100 * time.Millisecond
	for name, c := range map[string]struct {
		sends string
		limit func(*limits)
	}{
		"before a request": {"", func(l *limits) { l.header = brief }},
		"in a header":      {"GET /healthz HTTP/1.1\r\nHo", func(l *limits) { l.header = brief }},
		"in a body":        {"POST /install/x/result HTTP/1.1\r\nHost: b\r\nContent-Length: 9\r\n\r\n{", func(l *limits) { l.request = brief }},
		"after an answer":  {health, func(l *limits) { l.idle = brief }},
		"after a download": {firstBytes, func(l *limits) { l.header = brief }},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, func(l *limits) {
				l.header, l.request, l.idle = time.Hour, time.Hour, time.Hour
				c.limit(l)
			})
			_, err := io.Copy(io.Discard, r.send(stranger, c.sends))
			r.must(err)
		})
	}
}

const download = "GET /assets/image HTTP/1.1\r\nHost: b\r\nConnection: close\r\n\r\n"

func TestAStalledDownloadIsEnded(t *testing.T) {
	r := start(t, func(l *limits) { l.stall = 300 * time.Millisecond })
	r.send(stranger, download)
	r.awaitFileClosed()
}

func TestASlowDownloadOutlastsEveryLimit(t *testing.T) {
	r := start(t, func(l *limits) {
		const limit = 3 * time.Second
		l.header, l.request, l.idle, l.stall = limit, limit, limit, limit
	})
	conn := r.send(stranger, download)
	for range 64 {
		_, err := io.CopyN(io.Discard, conn, 1<<20)
		r.must(err)
		time.Sleep(90 * time.Millisecond)
	}
}

func TestLargeRequestsAreRefused(t *testing.T) {
	r := start(t, func(*limits) {})
	post := func(path string, size int) string {
		var text strings.Builder
		req, err := nethttp.NewRequest(nethttp.MethodPost, "http://b"+path, strings.NewReader(`{"error":"`+strings.Repeat("x", size)+`"}`))
		r.must(err)
		r.must(req.Write(&text))
		return text.String()
	}
	r.expect(stranger, "GET / HTTP/1.1\r\nHost: "+strings.Repeat("b", 2*maxHeaderBytes)+"\r\n\r\n", "431")
	r.expect(stranger, post("/install/x/result", maxMessageBytes), "JSON of at most 65536 bytes")
	r.expect(stranger, post("/hosts/02-00-00-00-00-01/announce", maxMessageBytes), "JSON of at most 65536 bytes")
	r.expect(stranger, post("/install/x/guard", 1<<20), "over 1048576 bytes")
}
