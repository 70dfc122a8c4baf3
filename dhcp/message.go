package dhcp

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/bootd/bootd/boot"
)

// Sub-options of option 82.
const (
	relayLinkSelection = 5  // RFC 3527
	relaySourcePort    = 19 // RFC 8357
)

var broadcast = netip.AddrPortFrom(netip.AddrFrom4([4]byte{255, 255, 255, 255}), dhcpv4.ClientPort)

// message is a client's packet, checked. An address that it lacks is invalid.
type message struct {
	Request
	packet *dhcpv4.DHCPv4
	kind   dhcpv4.MessageType
	from   netip.AddrPort
	// server is the one that the client has chosen.
	server netip.Addr
	// via is where the relay that forwarded the packet takes replies.
	via netip.AddrPort
}

func parse(data []byte, from netip.AddrPort) (*message, error) {
	// Some clients leave out the End option, without which the library fails.
	packet, err := dhcpv4.FromBytes(append(slices.Clip(data), dhcpv4.OptionEnd.Code()))
	if err != nil {
		return nil, err
	}
	if packet.OpCode != dhcpv4.OpcodeBootRequest {
		return nil, errors.New("not a request")
	}
	if packet.HWType != iana.HWTypeEthernet || len(packet.ClientHWAddr) != len(boot.MAC{}) {
		return nil, errors.New("not from an Ethernet client")
	}
	m := &message{
		Request: Request{MAC: boot.MAC(packet.ClientHWAddr), Client: bootingClient(packet)},
		packet:  packet,
		kind:    packet.MessageType(),
		from:    netip.AddrPortFrom(hostAddress(from.Addr().AsSlice()), from.Port()),
		server:  hostAddress(packet.Options.Get(dhcpv4.OptionServerIdentifier)),
	}
	m.UUIDs = uuids(packet.Options.Get(dhcpv4.OptionClientMachineIdentifier))
	if !m.MAC.IsUnicast() {
		return nil, fmt.Errorf("%s is not one NIC's address", m.MAC)
	}

	// Option 50 comes first: some clients that ask for a new address still
	// have the old one in ciaddr.
	ciaddr := hostAddress(packet.ClientIPAddr)
	m.Address = hostAddress(packet.Options.Get(dhcpv4.OptionRequestedIPAddress))
	if !m.Address.IsValid() || m.kind == dhcpv4.MessageTypeRelease || m.kind == dhcpv4.MessageTypeInform {
		m.Address = ciaddr
	}
	m.Renewing = ciaddr.IsValid() && m.Address == ciaddr

	if !packet.GatewayIPAddr.IsUnspecified() {
		if err := m.readRelay(); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *message) readRelay() error {
	m.Relay = hostAddress(m.packet.GatewayIPAddr)
	if !m.Relay.IsValid() {
		return fmt.Errorf("%s cannot be a relay", m.packet.GatewayIPAddr)
	}
	info := subOptions(m.packet, dhcpv4.OptionRelayAgentInformation)
	m.via = netip.AddrPortFrom(m.Relay, dhcpv4.ServerPort)
	if _, ok := info[relaySourcePort]; ok {
		m.via = netip.AddrPortFrom(m.Relay, m.from.Port())
	}
	// In an EVPN fabric giaddr is the switch's loopback, not the client's subnet.
	if link := hostAddress(info[relayLinkSelection]); link.IsValid() {
		m.Relay = link
	}
	return nil
}

// replyTo follows RFC 2131 section 4.1, but broadcasts to a client with no
// address whatever its flag says, since that client cannot answer ARP.
func (m *message) replyTo() netip.AddrPort {
	switch {
	case m.via.IsValid():
		return m.via
	case m.Renewing && m.kind != dhcpv4.MessageTypeDiscover:
		return netip.AddrPortFrom(m.Address, dhcpv4.ClientPort)
	}
	return broadcast
}

// replyLimit gives the largest UDP payload that the client takes. Firmware
// claims up to 65280 bytes, and cannot join fragments.
func (m *message) replyLimit() int {
	const least, most, headers = 576, 1500, 28
	claimed, _ := m.packet.MaxMessageSize()
	return min(max(int(claimed), least), most) - headers
}

// hostAddress gives ip if a single IPv4 host could have it.
func hostAddress(ip net.IP) netip.Addr {
	addr, _ := netip.AddrFromSlice(ip.To4())
	if addr.IsUnspecified() || addr.IsMulticast() || addr == broadcast.Addr() {
		return netip.Addr{}
	}
	return addr
}

// subOptions gives those that come before any fault in the option.
func subOptions(packet *dhcpv4.DHCPv4, code dhcpv4.OptionCode) dhcpv4.Options {
	options := dhcpv4.Options{}
	_ = options.FromBytes(packet.Options.Get(code))
	return options
}
