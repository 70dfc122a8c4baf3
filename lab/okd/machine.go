package okd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab"
)

// A Machine is a simulated server: a network namespace, with a disk that holds
// only a stamp and a config. It boots from the network first.
type Machine struct {
	MAC net.HardwareAddr

	cluster *Cluster
	host    *lab.Host
	serial  string
	dir     string
	power   power
	uplink  netip.Addr
	writes  atomic.Int32
	starts  atomic.Int32
	keyLost atomic.Bool
	runs    atomic.Value
	agent   atomic.Pointer[kubelet]
	// next is the cluster of its next install, if that is another.
	next atomic.Pointer[Cluster]

	// These are the disk, and belong to the boot that is running.
	stamp    *inventory.Stamp
	ignition []byte
	// firstBoot has the installer's arguments, whose network the first boot gets.
	firstBoot kargs
	system    *system
	// wasBootstrap is true if the last write replaced this cluster's bootstrap install.
	wasBootstrap bool
}

// A boot lasts from one reset of a machine to the next.
type boot struct {
	*Machine
	id      string
	ctx     context.Context
	reset   context.CancelCauseFunc
	running sync.WaitGroup
	lease   lease
	onPrem  onPrem
}

var errReboot = errors.New("rebooting")

// Machine adds a machine that is large enough for any role, with its power off.
func (c *Cluster) Machine() (*Machine, error) {
	c.count++
	m := &Machine{MAC: net.HardwareAddr{0x52, 0x54, 0, 0xaa, 0xbb, c.count}, cluster: c, serial: fmt.Sprintf("SIM-%04d", c.count)}
	m.runs.Store(Nothing)
	m.dir = filepath.Join(c.dir, m.serial)
	var err error
	// A host must start with an address. Each boot removes it.
	m.host, err = c.lab.Host(c.network, netip.MustParsePrefix("203.0.113.1/32"))
	return m, err
}

// Writes gives the number of times that the disk was written.
func (m *Machine) Writes() int { return int(m.writes.Load()) }

// A Program is where a boot has ended up.
type Program string

// The programs. A machine that is off, starting or installing runs Nothing.
const (
	Nothing   Program = "nothing"
	Discovery Program = "discovery"
	NoKubelet Program = "its system, without a kubelet"
	Kubelet   Program = "a kubelet"
)

// Runs says what the machine runs now.
func (m *Machine) Runs() Program { return m.runs.Load().(Program) }

// run boots the machine again and again, until ctx ends or it switches itself off.
func (m *Machine) run(ctx context.Context, c *Cluster) {
	for sleep(ctx, pace) {
		b, writes := &boot{Machine: m, id: rand.Text()}, m.Writes()
		b.ctx, b.reset = context.WithCancelCause(ctx)
		b.reset(b.start())
		b.running.Wait()
		m.runs.Store(Nothing)
		if m.Writes() > writes {
			m.followDisk()
		}
		err := context.Cause(b.ctx)
		if isFault(err) {
			c.stop(faultf("%s: %w", m.serial, err))
		} else if c.ctx.Err() == nil {
			b.note("%v", err)
		}
		switch {
		case errors.Is(err, errPowerOff):
			return
		case errors.Is(err, errHalt):
			if err := m.onNIC(flush); err != nil {
				c.stop(fault{err})
			}
			<-ctx.Done()
		}
	}
}

func (b *boot) note(format string, args ...any) {
	b.cluster.note("%s: %s", b.serial, fmt.Sprintf(format, args...))
}

func (b *boot) retry(try func() error) error { return b.cluster.retry(b.ctx, b.serial, try) }

// spawn runs a service. The boot ends if it fails.
func (b *boot) spawn(service func() error) {
	b.running.Go(func() {
		if err := service(); err != nil {
			b.reset(err)
		}
	})
}

// start returns when the machine is to be reset.
func (b *boot) start() error {
	if err := b.onNIC(func(link netlink.Link) error { return netlink.LinkSetHardwareAddr(link, b.MAC) }); err != nil {
		return fault{err}
	}
	args, err := b.netboot()
	switch {
	case isFault(err):
		return err
	case args.get("bootd.url") != "":
		return b.discovery(args)
	case args != nil:
		return b.live(args)
	case b.stamp == nil:
		return errors.Join(errors.New("nothing to boot"), err)
	}
	return b.fromDisk()
}

func (m *Machine) onNIC(change func(netlink.Link) error) error {
	return m.host.Within(func() error {
		link, err := netlink.LinkByName("eth0")
		if err != nil {
			return err
		}
		return change(link)
	})
}

func (b *boot) inventory() inventory.Inventory {
	disk := inventory.Disk{Name: "sda", Serial: b.serial + "-DISK", SizeBytes: 480e9, Transport: "sata", Contents: inventory.Empty}
	if b.stamp != nil {
		disk.Contents, disk.Stamp = inventory.CoreOS, b.stamp
	}
	return inventory.Inventory{
		SchemaVersion: inventory.SchemaVersion, BootID: b.id, Time: time.Now(),
		System:      inventory.System{Vendor: lab.Vendor, Product: "simulated machine", Serial: b.serial},
		CPU:         inventory.CPU{Architecture: "x86_64", Threads: 8, Cores: 4, Level: 3},
		MemoryBytes: 32 << 30,
		Firmware:    inventory.Firmware{Mode: "bios"},
		Interfaces:  []inventory.Interface{{Name: "eth0", MAC: b.MAC.String(), Carrier: new(true)}},
		Disks:       []inventory.Disk{disk},
	}
}
