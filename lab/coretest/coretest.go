// Package coretest runs bootd's core inside a test, with no port and on a disk in
// memory. Machines send it their events directly.
package coretest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/core"
	"github.com/bootd/bootd/internal/failover"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/loopback"
	"github.com/bootd/bootd/lab/memstore"
)

// Server is a site's settings with bootd as the DHCP server of 198.18.0.0/24.
const Server = "network: {gateway: 198.18.0.254, dns: 198.18.0.53}\ndhcp: {mode: server, range: 198.18.0.100-198.18.0.199}\n"

// Site is a site that is ready to install, and its core. Nothing runs in the
// background but the store, unless the test calls Background.
type Site struct {
	*core.Core
	*testing.T
	Dir        string
	Disk       *memstore.Backend
	RuntimeDir string
	// Shared is the way to Disk of a site that has a Box.
	Shared *memstore.Shared
	// The rest may be set before Restart. With Box, the site is that box of a group.
	Address    netip.Prefix
	Box        netip.Addr
	Neighbours map[netip.Addr]boot.MAC
	Scrape     func(context.Context, netip.Addr) (*inventory.Inventory, error)
	Log        zerolog.Logger

	skew atomic.Int64
	stop func()
}

// New opens a site with these settings.
func New(t *testing.T, settings string) *Site {
	files := loopback.NewSite(t)
	s := &Site{T: t, Dir: files.Dir, Disk: &memstore.Backend{}, RuntimeDir: files.RuntimeDir, stop: func() {}}
	s.Address = netip.MustParsePrefix("198.18.0.1/24")
	s.Write("bootd.yaml", settings)
	s.Must(os.Mkdir(s.Path("state"), 0o700))
	s.Restart()
	t.Cleanup(func() { s.stop() })
	return s
}

// Must fails the test on an error.
func (s *Site) Must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// Now is the site's clock.
func (s *Site) Now() time.Time { return time.Now().Add(time.Duration(s.skew.Load())) }

// Pass moves the clock on.
func (s *Site) Pass(d time.Duration) { s.skew.Add(int64(d)) }

// Restart stops bootd in good order, and starts it again.
func (s *Site) Restart() {
	s.Helper()
	s.stop()
	cfg, err := config.Load(s.Dir)
	s.Must(err)
	s.Must(cfg.Resolve([]netip.Prefix{s.Address}))
	var group *failover.Group
	var backend store.Backend = s.Disk
	if s.Box.IsValid() {
		s.Shared = &memstore.Shared{Backend: s.Disk}
		backend = s.Shared
		group = failover.New(failover.Options{Settings: &config.Config{Box: s.Box}})
	}
	s.Core, err = core.Open(core.Options{
		Dir: s.Dir, Config: func() *config.Config { return cfg }, Backend: backend, Group: group, RuntimeDirs: []string{s.RuntimeDir},
		Agent: func(boot.Arch) ([]byte, error) { return nil, nil }, Scrape: s.Scrape, Now: s.Now, Log: s.Log,
		Neighbour: func(address netip.Addr) (boot.MAC, bool, error) {
			mac, found := s.Neighbours[address]
			return mac, found, nil
		},
	})
	s.Must(err)
	s.stop = sync.OnceFunc(s.Close)
}

// Crash starts bootd again without what it had not stored.
func (s *Site) Crash() {
	s.Helper()
	s.Disk.Fill()
	s.stop()
	s.Disk.Decide(nil)
	s.Restart()
}

// LoseDatabase starts bootd again with a new database.
func (s *Site) LoseDatabase() {
	s.Helper()
	s.stop()
	s.Disk = &memstore.Backend{}
	s.Restart()
}

// LoseState starts bootd again with an empty state directory.
func (s *Site) LoseState() {
	s.Helper()
	s.stop()
	s.Must(os.RemoveAll(s.Path("state")))
	s.Must(os.Mkdir(s.Path("state"), 0o700))
	s.LoseDatabase()
}

// Background runs a part of the core until the next restart.
func (s *Site) Background(run func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = run(ctx) })
	stop := s.stop
	s.stop = func() { cancel(); running.Wait(); stop() }
}

// Flush commits what is queued, and gives the outcome.
func (s *Site) Flush() error { return s.Store.Queue(func(*store.Tx) {}).Wait(s.Context()) }

