//go:build real

// Package clients runs other people's DHCP, TFTP and HTTP clients against the
// real bootd binary, in network namespaces.
package clients

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/bmc"
	"github.com/bootd/bootd/lab/image"
)

var (
	// interrupted ends on Ctrl-C, which fails every wait and so runs every cleanup.
	interrupted context.Context
	// Installed, these would take part in this machine's own start.
	dhclientPath, busyboxPath string
)

func TestMain(m *testing.M) {
	if err := prepare(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

func prepare() error {
	if err := lab.Enter(); err != nil {
		return err
	}
	interrupted, _ = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var errs [2]error
	dhclientPath, errs[0] = bmc.Program(interrupted, "isc-dhcp-client", "sbin/dhclient")
	busyboxPath, errs[1] = bmc.Program(interrupted, "busybox", "bin/busybox")
	return errors.Join(errs[:]...)
}

const (
	server      = "198.18.0.1"
	reservedMAC = "52:54:00:aa:bb:01"
	reservedIP  = "198.18.0.11"
	serverMode  = "dhcp: {mode: server, range: 198.18.0.100-198.18.0.199}\n"
)

// A rig is a network with a site, which has one reservation. Its methods fail the test.
type rig struct {
	*testing.T
	ctx     context.Context
	lab     *lab.Lab
	network *lab.Network
	box     *lab.Host
	bootd   *lab.Bootd
}

// newRig does not start bootd.
func newRig(t *testing.T, settings string) *rig {
	t.Parallel()
	ctx, cancel := context.WithTimeout(interrupted, 2*time.Minute)
	r := &rig{T: t, ctx: ctx}
	var err error
	r.lab, err = lab.New(image.Set{})
	r.must(err)
	t.Cleanup(func() {
		cancel()
		if t.Failed() {
			t.Log("\n" + r.lab.Tails(25))
		}
		r.must(r.lab.Close())
	})
	r.network = r.newNetwork()
	r.box = r.host(r.network, server+"/24")
	r.bootd, err = r.box.Bootd("")
	r.must(err)
	r.must(r.bootd.Write("bootd.yaml", "interface: eth0\n"+settings))
	r.must(r.bootd.Write("profiles/w0.yaml", fmt.Sprintf("mac: %s\nrole: worker\nhostname: w0\nip: %s\n", reservedMAC, reservedIP)))
	return r
}

func (r *rig) serve() {
	r.Helper()
	r.must(r.bootd.Serve(r.ctx))
}

func (r *rig) newNetwork() *lab.Network {
	r.Helper()
	network, err := r.lab.Network()
	r.must(err)
	return network
}

func (r *rig) host(network *lab.Network, address string) *lab.Host {
	r.Helper()
	host, err := r.lab.Host(network, netip.MustParsePrefix(address))
	r.must(err)
	return host
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) run(host *lab.Host, command ...string) string {
	r.Helper()
	output, err := host.Run(r.ctx, command...)
	r.must(err)
	return output
}

func (r *rig) ip(host *lab.Host, arguments string) {
	r.Helper()
	r.run(host, strings.Fields("ip "+arguments)...)
}

func (r *rig) start(host *lab.Host, command ...string) *lab.Program {
	r.Helper()
	program, err := host.Start(command...)
	r.must(err)
	return program
}

func (r *rig) wait(program *lab.Program) (status int, lines []string) {
	r.Helper()
	status, lines, err := program.Wait(r.ctx)
	r.must(err)
	return status, lines
}

// expect waits for a line, and gives the pattern's groups.
func (r *rig) expect(log *lab.Log, pattern string) []string {
	r.Helper()
	match, err := log.Expect(r.ctx, pattern)
	r.must(err)
	return match[1:]
}

func (r *rig) file(text string) string {
	r.Helper()
	path := filepath.Join(r.TempDir(), "file")
	// A process that another test starts meanwhile would hold the file open for
	// writing, and a script could then not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	r.must(os.WriteFile(path, []byte(text), 0o755))
	return path
}

// watch hooks nftables rules to all that a host's eth0 receives, before any reassembly.
func (r *rig) watch(host *lab.Host, rules string) {
	r.Helper()
	r.run(host, "nft", "-f", r.file("table ip lab {\nchain in {\ntype filter hook prerouting priority -500\n"+rules+"\n}\n}\n"))
}

// packets gives the count of the rule with a comment.
func (r *rig) packets(host *lab.Host, comment string) string {
	r.Helper()
	rules := r.run(host, "nft", "list", "ruleset")
	match := regexp.MustCompile(`packets (\d+) .*"` + comment + `"`).FindStringSubmatch(rules)
	if match == nil {
		r.Fatalf("no rule counts %s:\n%s", comment, rules)
	}
	return match[1]
}

func equal[T comparable](r *rig, what string, got, want T) {
	r.Helper()
	if got != want {
		r.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func matches(r *rig, what, got, pattern string) {
	r.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		r.Fatalf("%s: got %q, want a match of %q", what, got, pattern)
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for !holds() {
		select {
		case <-r.ctx.Done():
			r.Fatalf("waiting for %s: %v", what, context.Cause(r.ctx))
		case <-time.After(20 * time.Millisecond):
		}
	}
}
