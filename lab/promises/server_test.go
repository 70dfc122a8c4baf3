package promises

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/internal/answer"
	"github.com/bootd/bootd/internal/appliance"
	"github.com/bootd/bootd/internal/core"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/lab/loopback"
)

// A frozen site's addresses cannot change, so it has a part of 127/8 that
// lab/loopback never takes. Only the ports are chosen afresh.
var own = netip.MustParsePrefix("127.213.0.1/24")

// server is the real appliance in server mode, on a clock that stands still.
type server struct {
	*testing.T
	dir, runtimeDir string
	clock           atomic.Int64

	// These are set while it runs.
	bootPort, adminPort string
	agentPort           uint16
	stop                func()
}

func newServer(t *testing.T, dir string, now time.Time) *server {
	s := &server{T: t, dir: dir, runtimeDir: loopback.RuntimeDir(t), stop: func() {}}
	s.clock.Store(now.UnixNano())
	// Holding the port on one address keeps it free on the machines' addresses.
	holder, port := s.listen()
	s.agentPort = port.Port()
	t.Cleanup(func() { s.stop(); _ = holder.Close() })
	return s
}

func (s *server) must(err error) {
	s.Helper()
	must(s.T, err)
}

func (s *server) now() time.Time       { return time.Unix(0, s.clock.Load()).UTC() }
func (s *server) pass(d time.Duration) { s.clock.Add(int64(d)) }

func (s *server) listen() (net.Listener, netip.AddrPort) {
	l, err := net.Listen("tcp4", netip.AddrPortFrom(own.Addr(), 0).String())
	s.must(err)
	return l, l.Addr().(*net.TCPAddr).AddrPort()
}

func (s *server) settings() *config.Config {
	cfg, err := config.Load(s.dir)
	s.must(err)
	s.must(cfg.Resolve([]netip.Prefix{own}))
	return cfg
}

func agentFor(arch boot.Arch) ([]byte, error) { return []byte("agent for " + arch), nil }

func (s *server) start() {
	box := loopback.NewBox(own)
	s.bootPort, s.adminPort = "http://"+box.At(8080).String(), "http://"+box.At(8081).String()

	ctx, cancel := context.WithCancel(context.Background())
	ready, done := make(chan struct{}), make(chan error, 1)
	go func() {
		done <- box.Host(appliance.Appliance{
			Dir: s.dir, RuntimeDirs: []string{s.runtimeDir}, Agent: agentFor, AgentPort: s.agentPort, SSHPort: box.At(8080).Port(),
			Now: s.now, Log: zerolog.New(s.Output()).Level(zerolog.WarnLevel), Ready: func() { close(ready) },
		}).Serve(ctx)
	}()
	select {
	case <-ready:
	case err := <-done:
		cancel()
		s.Fatalf("bootd did not start: %v", err)
	}
	s.stop = sync.OnceFunc(func() { cancel(); s.must(<-done) })
}

// behindTheWire stops the appliance and runs its core alone. It is for what
// would take privileged ports or a cluster: leases and milestones.
func (s *server) behindTheWire(do func(*core.Core, dhcp.Leases)) {
	s.stop()
	cfg, database := s.settings(), store.NewBolt(filepath.Join(s.dir, "state"))
	state, err := core.Open(core.Options{
		Dir: s.dir, Config: func() *config.Config { return cfg }, Backend: database, RuntimeDirs: []string{s.runtimeDir}, Agent: agentFor, Now: s.now,
	})
	s.must(err)
	defer func() { state.Close(); s.must(database.Close()) }()
	do(state, answer.DHCP{Answers: &answer.Answers{Core: state}})
}

// shareThePort lets an agent listen on a port that a request has left in TIME_WAIT.
func shareThePort(_, _ string, socket syscall.RawConn) error {
	var refused error
	err := socket.Control(func(fd uintptr) {
		refused = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	})
	return errors.Join(err, refused)
}

// request comes from an address, and gives the answer's status and body.
func (s *server) request(from netip.Addr, method, url, body string) (int, string) {
	s.Helper()
	req, err := http.NewRequestWithContext(s.Context(), method, url, strings.NewReader(body))
	s.must(err)
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: from.AsSlice()}, Control: shareThePort}
	resp, err := (&http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}).RoundTrip(req)
	s.must(err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	s.must(err)
	return resp.StatusCode, string(text)
}

// ask gives an answer of the admin address.
func (s *server) ask(path string) string {
	s.Helper()
	status, text := s.request(own.Addr(), http.MethodGet, s.adminPort+path, "")
	if status != http.StatusOK {
		s.Fatalf("%s: %d %s", path, status, text)
	}
	return text
}

func (s *server) eventually(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}

func encode[T any](t *testing.T, value T) string {
	t.Helper()
	data, err := json.Marshal(value)
	must(t, err)
	return string(data)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	must(t, decoder.Decode(&value))
	return value
}
