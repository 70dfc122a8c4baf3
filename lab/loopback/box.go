package loopback

import (
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/appliance"
	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/internal/site/config"
)

// standardPorts are those that bootd opens on its own address by default.
var standardPorts = []uint16{53, 69, 80, 123, 443, 6443, 8080, 8081, 22623}

var boxes atomic.Uint32

// Box is an address in 127/8, with ports that need no privileges.
type Box struct {
	own   netip.Prefix
	first uint16
	// link stands in for the kernel's neighbour table, which loopback lacks.
	link *sync.Map
}

// NewBox takes its ports from below those that the kernel hands out, so that they
// stay free while bootd restarts.
func NewBox(own netip.Prefix) Box {
	block := (uint32(os.Getpid())*101 + boxes.Add(1)) % 2000
	return Box{own, uint16(10000 + int(block)*len(standardPorts)), &sync.Map{}}
}

// At gives what stands for a standard port. DHCP's, which are not opened on one
// address, have port 0.
func (b Box) At(standard uint16) netip.AddrPort {
	i := slices.Index(standardPorts, standard)
	if i < 0 {
		return netip.AddrPortFrom(b.own.Addr(), 0)
	}
	return netip.AddrPortFrom(b.own.Addr(), b.first+uint16(i))
}

// Host gives the appliance as it runs on the box. A port that bootd.yaml sets is kept.
func (b Box) Host(a appliance.Appliance) appliance.Appliance {
	a.Port = func(standard uint16) uint16 { return b.At(standard).Port() }
	a.Link = func(name string) (probe.Link, error) {
		link, err := probe.FindLink(name)
		link.Addresses = []netip.Prefix{b.own}
		return link, err
	}
	a.Neighbour = b.neighbour
	a.Override = func(cfg config.Config) config.Config {
		if cfg.HTTPPort == 8080 {
			cfg.HTTPPort = b.At(8080).Port()
		}
		if cfg.Admin == config.DefaultAdmin {
			cfg.Admin = b.At(8081)
		}
		return cfg
	}
	return a
}

// Connect puts an address on the box's link, at the MAC that at gives each time. With
// a zero MAC, it is behind a router.
func (b Box) Connect(address netip.Addr, at func() boot.MAC) { b.link.Store(address, at) }

func (b Box) neighbour(_ string, address netip.Addr) (mac boot.MAC, found bool, err error) {
	if at, connected := b.link.Load(address); connected {
		mac = at.(func() boot.MAC)()
	}
	return mac, mac.IsUnicast(), nil
}
