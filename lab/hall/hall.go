// Package hall simulates thousands of machines behind one DHCP relay. They speak
// the real protocols from their own addresses, and run nothing that they fetch.
package hall

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/lab"
)

// Settings is what bootd.yaml needs to serve a hall.
const Settings = `dhcp:
  mode: server
  subnets: [{cidr: 10.16.0.0/16, range: 10.16.0.10-10.16.255.250, gateway: 10.16.0.1}]
`

var (
	// Box is the address that bootd's box must have.
	Box    = netip.MustParsePrefix("198.18.0.1/24")
	router = netip.MustParsePrefix("198.18.0.254/24")
	subnet = netip.MustParsePrefix("10.16.0.0/16")
	giaddr = subnet.Addr().Next()
)

// A Hall is a router, and every address of the subnet behind it. One neighbour
// stands for all, as the kernel's ARP table is shared with the real machine.
type Hall struct {
	// Host has the router and the machines.
	Host *lab.Host
	// Retry is the time after which a machine first asks again; one second, as in iPXE.
	Retry time.Duration
	// Patience is how long a machine waits for any one answer before its boot fails.
	Patience time.Duration
	// Window is how many TFTP blocks a machine asks to get for each acknowledgement;
	// four, as in EDK II. With one it asks for no window, like a BIOS or GRUB.
	Window int
	// Silence, if it is set, is how long it waits on one connection before it makes another.
	Silence time.Duration

	relay *relay
}

// New puts a hall on the network of bootd's boxes.
func New(ctx context.Context, l *lab.Lab, network *lab.Network, boxes ...*lab.Host) (*Hall, error) {
	host, err := l.Host(network, router)
	if err != nil {
		return nil, err
	}
	// bootd would take an address that answers its ping to be in use.
	const script = `ip route add local "$0" dev lo && echo 1 >/proc/sys/net/ipv4/icmp_echo_ignore_all`
	if _, err := host.Run(ctx, "sh", "-ec", script, subnet.String()); err != nil {
		return nil, err
	}
	for _, box := range boxes {
		if err := box.Gateway(router.Addr()); err != nil {
			return nil, err
		}
	}
	conn, err := host.ListenUDP(netip.AddrPortFrom(giaddr, 67))
	if err != nil {
		return nil, err
	}
	relay, err := newRelay(conn)
	return &Hall{Host: host, Retry: time.Second, Patience: 30 * time.Second, Window: 4, relay: relay}, err
}

// Close stops the relay.
func (h *Hall) Close() { h.relay.close() }

// SlowestDHCP gives the longest wait for a DHCP reply since the last call, from
// the first time that its request was sent.
func (h *Hall) SlowestDHCP() time.Duration { return h.relay.takeSlowest() }

// Furnish gives a site images for discovery and SCOS, each file being size random
// bytes that are the same for every site, and a worker's profile for each machine.
func Furnish(ctx context.Context, b *lab.Bootd, size int, machines []*Machine) error {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // It never fails.
	err := errors.Join(
		importImages(ctx, b, data, "scos", "scos-9.0.1-0-live-kernel.x86_64", "scos-9.0.1-0-live-initramfs.x86_64.img", "scos-9.0.1-0-live-rootfs.x86_64.img"),
		importImages(ctx, b, data, "centos", "vmlinuz", "initrd.img", "install.img"))
	for _, m := range machines {
		if err == nil {
			err = b.Write(m.ProfileFile(), "role: worker\n")
		}
	}
	return err
}

func importImages(ctx context.Context, b *lab.Bootd, data []byte, kind string, names ...string) error {
	dir, err := os.MkdirTemp("", "bootd-hall-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o644); err != nil {
			return err
		}
	}
	_, err = b.Run(ctx, "assets", "import", kind, dir)
	return err
}

// persist tries until try has had its answer, at ever longer intervals, which
// try is to spend waiting.
func (h *Hall) persist(ctx context.Context, try func(wait time.Duration) (again bool, err error)) error {
	start := time.Now()
	for wait := h.Retry; ; wait = min(2*wait, 4*h.Retry) {
		again, err := try(wait)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !again:
			return err
		case time.Since(start) > h.Patience:
			return fmt.Errorf("given up after %s: %w", h.Patience, err)
		}
	}
}

func timedOut(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

// argument gives the value of a kernel argument in a script.
func argument(script, name string) string {
	for word := range strings.FieldsSeq(script) {
		if value, ok := strings.CutPrefix(word, name+"="); ok {
			return value
		}
	}
	return ""
}

// Bootstrapped gives a site the store of a cluster that takes workers.
func Bootstrapped(b *lab.Bootd) error {
	now, _ := json.Marshal(time.Now()) // Any time of today encodes.
	database := store.NewBolt(filepath.Join(b.Dir, "state"))
	_, _, err := database.Load()
	if err == nil {
		err = database.Commit(store.Records{
			"meta":           {"written": now[1 : len(now)-1]},
			store.Milestones: {lab.ClusterID + "/bootstrap-complete": now},
		})
	}
	return errors.Join(err, database.Close())
}
