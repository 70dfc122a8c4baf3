package firewall

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// The JSON here is that of libnftables-json(5).

type nftObject struct {
	Family, Name, Chain, Hook, Policy string
	Type, Dev, Elem                   json.RawMessage
	Expr                              []nftStatement
}

// nftStatement has one key, which is its kind.
type nftStatement map[string]json.RawMessage

type nftOperand struct {
	Meta, CT *struct{ Key string }
	Payload  *struct{ Protocol, Field string }
	Fib      *struct {
		Result string
		Flags  json.RawMessage
	}
}

var nftFields = map[string]field{
	"meta nfproto": family, "meta protocol": family, "meta l4proto": protocol, "meta pkttype": cast,
	"meta iifname": inInterface, "meta iif": inInterface, "meta oifname": outInterface, "meta oif": outInterface,
	// A status such as dnat is never that of a packet for bootd.
	"ct state": state, "ct status": state, "ct helper": absent,
	"ip protocol": protocol, "ip saddr": source, "ip daddr": destination,
	"sport": sourcePort, "dport": destinationPort,
}

// passive statements neither test a packet nor decide on it.
var passive = []string{"counter", "log", "mangle", "notrack", "ct helper", "ct timeout", "set", "map", "dup", "flow", "continue"}

// nftTable is a table with the elements of its named sets and maps.
type nftTable struct {
	*table
	sets map[string]json.RawMessage
}

// parseNft reads the output of nft --json list ruleset.
func parseNft(data []byte) ([]*table, error) {
	var listing struct {
		Nftables []struct{ Table, Chain, Set, Map, Rule *nftObject }
	}
	if err := json.Unmarshal(data, &listing); err != nil {
		return nil, fmt.Errorf("nft's JSON: %w", err)
	}
	var tables []*table
	// Each table is followed by its contents, and a set comes before the rules that use it.
	t := nftTable{&table{}, map[string]json.RawMessage{}}
	for _, item := range listing.Nftables {
		switch o := cmp.Or(item.Table, item.Chain, item.Set, item.Map, item.Rule); {
		case item.Table != nil:
			t = nftTable{&table{program: "nft", family: o.Family, name: o.Name}, map[string]json.RawMessage{}}
			tables = append(tables, t.table)
		case item.Set != nil, item.Map != nil:
			t.sets["@"+o.Name] = o.Elem
		case item.Chain != nil && string(o.Type) != `"nat"`:
			t.chains = append(t.chains, &chain{name: o.Name, hook: o.Hook, policy: verdicts[o.Policy], devices: t.values(o.Dev)})
		case item.Rule != nil && t.chain(o.Chain) != nil:
			c := t.chain(o.Chain)
			c.rules = append(c.rules, t.rules(o.Expr)...)
		}
	}
	return tables, nil
}

func decode[T any](data json.RawMessage) (value T, ok bool) {
	ok = json.Unmarshal(data, &value) == nil
	return value, ok
}

// rules gives one rule, or one for each entry of a verdict map.
func (t nftTable) rules(statements []nftStatement) []rule {
	var tests []condition
	for _, statement := range statements {
		for kind, body := range statement {
			switch kind {
			case "match":
				tests = append(tests, t.match(body)...)
			case "limit":
				// A boot is taken to stay within a limit.
				if limit, _ := decode[struct{ Inv bool }](body); limit.Inv {
					return nil
				}
			case "vmap":
				return t.verdictMap(tests, body)
			case "ct count", "quota", "meter":
				tests = append(tests, condition{field: unknown})
			default:
				if !slices.Contains(passive, kind) {
					return []rule{ruleEndingIn(tests, statement)}
				}
			}
		}
	}
	return nil
}

// ruleEndingIn takes the statement that decides on the packet.
func ruleEndingIn(conditions []condition, last nftStatement) rule {
	for kind, body := range last {
		to, _ := decode[struct{ Target string }](body)
		return rule{conditions, to.Target, cmp.Or(verdicts[kind], undecided)}
	}
	return rule{conditions, "", undecided}
}

