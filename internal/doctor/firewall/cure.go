package firewall

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bootd/bootd/internal/doctor/shellword"
)

// Cure gives a shell command that lets packets past the blocker. lasts is false
// if a restart of the box undoes it.
func (o Blocker) Cure(packets []Packet) (command string, lasts bool) {
	var commands, options []string
	add := func(command string) {
		if !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
	}
	lasts = o.manager != ""
	for _, p := range packets {
		var ports []string
		for _, other := range packets {
			if port := strconv.Itoa(int(other.ToPort)); other.Protocol == p.Protocol && !other.Reply && !slices.Contains(ports, port) {
				ports = append(ports, port)
			}
		}
		switch {
		case o.manager == "ufw" && p.Out:
			add("ufw prepend allow out on " + shellword.Quote(p.Interface))
		case o.manager == "ufw" && !p.Reply:
			add(fmt.Sprintf("ufw prepend allow in on %s to any port %s proto %s", shellword.Quote(p.Interface), strings.Join(ports, ","), p.Protocol))
		case o.manager == "firewalld" && !p.Out && !p.Reply:
			if option := fmt.Sprintf("--add-port=%d/%s", p.ToPort, p.Protocol); !slices.Contains(options, option) {
				options = append(options, option)
			}
		case o.table.program == "nft":
			add(o.nftRule(p, ports))
			lasts = false
		default:
			add(o.iptablesRule(p, ports))
			lasts = false
		}
	}
	if options != nil {
		// First, as the reload would undo the others.
		commands = slices.Insert(commands, 0, "firewall-cmd --permanent --zone="+shellword.Quote(o.zone)+" "+strings.Join(options, " "), "firewall-cmd --reload")
	}
	return strings.Join(commands, " && "), lasts
}

func (o Blocker) nftRule(p Packet, ports []string) string {
	match := fmt.Sprintf("iifname %q %s dport { %s }", p.Interface, p.Protocol, strings.Join(ports, ", "))
	if p.Out {
		match = fmt.Sprintf("oifname %q", p.Interface)
	} else if p.Reply {
		match = fmt.Sprintf("iifname %q ct state established", p.Interface)
	}
	return fmt.Sprintf("nft insert rule %s %s %s %s", o.table.family, shellword.Quote(o.table.name), shellword.Quote(o.chain.name), shellword.Quote(match+" accept"))
}

func (o Blocker) iptablesRule(p Packet, ports []string) string {
	match := fmt.Sprintf("-i %s -p %s -m multiport --dports %s", shellword.Quote(p.Interface), p.Protocol, strings.Join(ports, ","))
	if p.Out {
		match = "-o " + shellword.Quote(p.Interface)
	} else if p.Reply {
		match = "-i " + shellword.Quote(p.Interface) + " -m conntrack --ctstate ESTABLISHED"
	}
	return fmt.Sprintf("%s -t %s -I %s %s -j ACCEPT", o.table.program, o.table.name, o.chain.name, match)
}
