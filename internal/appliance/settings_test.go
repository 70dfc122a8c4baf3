package appliance_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/appliance"
	"github.com/bootd/bootd/lab/loopback"
)

const (
	usual       = "interface: lo\ndhcp: {mode: off}\nnetwork: {gateway: 127.0.0.254}\ndiscovery: {image: kickstart}\n"
	withCluster = usual + "cluster: {name: okd, base_domain: bootd.invalid}\n"
)

func status(t *testing.T, s *loopback.Site) admin.Status {
	t.Helper()
	status, err := s.Admin.Status(t.Context())
	must(t, err)
	return status
}

func awaitProblem(t *testing.T, s *loopback.Site, text string) {
	t.Helper()
	s.Eventually("the status has "+text, func() bool { return strings.Contains(fmt.Sprint(status(t, s).Problems), text) })
}

func awaitNoProblem(t *testing.T, s *loopback.Site) {
	t.Helper()
	s.Eventually("there is no problem", func() bool { return len(status(t, s).Problems) == 0 })
}

func awaitArgument(s *loopback.Site, m *loopback.Machine, argument string) {
	s.Eventually("discovery gets "+argument, func() bool { return strings.Contains(m.Boot(), " "+argument+" ") })
}

func TestAnEditIsInForceWithoutARestart(t *testing.T) {
	s, m := start(t)
	s.Write("bootd.yaml", withCluster+"kernel_args: nomodeset\n")
	awaitArgument(s, m, "nomodeset")
	s.Eventually("the new cluster has its balancer", func() bool {
		conn, err := net.Dial("tcp", s.Box.At(6443).String())
		return err == nil && conn.Close() == nil
	})
	if got := status(t, s); got.Cluster != "okd.bootd.invalid" || len(got.Problems) > 0 {
		t.Errorf("the status is %+v", got)
	}
}

func TestABadFileKeepsTheLastGoodSettings(t *testing.T) {
	s, m := start(t)
	good := usual + "kernel_args: nomodeset\n"
	s.Write("bootd.yaml", good)
	awaitArgument(s, m, "nomodeset")
	write := func(text string) func() { return func() { s.Write("bootd.yaml", text) } }
	for _, c := range []struct {
		spoil func()
		want  string
	}{
		{write(usual + "install: {reboot: sometimes}\n"), "bootd.yaml:5: "},
		{write(""), "bootd.yaml: is missing or empty"},
		{write(strings.Replace(usual, "127.0.0.254", "198.18.0.254", 1)), "bootd.yaml:3: network.gateway"},
		{write("# bootd's settings\n"), "bootd.yaml: is missing or empty"},
		{write(usual + "kernel_args: [quiet"), "bootd.yaml:5: "},
		{func() { must(t, os.Remove(filepath.Join(s.Dir, "bootd.yaml"))) }, "bootd.yaml: is missing or empty"},
	} {
		c.spoil()
		awaitProblem(t, s, c.want)
		if script := m.Boot(); !strings.Contains(script, " nomodeset ") {
			t.Errorf("under %q the script is %s", c.want, script)
		}
	}
	s.Write("bootd.yaml", good)
	awaitNoProblem(t, s)
}

func TestNoGoAheadWhileTheSettingsAreBeingSaved(t *testing.T) {
	s, m := start(t)
	m.Discover()
	m.Drop(worker, boot.StatePending)
	url := m.BootInstaller()
	s.Settle()
	s.Write("bootd.yaml", "")
	guard(t, m, url, http.StatusServiceUnavailable)
	// A file that stays bad holds no host for good.
	s.Eventually("the last good settings give a go-ahead", func() bool {
		code, _ := m.Guard(url)
		return code == http.StatusOK
	})
}

func TestSomeKeysWaitForARestart(t *testing.T) {
	s := loopback.NewSite(t)
	s.Write("bootd.yaml", withCluster)
	s.Start()
	m, before := s.NewMachine(), status(t, s)
	s.Write("bootd.yaml", "interface: nope0\ndhcp: {mode: server, range: 198.18.0.10-198.18.0.20}\nhttp: {port: 8090}\n"+
		"admin: {listen: off, names: a.example, token_file: token, tls: {self_signed: true}}\ndiscovery: {image: kickstart}\nkernel_args: nomodeset\n")
	awaitProblem(t, s, "a restart is due: the edit to `interface`, `dhcp.mode`")
	awaitArgument(s, m, "nomodeset")
	got := status(t, s)
	want := []string{"interface", "dhcp.mode", "cluster", "http.port", "admin.listen", "admin.names", "admin.token_file", "admin.tls"}
	if !slices.Equal(got.RestartDue, want) || len(got.Problems) != 1 {
		t.Errorf("a restart is due for %q, with %v", got.RestartDue, got.Problems)
	}
	if got.Interface != "lo" || got.DHCPMode != "off" || got.Cluster != before.Cluster || got.Dashboard != before.Dashboard {
		t.Errorf("the status is %+v", got)
	}
	s.Write("bootd.yaml", withCluster)
	awaitNoProblem(t, s)
}

func TestABusyPortEndsOnlyTheFirstStart(t *testing.T) {
	s, m := start(t)
	other, err := net.Listen("tcp4", s.Box.At(6443).String())
	must(t, err)
	defer other.Close()
	const busy = "load balancer port 6443 is in use"
	s.Write("bootd.yaml", withCluster)
	awaitProblem(t, s, busy)
	m.Discover()
	must(t, other.Close())
	awaitNoProblem(t, s)

	s.Stop()
	other, err = net.Listen("tcp4", s.Box.At(6443).String())
	must(t, err)
	if err := s.Box.Host(appliance.Appliance{Dir: s.Dir}).Serve(t.Context()); !strings.Contains(fmt.Sprint(err), busy) {
		t.Errorf("the start gave %v", err)
	}
	must(t, other.Close())
	s.Start() // The start that failed has left no port open.
}
