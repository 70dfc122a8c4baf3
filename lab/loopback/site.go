// Package loopback runs bootd inside a test, on loopback and without
// privileges, for machines that speak its HTTP protocols and have no firmware.
package loopback

import (
	"bytes"
	"context"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/appliance"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/site/config"
)

const (
	// ClusterID is in the site's metadata.json.
	ClusterID = "8d0e4a52-lab"
	// RoleSecret is in each role's Ignition file, and belongs nowhere else.
	RoleSecret = "pull-secret-3f9a"

	patience = time.Minute
)

// Site is a site directory and the bootd that serves it.
type Site struct {
	Dir   string
	Admin client.Client
	// URL and TFTP are where machines reach it. They outlast a restart.
	URL  string
	TFTP netip.AddrPort
	// AdminURL is the dashboard and the API over TCP. It outlasts a restart, and is
	// on a free port unless bootd.yaml sets `admin.listen`.
	AdminURL string
	// Token is what a change at AdminURL needs.
	Token string
	// Box has its other ports.
	Box Box
	// RuntimeDir stands for /run/bootd.
	RuntimeDir string

	t         *testing.T
	agentPort uint16
	skew      atomic.Int64
	stoppedAt atomic.Pointer[time.Time]
	machines  uint16
	stop      func()

	mu  sync.Mutex
	log bytes.Buffer
}

// sites gives each site its own part of 127/8, so that no other test takes a
// port while it restarts.
var sites atomic.Uint32

// NewSite gives a site that is ready to install, and not yet started.
func NewSite(t *testing.T) *Site {
	t.Helper()
	dir := t.TempDir()
	address := netip.AddrFrom4([4]byte{127, byte(1 + os.Getpid()%200), byte(sites.Add(1)), 1})
	s := &Site{Dir: dir, Admin: client.Client{Dir: dir}, t: t, Box: NewBox(netip.PrefixFrom(address, 8)), stop: func() {}}
	s.URL, s.TFTP = "http://"+s.Box.At(8080).String(), s.Box.At(69)
	s.RuntimeDir = RuntimeDir(t)
	s.must(config.CreateDir(dir))
	s.Write("bootd.yaml", "interface: lo\ndhcp: {mode: off}\nnetwork: {gateway: 127.0.0.254, dns: 127.0.0.53}\ndiscovery: {image: kickstart}\n")
	s.Write("cluster/metadata.json", `{"clusterName":"okd","clusterID":"`+ClusterID+`"}`)
	for _, role := range []string{"bootstrap", "master", "worker"} {
		s.Write("cluster/"+role+".ign", `{"ignition":{"version":"3.2.0"},"storage":{"files":[`+
			`{"path":"/etc/from-`+role+`","contents":{"source":"data:,`+RoleSecret+`"}}]}}`)
	}
	s.Import(assets.SCOS, "scos-9.0.1-0-live-kernel.x86_64", "scos-9.0.1-0-live-initramfs.x86_64.img", "scos-9.0.1-0-live-rootfs.x86_64.img")
	s.Import(assets.CentOS, "vmlinuz", "initrd.img", "install.img")

	// Holding the port on one address keeps it free on the machines' addresses.
	holder, err := net.Listen("tcp4", netip.AddrPortFrom(address, 0).String())
	s.must(err)
	s.agentPort = holder.Addr().(*net.TCPAddr).AddrPort().Port()
	t.Cleanup(func() {
		s.Stop()
		_ = holder.Close()
		if t.Failed() {
			t.Logf("bootd's log:\n%s", s.Log())
		}
	})
	return s
}

// RuntimeDir gives a private directory in memory, which lasts as long as the test.
func RuntimeDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/dev/shm", "bootd-test-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (s *Site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Write saves a file in the site directory.
func (s *Site) Write(name, contents string) {
	s.t.Helper()
	path := filepath.Join(s.Dir, name)
	s.must(os.MkdirAll(filepath.Dir(path), 0o755))
	s.must(atomicfile.Write(path, []byte(contents), 0o644))
}

// Import adds an image set whose files hold their own names.
func (s *Site) Import(kind assets.Kind, names ...string) {
	s.t.Helper()
	from := s.t.TempDir()
	for _, name := range names {
		s.must(os.WriteFile(filepath.Join(from, name), []byte(name), 0o644))
	}
	_, err := assets.Fetcher{}.Import(context.Background(), filepath.Join(s.Dir, "assets"), kind, from)
	s.must(err)
}

// Start runs bootd, after stopping it if it runs, and waits until it answers.
func (s *Site) Start() {
	s.t.Helper()
	s.Stop()
	ctx, cancel := context.WithCancel(context.Background())
	ready := make(chan struct{})
	done := make(chan error, 1)
	go func() {
		done <- s.Box.Host(appliance.Appliance{
			Dir: s.Dir, RuntimeDirs: []string{s.RuntimeDir}, AgentPort: s.agentPort,
			// bootd's own port is closed on the machines' addresses, as 22 may not be.
			SSHPort: s.Box.At(8080).Port(),
			Agent:   func(arch boot.Arch) ([]byte, error) { return []byte("agent for " + arch), nil },
			Now:     s.now,
			Log:     zerolog.New(logWriter{s}),
			Version: "loopback", Ready: func() { close(ready) },
		}).Serve(ctx)
	}()
	select {
	case <-ready:
	case err := <-done:
		cancel()
		s.t.Fatalf("bootd did not start: %v", err)
	}
	s.stop = sync.OnceFunc(func() {
		cancel()
		s.must(<-done)
	})
	status, err := s.Admin.Status(ctx)
	s.must(err)
	s.AdminURL = status.Dashboard
	if s.AdminURL != "" {
		signIn, err := s.Admin.SignIn(ctx)
		s.must(err)
		s.Token = signIn.Token
	}
}

// Stop ends bootd, if it runs.
func (s *Site) Stop() { s.stop() }

// RestartBox starts bootd as after a restart of its box, which empties the runtime directory.
func (s *Site) RestartBox() {
	s.t.Helper()
	s.Stop()
	s.must(os.RemoveAll(s.RuntimeDir))
	s.Start()
}

func (s *Site) now() time.Time {
	now := time.Now()
	if at := s.stoppedAt.Load(); at != nil {
		now = *at
	}
	return now.Add(time.Duration(s.skew.Load()))
}

// StopClock leaves it to Skip to move bootd's clock.
func (s *Site) StopClock() {
	now := time.Now()
	s.stoppedAt.Store(&now)
}

// Skip moves bootd's clock on.
func (s *Site) Skip(d time.Duration) { s.skew.Add(int64(d)) }

// Settle lets the profiles that are in force count as unchanged for long enough.
func (s *Site) Settle() { s.Skip(host.ProfileDebounce) }

// Eventually waits for a condition.
func (s *Site) Eventually(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Log gives all that bootd has logged, at every level.
func (s *Site) Log() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.String()
}

type logWriter struct{ *Site }

func (w logWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(p)
}