func (t nftTable) verdictMap(before []condition, body json.RawMessage) (rules []rule) {
	vmap, _ := decode[struct{ Key, Data json.RawMessage }](body)
	inline, _ := decode[struct{ Set json.RawMessage }](vmap.Data)
	if name, named := decode[string](vmap.Data); named {
		inline.Set = t.sets[name]
	}
	entries, _ := decode[[][2]json.RawMessage](inline.Set)
	if entries == nil && inline.Set != nil {
		return []rule{{conditions: before, verdict: undecided}}
	}
	for _, entry := range entries {
		key := conditions(vmap.Key, t.values(entry[0]), false)
		verdict, _ := decode[nftStatement](entry[1])
		rules = append(rules, ruleEndingIn(slices.Concat(before, key), verdict))
	}
	return rules
}

func (t nftTable) match(body json.RawMessage) []condition {
	m, _ := decode[struct {
		Op          string
		Left, Right json.RawMessage
	}](body)
	values := t.values(m.Right)
	switch bound := string(m.Right); m.Op {
	case "==", "in", "!=":
	case "<=", ">":
		values = []string{"0-" + bound}
	case ">=", "<":
		values = []string{bound + "-4294967295"}
	default:
		values = []string{unreadable}
	}
	return conditions(m.Left, values, slices.Contains([]string{"!=", ">", "<"}, m.Op))
}

// conditions adds the protocol that a header's field implies.
func conditions(left json.RawMessage, values []string, negate bool) []condition {
	c := condition{values: values, negate: negate}
	switch operand, _ := decode[nftOperand](left); {
	case operand.Meta != nil:
		c.field = nftFields["meta "+operand.Meta.Key]
	case operand.CT != nil:
		c.field = nftFields["ct "+operand.CT.Key]
	case operand.Fib != nil && operand.Fib.Result == "type" && strings.Trim(string(operand.Fib.Flags), `[]" `) == "daddr":
		c.field = addressType
	case operand.Payload != nil:
		switch header := operand.Payload.Protocol; header {
		case "tcp", "udp":
			c.field = nftFields[operand.Payload.Field]
			return []condition{{field: protocol, values: []string{header}}, c}
		case "th":
			c.field = nftFields[operand.Payload.Field]
		case "ip":
			c.field = nftFields["ip "+operand.Payload.Field]
		case "ip6", "icmp", "icmpv6", "igmp", "arp", "sctp", "dccp", "udplite", "ah", "esp":
			c.field = absent
		}
	}
	return []condition{c}
}

// values spells an expression as a condition has it.
func (t nftTable) values(data json.RawMessage) (values []string) {
	if data == nil {
		return nil
	}
	if text, ok := decode[string](data); ok {
		if elements, named := t.sets[text]; named {
			return nftTable{}.values(elements) // an element that starts with @ is a name, and no set
		}
		return []string{text}
	}
	if number, ok := decode[json.Number](data); ok {
		return []string{number.String()}
	}
	if list, ok := decode[[]json.RawMessage](data); ok {
		for _, item := range list {
			values = append(values, t.values(item)...)
		}
		return values
	}
	object, _ := decode[struct {
		Set, Range json.RawMessage
		Elem       *struct{ Val json.RawMessage }
		Prefix     *struct {
			Addr string
			Len  int
		}
	}](data)
	switch {
	case object.Set != nil:
		return t.values(object.Set)
	case object.Range != nil:
		return []string{strings.Join(t.values(object.Range), "-")}
	case object.Elem != nil:
		return t.values(object.Elem.Val)
	case object.Prefix != nil:
		return []string{fmt.Sprintf("%s/%d", object.Prefix.Addr, object.Prefix.Len)}
	}
	return []string{unreadable}
}
