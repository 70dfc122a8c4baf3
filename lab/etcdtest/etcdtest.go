// Package etcdtest runs one real etcd on loopback, with its default limits, for a test.
package etcdtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store/etcd"
	"github.com/bootd/bootd/lab/child"
)

// A Server ends with its test.
type Server struct {
	// Address is where its clients connect.
	Address string

	t       *testing.T
	data    string
	peer    string
	process *child.Process
}

// Start returns once etcd takes writes.
func Start(t *testing.T) *Server {
	s := &Server{t: t, Address: freeAddress(t), peer: "http://" + freeAddress(t), data: filepath.Join(t.TempDir(), "data")}
	t.Cleanup(func() { s.process.Kill() })
	s.start()
	return s
}

func freeAddress(t *testing.T) string {
	l := listen(t)
	defer l.Close()
	return l.Addr().String()
}

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func (s *Server) identity() []string {
	return []string{"--name=test", "--data-dir=" + s.data, "--initial-cluster=test=" + s.peer, "--initial-advertise-peer-urls=" + s.peer}
}

func (s *Server) start(flags ...string) {
	s.t.Helper()
	url := "http://" + s.Address
	urls := []string{"--listen-peer-urls=" + s.peer, "--listen-client-urls=" + url, "--advertise-client-urls=" + url}
	var err error
	s.process, err = child.Start(exec.Command("etcd", slices.Concat(s.identity(), urls, flags)...), nil)
	if err != nil {
		s.t.Fatalf("%v: run make test-real", err)
	}
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		_, err := s.Try("endpoint", "health")
		if err == nil {
			return
		}
		if ended := s.process.Ended(); ended != nil || time.Since(start) > time.Minute {
			s.t.Fatal(ended, err)
		}
	}
}

// Secure restarts etcd with a second address, at which it wants TLS and a client's
// certificate. dir is from the example's make-certificates.sh.
func (s *Server) Secure(dir string) (address string) {
	s.t.Helper()
	s.process.Kill()
	address = freeAddress(s.t)
	s.start("--listen-client-urls=http://"+s.Address+",https://"+address, "--client-cert-auth",
		"--trusted-ca-file="+filepath.Join(dir, "ca.crt"),
		"--cert-file="+filepath.Join(dir, "etcd.crt"), "--key-file="+filepath.Join(dir, "etcd.key"))
	return address
}

// Try runs an etcdctl command that may fail.
func (s *Server) Try(args ...string) (string, error) {
	out, err := exec.Command("etcdctl", append([]string{"--endpoints=" + s.Address}, args...)...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("etcdctl %v: %w: %s", args, err, out)
	}
	return string(out), err
}

// Ctl runs etcdctl, and gives its output.
func (s *Server) Ctl(args ...string) string {
	s.t.Helper()
	out, err := s.Try(args...)
	if err != nil {
		s.t.Fatal(err)
	}
	return out
}

// Snapshot saves etcd as it is now. restore takes it back to that, as an operator would.
func (s *Server) Snapshot() (restore func()) {
	file := filepath.Join(s.t.TempDir(), "snapshot")
	s.Ctl("snapshot", "save", file)
	return func() {
		s.t.Helper()
		s.process.Kill()
		if err := os.RemoveAll(s.data); err != nil {
			s.t.Fatal(err)
		}
		s.Ctl(append([]string{"snapshot", "restore", file}, s.identity()...)...)
		s.start()
	}
}

// Settings name the server, or a proxy, by its address.
func Settings(address, prefix string) *config.Etcd {
	return &config.Etcd{Endpoints: []string{"http://" + address}, Prefix: prefix}
}

// NewStore gives a site an empty store, as `bootd store move etcd --new` does.
func NewStore(t *testing.T, site etcd.Site) {
	t.Helper()
	err := site.EnsureDatabase()
	if err == nil {
		_, err = site.MoveIn(nil, false, time.Now())
	}
	if err != nil {
		t.Fatal(err)
	}
}
