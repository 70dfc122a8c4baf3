package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os/exec"
	"slices"
	"strings"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/bootd/bootd/internal/site/config"

	"github.com/bootd/bootd/internal/doctor/firewall"
	"github.com/bootd/bootd/inventory"
)

// flows gives both directions of every exchange with the machines.
func (e *exam) flows() (flows []firewall.Packet) {
	only := func(address netip.Addr) netip.Prefix { return netip.PrefixFrom(address, address.BitLen()) }
	own, everyone := only(e.cfg.Address), only(netip.AddrFrom4([4]byte{255, 255, 255, 255}))
	add := func(name string, p firewall.Packet) {
		p.Name, p.Interface = name, e.link.Name
		flows = append(flows, p)
	}
	exchange := func(name, replies string, p firewall.Packet) {
		add(name, p)
		add(replies, firewall.Packet{Out: !p.Out, Protocol: p.Protocol, From: p.To, To: p.From, FromPort: p.ToPort, ToPort: p.FromPort, Reply: true})
	}
	for i, subnet := range e.cfg.Subnets() {
		for _, p := range e.ports() {
			request := firewall.Packet{Protocol: p.Protocol, From: subnet.CIDR, To: only(p.Address.Addr()), ToPort: p.Address.Port()}
			if p.Address.Addr().IsUnspecified() {
				request.To = own
			}
			switch {
			case p.Service == dashboard:
			case request.ToPort == config.DHCPPort && i == 0:
				add(p.String(), firewall.Packet{Protocol: "udp", From: only(netip.IPv4Unspecified()), To: everyone, FromPort: dhcpv4.ClientPort, ToPort: config.DHCPPort})
				add("bootd's replies", firewall.Packet{Out: true, Protocol: "udp", From: own, To: everyone, FromPort: config.DHCPPort, ToPort: dhcpv4.ClientPort})
			case request.ToPort == config.TFTPPort:
				// The data comes from another port, so it is a connection of its own.
				add(p.String(), request)
				exchange("TFTP's data", "TFTP's acknowledgements", firewall.Packet{Out: true, Protocol: "udp", From: own, To: subnet.CIDR})
			case request.ToPort == config.DHCPPort:
				request.FromPort = config.DHCPPort // a relay's
				fallthrough
			default:
				exchange(p.String(), "bootd's replies", request)
			}
		}
		exchange("connections to discovery agents", "discovery agents' replies",
			firewall.Packet{Out: true, Protocol: "tcp", From: only(e.cfg.Box), To: subnet.CIDR, ToPort: inventory.AgentPort})
	}
	return flows
}

func (e *exam) checkFirewall(ctx context.Context, c *Check) {
	rules, err := firewall.Read(ctx)
	if err != nil {
		cure := "see for yourself that it passes " + all(slices.DeleteFunc(e.ports(), func(p config.Port) bool { return p.Service == dashboard }))
		if errors.Is(err, fs.ErrPermission) {
			cure = "run `bootd doctor` as root"
		} else if errors.Is(err, exec.ErrNotFound) {
			cure = "install that program (from the package nftables or iptables), or " + cure
		}
		c.add(Warning, "the firewall cannot be read: "+err.Error(), cure)
		return
	}

	var blockers []firewall.Blocker
	stopped := map[firewall.Blocker][]firewall.Packet{}
	for _, f := range e.flows() {
		for _, o := range rules.Blockers(f) {
			stopped[o] = append(stopped[o], f)
			if len(stopped[o]) == 1 {
				blockers = append(blockers, o)
			}
		}
	}
	for _, o := range blockers {
		var names []string
		for _, f := range stopped[o] {
			if !slices.Contains(names, f.Name) {
				names = append(names, f.Name)
			}
		}
		command, lasts := o.Cure(stopped[o])
		cure := "run `" + command + "`"
		if !lasts {
			cure += ", and add the same to the rules that this box loads at start"
		}
		if o.Sure {
			c.add(Failed, fmt.Sprintf("%s drops %s", o, strings.Join(names, ", ")), cure)
		} else {
			c.add(Warning, fmt.Sprintf("%s may drop %s: that depends on the machine, or on a rule that doctor cannot judge", o, strings.Join(names, ", ")), "if machines get stuck, "+cure)
		}
	}
	if len(rules) == 0 {
		c.describe("this box has no rules")
	} else if blockers == nil {
		c.describe("its rules pass all that a boot needs")
	}
}
