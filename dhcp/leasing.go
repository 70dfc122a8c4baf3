package dhcp

import (
	"context"
	"errors"
	"fmt"

	"github.com/insomniacslk/dhcp/dhcpv4"
)

// answerAsServer follows RFC 2131 section 4.3.
func (p *port) answerAsServer(ctx context.Context, m *message) {
	switch {
	case m.kind == dhcpv4.MessageTypeDiscover:
		p.offer(m)
	case !m.Address.IsValid():
		p.ignore(m, "it names no address")
	case m.server.IsValid() && m.server != p.Address:
		p.overhear(m)
	case m.kind == dhcpv4.MessageTypeRequest:
		p.later(m, func() { p.grant(ctx, m) })
	case m.kind == dhcpv4.MessageTypeRelease:
		p.later(m, func() { p.Leases.Release(ctx, m.Request) })
	case m.kind == dhcpv4.MessageTypeDecline:
		p.later(m, func() { p.Leases.Decline(ctx, m.Request) })
	case m.kind == dhcpv4.MessageTypeInform:
		p.inform(m)
	default:
		p.ignore(m, "not a client's message type")
	}
}

func (p *port) offer(m *message) {
	lease, err := p.Leases.Offer(m.Request)
	if err != nil {
		p.unanswered(m, err)
		return
	}
	p.sendLease(m, dhcpv4.MessageTypeOffer, lease)
}

// overhear takes a message that is meant for another server.
func (p *port) overhear(m *message) {
	p.ignore(m, "it is for another server")
	if m.kind == dhcpv4.MessageTypeRequest {
		p.rivals.Warn().Stringer("server", m.server).Stringer("mac", m.MAC).
			Msg("another DHCP server answers on this network: stop it, or set dhcp.mode to proxy")
		p.locateLater(m)
	}
}

func (p *port) grant(ctx context.Context, m *message) {
	lease, err := p.Leases.Grant(ctx, m.Request)
	if errors.Is(err, ErrWrongAddress) || err == nil && lease.Address.Addr() != m.Address {
		p.refuse(m)
		return
	}
	// Before the ACK, so that the fetch which follows it has a known owner.
	p.locate(m)
	if err == nil {
		p.sendLease(m, dhcpv4.MessageTypeAck, lease)
	} else if ctx.Err() == nil {
		p.unanswered(m, err)
	}
}

// refuse never unicasts to the client, whose address may be of another subnet.
func (p *port) refuse(m *message) {
	reply := p.newReply(m, dhcpv4.MessageTypeNak)
	reply.UpdateOption(dhcpv4.OptMessage(ErrWrongAddress.Error()))
	to := broadcast
	if m.via.IsValid() {
		reply.SetBroadcast()
		to = m.via
	}
	p.send(m, reply, to)
}

func (p *port) inform(m *message) {
	settings, err := p.Leases.Settings(m.Request)
	if err != nil {
		p.unanswered(m, err)
		return
	}
	reply := p.newReply(m, dhcpv4.MessageTypeAck)
	setSettings(reply, settings)
	p.setBootFile(reply, m)
	p.send(m, reply, m.replyTo())
}

// sendLease does not say PXEClient, which would send firmware on to port 4011.
func (p *port) sendLease(m *message, kind dhcpv4.MessageType, lease Lease) {
	if !lease.Address.IsValid() || !lease.Address.Addr().Is4() {
		p.unanswered(m, fmt.Errorf("the lease of %q is not for an IPv4 address", lease.Address))
		return
	}
	reply := p.newReply(m, kind)
	setLease(reply, lease)
	if p.setBootFile(reply, m) && m.packet.Options.Has(dhcpv4.OptionEtherboot) {
		// Without this, iPXE waits two seconds or more for a proxy's offer.
		setOption(reply, dhcpv4.OptionEtherboot, []byte{ipxeNoProxy, 1, 1})
	}
	p.send(m, reply, m.replyTo())
}

func (p *port) unanswered(m *message, reason error) {
	p.warnings.Warn().Err(reason).Stringer("mac", m.MAC).Stringer("type", m.kind).Msg("DHCP client not answered")
}
