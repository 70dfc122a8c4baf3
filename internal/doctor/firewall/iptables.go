package firewall

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var iptablesFields = map[string]field{
	"-p": protocol, "-s": source, "-d": destination, "-i": inInterface, "-o": outInterface,
	"--src-range": source, "--dst-range": destination,
	"--sport": sourcePort, "--sports": sourcePort, "--dport": destinationPort, "--dports": destinationPort,
	"--ctstate": state, "--state": state, "--pkt-type": cast, "--dst-type": addressType,
}

// harmless options say nothing about a packet. A boot is taken to stay within a limit.
var harmless = []string{"-m", "--comment", "--limit", "--limit-burst"}

// iptablesWord is a word, or a quoted text such as a comment.
var iptablesWord = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\S+`)

// parseIptables reads the output of iptables-save.
func parseIptables(program, text string) (tables []*table) {
	t := &table{}
	for line := range strings.Lines(text) {
		words := iptablesWord.FindAllString(line, -1)
		switch {
		case strings.HasPrefix(line, "*"):
			t = &table{program: program, family: "ip", name: words[0][1:]}
			tables = append(tables, t)
		case strings.HasPrefix(line, ":") && len(words) > 1:
			c := &chain{name: words[0][1:], policy: verdicts[strings.ToLower(words[1])]}
			if words[1] != "-" && t.name != "nat" {
				c.hook = strings.ToLower(c.name)
			}
			t.chains = append(t.chains, c)
		case strings.HasPrefix(line, "-A ") && len(words) > 1:
			if c := t.chain(words[1]); c != nil {
				c.rules = append(c.rules, t.iptablesRule(words[2:]))
			}
		}
	}
	return tables
}

func (t *table) iptablesRule(words []string) rule {
	var conditions []condition
	for i, option := range words {
		if !strings.HasPrefix(option, "-") || slices.Contains(harmless, option) || i > 0 && words[i-1] == "--comment" {
			continue
		}
		value := ""
		if i+1 < len(words) {
			value = words[i+1]
		}
		switch {
		case option == "-g":
			return rule{conditions, value, returned}
		case option == "-j" && t.chain(value) != nil:
			return rule{conditions, value, continued}
		case option == "-j":
			// The other targets log a packet or change it, and let it go on.
			return rule{conditions, "", cmp.Or(verdicts[strings.ToLower(value)], continued)}
		}
		c := condition{field: iptablesFields[option], negate: i > 0 && words[i-1] == "!"}
		switch c.field {
		case inInterface, outInterface:
			c.values = []string{strings.Replace(value, "+", "*", 1)}
		default:
			c.values = strings.Split(strings.ReplaceAll(value, ":", "-"), ",")
		}
		conditions = append(conditions, c)
	}
	return rule{conditions, "", continued}
}
