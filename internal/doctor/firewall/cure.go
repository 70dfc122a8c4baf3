package firewall

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Cure gives a shell command that lets packets past the obstacle. lasts is false
// if a restart of the box undoes it.
func (o Obstacle) Cure(packets []Packet) (command string, lasts bool) {
	var commands []string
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
			add("ufw prepend allow out on " + quote(p.Interface))
		case o.manager == "ufw" && !p.Reply:
			add(fmt.Sprintf("ufw prepend allow in on %s to any port %s proto %s", quote(p.Interface), strings.Join(ports, ","), p.Protocol))
		case o.manager == "firewalld" && !p.Reply:
			add("firewall-cmd --permanent --zone=" + quote(o.zone) + " --add-port=" + strings.Join(ports, "/"+p.Protocol+" --add-port=") + "/" + p.Protocol)
		case o.table.program == "nft":
			add(o.nftRule(p, ports))
			lasts = false
		default:
			add(o.iptablesRule(p, ports))
			lasts = false
		}
	}
	if o.manager == "firewalld" && lasts {
		add("firewall-cmd --reload")
	}
	return strings.Join(commands, " && "), lasts
}

func (o Obstacle) nftRule(p Packet, ports []string) string {
	match := fmt.Sprintf("iifname %q %s dport { %s }", p.Interface, p.Protocol, strings.Join(ports, ", "))
	if p.Out {
		match = fmt.Sprintf("oifname %q", p.Interface)
	} else if p.Reply {
		match = fmt.Sprintf("iifname %q ct state established", p.Interface)
	}
	return fmt.Sprintf("nft insert rule %s %s %s %s", o.table.family, quote(o.table.name), quote(o.chain.name), quote(match+" accept"))
}

func (o Obstacle) iptablesRule(p Packet, ports []string) string {
	match := fmt.Sprintf("-i %s -p %s -m multiport --dports %s", quote(p.Interface), p.Protocol, strings.Join(ports, ","))
	if p.Out {
		match = "-o " + quote(p.Interface)
	} else if p.Reply {
		match = "-i " + quote(p.Interface) + " -m conntrack --ctstate ESTABLISHED"
	}
	return fmt.Sprintf("%s -t %s -I %s %s -j ACCEPT", o.table.program, o.table.name, o.chain.name, match)
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
