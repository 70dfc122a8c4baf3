package appliance

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"strings"
	"syscall"

	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/tftp"
)

const (
	dhcpPort = 67
	tftpPort = 69
	pxePort  = 4011

	capabilities = "run bootd as root, or give it the capabilities with `setcap cap_net_bind_service,cap_net_raw+ep` on its binary"
)

// Sockets is where machines reach bootd. DHCP and PXE are nil in mode off.
type Sockets struct {
	DHCP, PXE, TFTP *net.UDPConn
	HTTP            net.Listener
	// Admin may be nil, and is then opened as soon as it is free.
	Admin    net.Listener
	Services Services
	// Probe is nil unless bootd hands out addresses on an Ethernet.
	Probe     *probe.Addresses
	Interface net.Interface
}

// Listen completes the settings from their interface, and opens its ports.
func Listen(cfg *config.Config) (Sockets, error) {
	iface, err := Resolve(cfg)
	if err != nil {
		return Sockets{}, err
	}
	s := Sockets{Interface: *iface}
	if err := s.open(cfg); err != nil {
		s.close()
		return Sockets{}, err
	}
	return s, nil
}

// Resolve completes the settings from their interface.
func Resolve(cfg *config.Config) (*net.Interface, error) {
	iface, err := findInterface(cfg.Interface)
	if err != nil {
		return nil, err
	}
	addresses := ipv4Of(*iface)
	if len(addresses) == 0 {
		return nil, fmt.Errorf("interface %s has no IPv4 address: give it one, as in `ip addr add 192.0.2.1/24 dev %[1]s`", iface.Name)
	}
	return iface, cfg.Resolve(addresses)
}

func (s *Sockets) open(cfg *config.Config) (err error) {
	if cfg.DHCP.Mode != config.ModeOff {
		const cure = "stop the DHCP server on this box, or set `dhcp.mode: off` and let it point machines at bootd"
		if s.DHCP, err = dhcp.Listen(cfg.Interface, dhcpPort); err != nil {
			return explain(err, "DHCP", dhcpPort, cure)
		}
		if s.PXE, err = dhcp.Listen(cfg.Interface, pxePort); err != nil {
			return explain(err, "PXE", pxePort, cure)
		}
	}
	if cfg.DHCP.Mode == config.ModeServer && s.Interface.Flags&net.FlagBroadcast != 0 {
		if s.Probe, err = probe.Listen(&s.Interface, netip.PrefixFrom(cfg.Address, cfg.Network.CIDR.Bits())); err != nil {
			return fmt.Errorf("cannot probe addresses on %s (%w): %s", cfg.Interface, err, capabilities)
		}
	}
	if s.TFTP, err = tftp.Listen(netip.AddrPortFrom(cfg.Address, tftpPort)); err != nil {
		return explain(err, "TFTP", tftpPort, "stop the other TFTP server (`ss -ulpn` names it)")
	}
	if s.HTTP, err = listenTCP(cfg.Address, cfg.HTTPPort); err != nil {
		return explain(err, "HTTP", cfg.HTTPPort, "stop the program that has it (`ss -tlpn` names it), or set `http.port` in bootd.yaml")
	}
	return s.Services.open(cfg)
}

func listenUDP(address netip.Addr, port uint16) (*net.UDPConn, error) {
	return net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(address, port)))
}

func listenTCP(address netip.Addr, port uint16) (net.Listener, error) {
	return net.Listen("tcp4", netip.AddrPortFrom(address, port).String())
}

func (s *Sockets) close() {
	s.Services.close()
	for _, conn := range []*net.UDPConn{s.DHCP, s.PXE, s.TFTP} {
		if conn != nil {
			_ = conn.Close()
		}
	}
	if s.Probe != nil {
		_ = s.Probe.Close()
	}
	for _, l := range []net.Listener{s.HTTP, s.Admin} {
		if l != nil {
			_ = l.Close()
		}
	}
}

func explain(err error, service string, port uint16, ifBusy string) error {
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%s port %d is in use: %s", service, port, ifBusy)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("no permission to open %s port %d: %s", service, port, capabilities)
	}
	return fmt.Errorf("cannot open %s port %d: %w", service, port, err)
}

func findInterface(name string) (*net.Interface, error) {
	problem := "no interface is set, and bootd never guesses one"
	if name != "" {
		iface, err := net.InterfaceByName(name)
		if err == nil {
			return iface, nil
		}
		problem = fmt.Sprintf("there is no interface %q", name)
	}
	all, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var choices []string
	for _, iface := range all {
		choice := iface.Name
		if addresses := ipv4Of(iface); len(addresses) > 0 {
			choice += " (" + addresses[0].String() + ")"
		}
		choices = append(choices, choice)
	}
	return nil, fmt.Errorf("%s: set `interface` in bootd.yaml, or --interface, to the one on the PXE VLAN; this box has %s", problem, strings.Join(choices, ", "))
}

func ipv4Of(iface net.Interface) []netip.Prefix {
	addresses, _ := iface.Addrs()
	var prefixes []netip.Prefix
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().Is4() {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}
