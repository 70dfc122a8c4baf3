package dhcp

import (
	"context"
	"net/netip"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/bootd/bootd/boot"
)

// skipDiscovery is option 43 with PXE_DISCOVERY_CONTROL set to "fetch the file
// in this offer".
var skipDiscovery = []byte{6, 1, 8, 255}

// answerAsProxy adds a boot file to the address that another server offers.
func (p *port) answerAsProxy(_ context.Context, m *message) {
	switch {
	case m.Client == nil:
		p.ignore(m, "not booting")
	case m.kind == dhcpv4.MessageTypeDiscover:
		p.sendBootFile(m, dhcpv4.MessageTypeOffer, m.replyTo())
	case m.kind == dhcpv4.MessageTypeRequest:
		p.locateLater(m)
	default:
		p.ignore(m, "it is for the DHCP server")
	}
}

// answerAsBootServer replies to where the packet came from: port 68 for a
// BIOS, port 4011 for UEFI.
func (p *port) answerAsBootServer(_ context.Context, m *message) {
	switch {
	case m.Client == nil:
		p.ignore(m, "not booting")
	case m.kind != dhcpv4.MessageTypeRequest && m.kind != dhcpv4.MessageTypeInform:
		p.ignore(m, "port 4011 takes only REQUEST and INFORM")
	case !m.from.IsValid():
		p.ignore(m, "it has no address to reply to")
	default:
		if !m.Address.IsValid() && !m.via.IsValid() {
			m.Address = m.from.Addr()
		}
		p.later(m, func() {
			p.locate(m)
			p.sendBootFile(m, dhcpv4.MessageTypeAck, m.from)
		})
	}
}

func (p *port) sendBootFile(m *message, kind dhcpv4.MessageType, to netip.AddrPort) {
	reply := p.newReply(m, kind)
	if !p.setBootFile(reply, m) {
		p.ignore(m, "it gets no boot file")
		return
	}
	if !m.Client.HTTP {
		setOption(reply, dhcpv4.OptionClassIdentifier, []byte(classPXE))
	}
	// Older EDK II drops a proxy's offer that has option 43.
	if m.Client.Firmware == boot.BIOS {
		setOption(reply, dhcpv4.OptionVendorSpecificInformation, skipDiscovery)
	}
	if kind == dhcpv4.MessageTypeOffer && m.via.IsValid() {
		// The relay would unicast to yiaddr, which is zero.
		reply.SetBroadcast()
	}
	p.send(m, reply, to)
}

func (p *port) locate(m *message) {
	if m.Client != nil && m.Address.IsValid() {
		p.Booter.Located(m.Request)
	}
}

func (p *port) locateLater(m *message) {
	p.later(m, func() { p.locate(m) })
}
