// Package firewall reads this box's nftables and iptables rules, and works out
// what they would do with a packet. It sends none.
package firewall

import (
	"fmt"
	"slices"
	"strings"
)

// Ruleset is every table that could drop a packet.
type Ruleset []*table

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
	// policy is the outcome for a packet that no rule decides on.
	policy outcome
	rules  []rule
}

type rule struct {
	conditions []condition
	// target is the chain to enter, if any. The verdict is then for a packet that returns from it.
	target  string
	verdict outcome
}

// outcome is the set of things that a rule or a chain may do with a packet.
type outcome int

const (
	accepted outcome = 1 << iota
	dropped
	returned
	// continued goes on to the next rule.
	continued
	// undecided is left to a program, or to a statement that is not known.
	undecided = accepted | dropped
)

// verdicts has nft's statements, and iptables' targets in lower case.
var verdicts = map[string]outcome{
	"accept": accepted, "drop": dropped, "reject": dropped, "tarpit": dropped,
	"return": returned, "goto": returned, "continue": continued, "jump": continued,
	"queue": undecided, "nfqueue": undecided, "synproxy": undecided, "tproxy": undecided,
}

// onReturn says what becomes of the packets that return from a chain.
func (o outcome) onReturn(next outcome) outcome {
	if o&returned == 0 {
		return o
	}
	return o&^returned | next
}

// Blocker is a chain that drops a packet, or may.
type Blocker struct {
	// Sure is false if that depends on something that a Packet does not tell.
	Sure  bool
	table *table
	chain *chain
	// manager is ufw or firewalld, if the chain is theirs, and zone is firewalld's.
	manager, zone string
}

// Blockers gives each chain that does not surely pass a packet. One chain's
// accept does not save a packet from another's drop.
func (r Ruleset) Blockers(p Packet) (blockers []Blocker) {
	hooks := []string{"ingress", "prerouting", "input"}
	if p.Out {
		hooks = []string{"output", "postrouting", "egress"}
	}
	for _, t := range r {
		for _, c := range t.chains {
			if !slices.Contains(hooks, c.hook) || c.devices != nil && !slices.Contains(c.devices, p.Interface) {
				continue
			}
			w := walk{table: t, packet: p, outcomes: map[*chain]outcome{}}
			result := w.through(c).onReturn(c.policy)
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
	if c == nil {
		return undecided
	}
	if known, seen := w.outcomes[c]; seen {
		return known
	}
	w.trail = append(w.trail, c.name)
	// The kernel refuses a loop of jumps, but a listing made during a reload may show one.
	w.outcomes[c] = undecided
	defer func() { w.outcomes[c] = result }()
	for _, r := range c.rules {
		matches := yes
		for _, condition := range r.conditions {
			matches = min(matches, condition.test(w.packet))
		}
		if matches == no {
			continue
		}
		verdict := r.verdict
		if r.target != "" {
			verdict = w.through(w.table.chain(r.target)).onReturn(verdict)
		}
		result |= verdict &^ continued
		if matches == yes && verdict&continued == 0 {
			return result
		}
	}
	return result | returned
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
