// Package config reads bootd.yaml into valid, typed settings.
package config

import (
	"encoding/binary"
	"net/netip"
	"time"
)

// Config is a site's settings, with defaults applied.
type Config struct {
	Interface string
	// Address is the one that machines are told, and Box is this box's own on Interface.
	// They are set by Resolve, and differ only with Failover.
	Address, Box netip.Addr
	Failover     Failover
	// Etcd is nil for a store in bbolt.
	Etcd     *Etcd
	Network  Network
	DHCP     DHCP
	HTTPPort uint16
	// TFTPBlockSize lowers the size of TFTP's blocks, unless it is 0.
	TFTPBlockSize int
	// SecureBoot is the default for hosts whose profiles do not say.
	SecureBoot bool
	// Loaders name files in assets/loaders to offer in place of bootd's own.
	Loaders []string
	// KernelArgs are more arguments for discovery and the installer, on every machine.
	KernelArgs []string
	// Admin is where the dashboard and the API listen. It is zero when off.
	Admin netip.AddrPort
	// AdminNames are more names that the admin address goes by.
	AdminNames []string
	// AdminTokenFile is an absolute path, or empty.
	AdminTokenFile string
	AdminTLS       TLS
	Discovery      Discovery
	SSHKeys        []string
	Install        Install
	Notify         []Webhook
	// Cluster is nil if the site names none. Among several it is the first, or in a
	// view from [Config.Of] the one that the view is of.
	Cluster *Cluster
	// clusters is nil unless there are several.
	clusters []*Cluster
	view     bool

	// lines says where each setting was written, for Resolve's errors.
	lines map[string]int
	text  string
}

// Network is what nodes are told, in every DHCP mode.
type Network struct {
	CIDR    netip.Prefix
	Gateway netip.Addr
	DNS     []netip.Addr
	NTP     []netip.Addr
	// Forwarders resolve the names that bootd's DNS does not have.
	Forwarders []netip.Addr
	// VLAN is the PXE VLAN if machines must tag it, or else 0.
	VLAN int
}

// Mode is bootd's part in DHCP.
type Mode string

// The DHCP modes.
const (
	ModeProxy  Mode = "proxy"
	ModeServer Mode = "server"
	ModeOff    Mode = "off"
)

// DHCP is the dhcp section.
type DHCP struct {
	Mode Mode
	// Range is the pool on bootd's own network; it is zero without one.
	Range     Range
	LeaseTime time.Duration
	// Subnets are the networks behind relays.
	Subnets []Subnet
}

// Range is the addresses from First to Last, both included.
type Range struct {
	First, Last netip.Addr
}

// Size counts the addresses. The zero Range has none.
func (r Range) Size() int {
	if !r.First.IsValid() {
		return 0
	}
	return int(binary.BigEndian.Uint32(r.Last.AsSlice())-binary.BigEndian.Uint32(r.First.AsSlice())) + 1
}

// Subnet is a network that machines boot on.
type Subnet struct {
	CIDR    netip.Prefix
	Range   Range
	Gateway netip.Addr
}

// Image is a choice of discovery image.
type Image string

// The discovery images.
const (
	ImageAuto      Image = "auto"
	ImageKickstart Image = "kickstart"
	ImageBuiltin   Image = "builtin"
)

// Discovery is the discovery section. Empty paths mean this box's newest kernel.
type Discovery struct {
	Image   Image
	Kernel  string
	Modules string
	// IgnoreUnknown serves only the machines that have a profile or an install.
	IgnoreUnknown bool
}

// Install is the install section.
type Install struct {
	// WarnOnly lets undersized hardware install.
	WarnOnly bool
	// ManualReboot leaves restarting machines to the operator.
	ManualReboot bool
	// Build is the SCOS build to install; empty means the one in cluster/build,
	// else the highest.
	Build string
}

// Cluster is the cluster section, or an item of `clusters:`.
type Cluster struct {
	// item is such as clusters[0], or "" for the section.
	item string

	Name           string
	BaseDomain     string
	Release        string
	APIAddress     netip.Addr
	IngressAddress netip.Addr
	AppsDomain     string
	// BareMetal is true for `platform: baremetal`, on which the nodes hold those two addresses.
	BareMetal bool
	// ControlPlanes is how many control-plane hosts bootstrap waits for.
	ControlPlanes int
	// ManualCSRs leaves the nodes' certificate requests to the operator.
	ManualCSRs bool
	// ownAPI and ownIngress are true for an address that is on bootd's interface.
	ownAPI, ownIngress bool
	// PullSecret, TrustBundle and Installer are absolute paths, or empty.
	PullSecret, TrustBundle, Installer string
	Proxy                              Proxy
	Mirrors                            []Mirror
}

// Domain gives the domain of the cluster's own names.
func (c *Cluster) Domain() string { return c.Name + "." + c.BaseDomain }

// Subnets gives bootd's own network first, then those behind relays.
func (c *Config) Subnets() []Subnet {
	own := Subnet{CIDR: c.Network.CIDR, Range: c.DHCP.Range, Gateway: c.Network.Gateway}
	return append([]Subnet{own}, c.DHCP.Subnets...)
}

// Networks gives the prefixes of the subnets.
func (c *Config) Networks() (networks []netip.Prefix) {
	for _, subnet := range c.Subnets() {
		networks = append(networks, subnet.CIDR)
	}
	return networks
}

// Contains reports whether addr is in the range. A zero range is empty.
func (r Range) Contains(addr netip.Addr) bool {
	return r.First.IsValid() && r.First.Compare(addr) <= 0 && addr.Compare(r.Last) <= 0
}

func (r Range) String() string { return r.First.String() + "-" + r.Last.String() }

// IsHost reports whether a machine on the subnet can have addr: it is inside,
// and is neither the network's address nor its broadcast address.
func (s Subnet) IsHost(addr netip.Addr) bool {
	if s.CIDR.Bits() >= 31 { // RFC 3021
		return s.CIDR.Contains(addr)
	}
	return s.CIDR.Contains(addr) && s.CIDR.Contains(addr.Prev()) && s.CIDR.Contains(addr.Next())
}

// SubnetOf gives the subnet that has an address, if bootd serves one.
func (c *Config) SubnetOf(addr netip.Addr) (Subnet, bool) {
	for _, s := range c.Subnets() {
		if s.CIDR.Contains(addr) {
			return s, true
		}
	}
	return Subnet{}, false
}