// Eventually waits for a condition.
func (s *Site) Eventually(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Path gives the path of a file of the site.
func (s *Site) Path(name string) string { return filepath.Join(s.Dir, name) }

// Write saves a file of the site.
func (s *Site) Write(name, contents string) {
	s.Helper()
	s.Must(os.MkdirAll(filepath.Dir(s.Path(name)), 0o755))
	s.Must(os.WriteFile(s.Path(name), []byte(contents), 0o644))
}

// Order places an order for a host's plan as it stands, and does nothing in its cluster.
func (s *Site) Order(name string) error {
	plan, err := s.Ops.Plan(name)
	if err == nil {
		_, err = s.Fleet.Send(s.Context(), plan.Host.MAC(), host.Reinstall{OrderID: rand.Text(), Plan: plan.Plan})
	}
	return err
}

// Machine is large enough for any role, and has one disk.
type Machine struct {
	MAC      boot.MAC
	Hardware inventory.Inventory
	site     *Site
}

// Machine gives machine number n, with an empty disk.
func (s *Site) Machine(n byte) *Machine {
	m := &Machine{site: s, Hardware: inventory.Inventory{
		CPU: inventory.CPU{Threads: 8}, MemoryBytes: 32 << 30, System: inventory.System{Serial: fmt.Sprint("SYS", n)},
		Disks: []inventory.Disk{{Name: "vda", Serial: fmt.Sprint("DISK", n), SizeBytes: 480e9, Contents: inventory.Empty}},
	}}
	m.FitNIC(boot.MAC{2, 0, 0, 0, 0, n})
	return m
}

// FitNIC puts a NIC in place of the machine's own.
func (m *Machine) FitNIC(mac boot.MAC) {
	m.MAC, m.Hardware.Interfaces = mac, []inventory.Interface{{Name: "eth0", MAC: mac.String()}}
}

// File is where the machine's profile goes.
func (m *Machine) File() string { return "profiles/" + m.MAC.Dashes() + ".yaml" }

// SetProfile puts a profile in force, or with "" removes it.
func (m *Machine) SetProfile(text string) {
	m.site.Helper()
	if text == "" {
		m.site.Must(os.RemoveAll(m.site.Path(m.File())))
	} else {
		m.site.Write(m.File(), text)
	}
	m.site.Files.Refresh()
}

// CopyDisk gives the machine's disk the contents of another's.
func (m *Machine) CopyDisk(from *Machine) {
	disk := &m.Hardware.Disks[0]
	disk.Contents, disk.Stamp = from.Hardware.Disks[0].Contents, from.Hardware.Disks[0].Stamp
}

// Client is the machine as a neighbour on bootd's link.
func (m *Machine) Client() host.Client {
	return host.Client{Address: netip.AddrFrom4([4]byte{198, 18, 0, m.MAC[5]}), Tie: host.ByNeighbour}
}

func (m *Machine) boot() (fleet.View, *inventory.Inventory, error) {
	inv := m.Hardware
	inv.BootID, inv.Disks = rand.Text(), []inventory.Disk{m.Hardware.Disks[0]}
	v, err := m.site.Fleet.Meet(m.MAC, boot.AMD64)
	return v, &inv, err
}

// Discover boots the machine into discovery, whatever bootd would offer it.
func (m *Machine) Discover() error {
	_, inv, err := m.boot()
	if err == nil {
		_, err = m.site.Fleet.Send(m.site.Context(), m.MAC, host.Scraped{From: m.Client(), Inventory: inv})
	}
	return err
}

// Begin asks the guard, writes the disk if it may, and gives the report to send.
func (m *Machine) Begin() (host.Report, error) {
	m.site.Pass(host.ProfileDebounce)
	v, inv, err := m.boot()
	if err != nil {
		return host.Report{}, err
	}
	question := host.Guard{Ticket: v.Ticket, From: m.Client(), Inventory: inv, InstallID: rand.Text(), Config: host.Config{JSON: []byte("{}"), Hash: v.Ticket.Hash}}
	question.Config.SSHKey = "key of " + question.InstallID
	out, err := m.site.Fleet.Send(m.site.Context(), m.MAC, fleet.Guard{Guard: question, Arch: boot.AMD64})
	if err != nil {
		return host.Report{}, err
	}
	m.Hardware.Disks[0].Contents, m.Hardware.Disks[0].Stamp = inventory.CoreOS, &out.GoAhead.Stamp
	return host.Report{Ticket: v.Ticket, Result: inventory.Result{OK: true}, TPM: m.Hardware.TPMFingerprint()}, nil
}

// Install takes the machine through the guard, the write and the result.
func (m *Machine) Install() error {
	report, err := m.Begin()
	if err == nil {
		_, err = m.site.Fleet.Send(m.site.Context(), m.MAC, report)
	}
	return err
}

// Lease asks DHCP for an address, as a running system does.
func (m *Machine) Lease() (ipam.Assignment, error) {
	h, _ := m.site.Fleet.Brief(m.MAC)
	client := ipam.Client{MAC: m.MAC, MACs: h.MACs, Ordered: h.Ordered, Subnet: m.site.Fleet.Site().Config.Subnets()[0]}
	offer, err := m.site.IPAM.Offer(client, netip.Addr{})
	if err != nil {
		return offer, err
	}
	return m.site.IPAM.Grant(m.site.Context(), client, offer.Address)
}

// View gives the machine's host.
func (m *Machine) View() fleet.View {
	m.site.Helper()
	v, err := m.site.Fleet.Diagnosed(m.MAC)
	m.site.Must(err)
	return v
}

// Is checks the host's "state role hostname address", in which "-" stands for
// nothing, and that its reasons have each of some texts.
func (m *Machine) Is(want string, reasons ...string) {
	m.site.Helper()
	v := m.View()
	address, _ := v.IP.MarshalText()
	words := []string{string(v.State), string(v.Role), v.Hostname, string(address)}
	for i, word := range words {
		if word == "" {
			words[i] = "-"
		}
	}
	said := condition.Join(v.Reasons)
	if got := strings.Join(words, " "); got != want || len(reasons) == 0 && said != "" {
		m.site.Fatalf("%s is %q (%s), want %q", m.MAC, got, said, want)
	}
	for _, reason := range reasons {
		if !strings.Contains(said, reason) {
			m.site.Fatalf("%s has the reasons %q, which lack %q", m.MAC, said, reason)
		}
	}
}
