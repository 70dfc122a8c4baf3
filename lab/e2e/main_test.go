//go:build real

// Package e2e boots virtual machines against the real bootd binary.
package e2e

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"testing"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/image"
)

var (
	images image.Set
	// ctx ends on Ctrl-C, which fails every wait and so runs every cleanup.
	ctx context.Context
)

func TestMain(m *testing.M) {
	err := lab.Enter()
	if err == nil {
		ctx, _ = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		images, err = image.Build(ctx)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

// cores has a token for each machine that runs.
var cores = make(chan struct{}, 2)

// TestMachines starts each test when a core is free, the longest first. With
// t.Parallel a long one could start last and then run alone.
func TestMachines(t *testing.T) {
	var running sync.WaitGroup
	defer running.Wait()
	for _, test := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"UEFILifeAsDHCPServer", lifeAsDHCPServer},
		{"BIOSLifeAsProxy", lifeAsProxyBesideDnsmasq},
		{"InstallAgainstTheOdds", installAgainstTheOdds},
		{"SecureBoot", secureBoot},
		{"ServerWithABMC", serverWithABMC},
		{"RelayAndFirewall", relayAndFirewall},
		{"KickstartDiscovery", kickstartDiscovery},
		{"Erase", erase},
		{"SecureBootAsProxy", secureBootAsProxy},
		{"TaggedPort", taggedPort},
		{"SecondNICAsProxy", secondNICAsProxy},
		{"HTTPBootOnASlowLink", httpBootOnASlowLink},
		{"HTTPBootAsProxy", httpBootAsProxy},
		{"UEFIWithDHCPOff", uefiWithDHCPOff},
		{"BIOSLoaderWithDHCPOff", biosLoaderWithDHCPOff},
		{"ARM64", arm64},
		{"ARM64AsProxy", arm64AsProxy},
		{"ARM64HTTPBoot", arm64HTTPBoot},
		{"ARM64HTTPBootAsProxy", arm64HTTPBootAsProxy},
	} {
		cores <- struct{}{}
		running.Go(func() {
			defer func() { <-cores }()
			t.Run(test.name, test.run)
		})
	}
}

const (
	mac        = "52:54:00:aa:bb:01"
	secondMAC  = "52:54:00:aa:bb:02"
	profile    = "profiles/52-54-00-aa-bb-01"
	serverMode = "dhcp: {mode: server, range: 198.18.0.100-198.18.0.199}\n"
	gateway    = "network: {gateway: 198.18.0.254, dns: [198.18.0.53]}\n"
	mib        = 1 << 20
)

// A rig is a network with bootd and one machine. Its methods fail the test.
type rig struct {
	*testing.T
	lab      *lab.Lab
	network  *lab.Network
	host     *lab.Host
	bootd    *lab.Bootd
	hardware lab.Hardware
	machine  *lab.Machine
}

// newRig starts bootd, and leaves the machine's power off.
func newRig(t *testing.T, settings string, hardware lab.Hardware) *rig {
	r := newNetwork(t, images)
	r.serve(settings)
	r.addMachine(hardware)
	return r
}

// newNetwork gives a rig that has only its network and bootd's box.
func newNetwork(t *testing.T, images image.Set) *rig {
	r := &rig{T: t}
	var err error
	r.lab, err = lab.New(images)
	r.must(err)
	t.Cleanup(func() {
		if err := r.lab.Fault(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Log("\n" + r.lab.Tails(80))
		}
		r.must(r.lab.Close())
	})
	r.network, err = r.lab.Network()
	r.must(err)
	r.host, err = r.lab.Host(r.network, netip.MustParsePrefix("198.18.0.1/24"))
	r.must(err)
	return r
}

func (r *rig) serve(settings string) {
	var err error
	r.bootd, err = r.host.Bootd(lab.FastKernel + settings)
	r.must(err)
	r.must(r.bootd.Serve(ctx))
}

func (r *rig) addMachine(hardware lab.Hardware) {
	hardware.Serial, hardware.MemoryMiB = "LAB-0001", 2048
	hardware.CPUs = max(hardware.CPUs, 1)
	if hardware.NICs == nil {
		hardware.NICs = []lab.NIC{{MAC: mac, Network: r.network}}
	}
	r.hardware = hardware
	var err error
	r.machine, err = r.lab.Machine(hardware)
	r.must(err)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) run(args ...string) {
	r.Helper()
	_, err := r.bootd.Run(ctx, args...)
	r.must(err)
}

// console waits for a line, and gives the pattern's groups.
func (r *rig) console(pattern string) []string {
	r.Helper()
	match, err := r.machine.Console.Expect(ctx, pattern)
	r.must(err)
	r.Log(match[0])
	return match[1:]
}

func (r *rig) await(state string) lab.Details {
	r.Helper()
	details, err := r.bootd.AwaitState(ctx, mac, state)
	r.must(err)
	return details
}

func (r *rig) show() lab.Details {
	r.Helper()
	details, err := r.bootd.Show(ctx, mac)
	r.must(err)
	return details
}

func (r *rig) diskSum(serial string) string {
	r.Helper()
	sum, err := r.machine.DiskSum(serial)
	r.must(err)
	return sum
}

func equal[T comparable](r *rig, what string, got, want T) {
	r.Helper()
	if got != want {
		r.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}
