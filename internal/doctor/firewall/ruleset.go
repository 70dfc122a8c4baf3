// Package firewall reads this box's nftables and iptables rules, and works out
// what they would do with a packet. It sends none.
package firewall

import (
	"fmt"
	"slices"
	"strings"
)

// Ruleset is every table that could drop a packet.
type Ruleset struct {
	tables []*table
}

type table struct {
	// program is nft, or the iptables that manages the table.
	program, family, name string
	chains                []*chain
}

type chain struct {
	name string
	// hook is empty for a chain that is only jumped to.
	hook string
	// devices limits a netdev chain.
	devices []string
	drops   bool
	rules   []rule
}

type action int

const (
	proceed action = iota
	accept
	drop
	back
	jump
	goTo
	// handOver leaves the packet to a program, or to a statement that is not known.
	handOver
)

type rule struct {
	conditions []condition
	action     action
	target     string
}

// outcome is the set of ways in which a packet can leave a chain.
type outcome int

const (
	accepted outcome = 1 << iota
	dropped
	returned
)

// Blocker is a chain that drops a packet, or may.
type Blocker struct {
	// Sure is false if that depends on something that a Packet does not tell.
	Sure  bool
	table *table
	chain *chain
	// manager is ufw or firewalld, if the chain is theirs, and zone is firewalld's.
	manager, zone string
}

// Empty reports whether there is no table at all.
func (r Ruleset) Empty() bool { return len(r.tables) == 0 }

// Blockers gives each chain that does not surely pass a packet. One chain's
// accept does not save a packet from another's drop.
func (r Ruleset) Blockers(p Packet) (blockers []Blocker) {
	hooks := []string{"ingress", "prerouting", "input"}
	if p.Out {
		hooks = []string{"output", "postrouting", "egress"}
	}
	for _, t := range r.tables {
		for _, c := range t.chains {
			if !slices.Contains(hooks, c.hook) || c.devices != nil && !slices.Contains(c.devices, p.Interface) {
				continue
			}
			w := walk{table: t, packet: p, outcomes: map[*chain]outcome{}}
			result := w.through(c)
			if result&returned != 0 {
				result = result&^returned | map[bool]outcome{true: dropped, false: accepted}[c.drops]
			}
			if result&dropped != 0 {
				// Whether a packet passes a bridge or an unnamed device is not known.
				applies := t.family != "bridge" && (t.family != "netdev" || c.devices != nil)
				manager, zone := w.manager()
				blockers = append(blockers, Blocker{result == dropped && applies, t, c, manager, zone})
			}
		}
	}
	return blockers
}

// walk follows one packet through one table.
type walk struct {
	table    *table
	packet   Packet
	outcomes map[*chain]outcome
	// trail has the chains that it entered.
	trail []string
}

func (w *walk) through(c *chain) (result outcome) {
	if known, seen := w.outcomes[c]; seen {
		return known
	}
	w.trail = append(w.trail, c.name)
	// The kernel refuses a loop of jumps, but a listing made during a reload may show one.
	w.outcomes[c] = accepted | dropped
	defer func() { w.outcomes[c] = result }()
	for _, r := range c.rules {
		matches := yes
		for _, condition := range r.conditions {
			matches = min(matches, condition.test(w.packet))
		}
		if matches == no {
			continue
		}
		ends, goesOn := w.apply(r)
		result |= ends
		if matches == yes && !goesOn {
			return result
		}
	}
	return result | returned
}

// apply gives the ways in which a rule ends its chain, and whether it may not.
func (w *walk) apply(r rule) (ends outcome, goesOn bool) {
	switch r.action {
	case proceed:
		return 0, true
	case accept:
		return accepted, false
	case drop:
		return dropped, false
	case back:
		return returned, false
	}
	target := w.table.chain(r.target)
	if target == nil {
		return accepted | dropped, false
	}
	result := w.through(target)
	if r.action == goTo {
		return result, false
	}
	return result &^ returned, result&returned != 0
}

func (t *table) chain(name string) *chain {
	if i := slices.IndexFunc(t.chains, func(c *chain) bool { return c.name == name }); i >= 0 {
		return t.chains[i]
	}
	return nil
}

// manager knows ufw and firewalld by the names of their chains. A rule added
// behind their backs would be gone at their next reload.
func (w *walk) manager() (manager, zone string) {
	for _, name := range w.trail {
		if strings.HasPrefix(name, "ufw-") {
			return "ufw", ""
		}
		if strings.HasSuffix(name, "INPUT_ZONES") {
			manager = "firewalld"
		}
		rest, inZone := strings.CutPrefix(strings.TrimPrefix(name, "filter_"), "IN_")
		if inZone && manager != "" && !strings.HasPrefix(rest, "policy_") && !strings.HasPrefix(rest, "allow-host-ipv6") {
			return manager, rest
		}
	}
	return "", ""
}

// String names the firewall, or the chain.
func (o Blocker) String() string {
	switch {
	case o.zone != "":
		return "firewalld's zone " + o.zone
	case o.manager != "":
		return o.manager
	case o.table.program == "nft":
		return fmt.Sprintf("the nftables chain %s %s %s", o.table.family, o.table.name, o.chain.name)
	}
	return fmt.Sprintf("the %s chain %s of table %s", o.table.program, o.chain.name, o.table.name)
}
