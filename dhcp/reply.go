package dhcp

import (
	"fmt"
	"math"
	"net"
	"net/netip"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
)

// maxFileField is the longest name that the header's file field holds.
const maxFileField = 127

func (p *port) newReply(m *message, kind dhcpv4.MessageType) *dhcpv4.DHCPv4 {
	reply := &dhcpv4.DHCPv4{
		OpCode:        dhcpv4.OpcodeBootReply,
		HWType:        m.packet.HWType,
		TransactionID: m.packet.TransactionID,
		Flags:         m.packet.Flags,
		GatewayIPAddr: m.packet.GatewayIPAddr,
		ClientHWAddr:  m.packet.ClientHWAddr,
	}
	if kind == dhcpv4.MessageTypeAck && m.Renewing {
		reply.ClientIPAddr = m.packet.ClientIPAddr
	}
	reply.UpdateOption(dhcpv4.OptMessageType(kind))
	reply.UpdateOption(dhcpv4.OptServerIdentifier(p.Address.AsSlice()))
	echo(reply, m, dhcpv4.OptionClientIdentifier)      // RFC 6842
	echo(reply, m, dhcpv4.OptionRelayAgentInformation) // RFC 3046
	return reply
}

func echo(reply *dhcpv4.DHCPv4, m *message, code dhcpv4.OptionCode) {
	setOption(reply, code, m.packet.Options.Get(code))
}

// setOption leaves out an empty option, which strict clients reject.
func setOption(reply *dhcpv4.DHCPv4, code dhcpv4.OptionCode, value []byte) {
	if len(value) > 0 {
		reply.Options[code.Code()] = value
	}
}

func setAddresses(reply *dhcpv4.DHCPv4, code dhcpv4.OptionCode, addresses ...netip.Addr) {
	var value []byte
	for _, address := range addresses {
		if address = address.Unmap(); address.Is4() {
			value = append(value, address.AsSlice()...)
		}
	}
	setOption(reply, code, value)
}

func setSettings(reply *dhcpv4.DHCPv4, lease Lease) {
	setOption(reply, dhcpv4.OptionSubnetMask, net.CIDRMask(lease.Address.Bits(), 32))
	setAddresses(reply, dhcpv4.OptionRouter, lease.Gateway)
	setAddresses(reply, dhcpv4.OptionDomainNameServer, lease.DNS...)
	setAddresses(reply, dhcpv4.OptionNTPServers, lease.NTP...)
	setOption(reply, dhcpv4.OptionHostName, []byte(lease.Hostname))
	setOption(reply, dhcpv4.OptionDomainName, []byte(lease.Domain))
}

func setLease(reply *dhcpv4.DHCPv4, lease Lease) {
	reply.YourIPAddr = lease.Address.Addr().AsSlice()
	duration := min(lease.Duration, math.MaxUint32*time.Second)
	reply.UpdateOption(dhcpv4.OptIPAddressLeaseTime(duration))
	// RFC 2131 section 4.4.5.
	reply.UpdateOption(dhcpv4.OptRenewTimeValue(duration / 2))
	reply.UpdateOption(dhcpv4.OptRebindingTimeValue(duration / 8 * 7))
	setSettings(reply, lease)
}

// setBootFile asks the Booter, and reports whether it named a file.
func (p *port) setBootFile(reply *dhcpv4.DHCPv4, m *message) bool {
	if m.Client == nil {
		return false
	}
	file := p.Booter.BootFile(m.Request)
	if file == "" {
		return false
	}
	reply.ServerIPAddr = p.Address.AsSlice()
	// Some firmware reads only the header, and some reads option 67 up to a
	// NUL, whatever its length says.
	if len(file) <= maxFileField {
		reply.BootFileName = file
	}
	setOption(reply, dhcpv4.OptionBootfileName, []byte(file+"\x00"))
	echo(reply, m, dhcpv4.OptionClientMachineIdentifier)
	if m.Client.HTTP {
		setOption(reply, dhcpv4.OptionClassIdentifier, []byte(classHTTP))
	}
	return true
}

// encode leaves out what the client misses least until the reply fits in limit.
func encode(reply *dhcpv4.DHCPv4, limit int) ([]byte, error) {
	data := reply.ToBytes()
	for _, code := range []dhcpv4.OptionCode{
		dhcpv4.OptionBootfileName,
		dhcpv4.OptionClientMachineIdentifier,
		dhcpv4.OptionNTPServers,
		dhcpv4.OptionDomainName,
		dhcpv4.OptionClientIdentifier,
		dhcpv4.OptionHostName,
		dhcpv4.OptionDomainNameServer,
		dhcpv4.OptionRelayAgentInformation, // RFC 3046 section 2.2
	} {
		if len(data) <= limit {
			break
		}
		if code != dhcpv4.OptionBootfileName || reply.BootFileName != "" {
			reply.DeleteOption(code)
			data = reply.ToBytes()
		}
	}
	if len(data) > limit {
		return nil, fmt.Errorf("the reply has %d bytes and the client takes %d: shorten the boot file's name", len(data), limit)
	}
	return data, nil
}
