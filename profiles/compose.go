package profiles

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// Value sets a key that a [Change] has no field for.
type Value struct {
	// Path leads to the key, as in bmc, address.
	Path []string
	// YAML is one line.
	YAML string
}

// Composed is a new file without its MACs.
type Composed struct {
	Text []byte
	// Change and Values have what it sets, spelled as a profile in force has it.
	Change Change
	Values Profile
}

// Compose checks a change and further values, and makes a file of them.
func Compose(change Change, values []Value) (Composed, error) {
	own, err := change.entries(nil)
	if err != nil {
		return Composed{}, err
	}
	further := nested(values)
	s, err := parse("", lines(slices.Concat(own, further)))
	if fault, ok := errors.AsType[*Fault](err); ok {
		// The user wrote neither the line nor the change's key that the fault names.
		message := fault.Message
		if line := max(fault.Line, 1); line <= len(own) {
			message = strings.TrimPrefix(message, own[line-1].key+": ")
		}
		return Composed{}, KeyError{fault.Key, message}
	}
	c := Composed{Values: Profile{TPMKey: s.tpmKey}}
	c.Values.apply(s)
	c.Change = Change{Role: s.role, Hostname: s.hostname, IP: s.ip.Addr(), Group: s.group, Cluster: s.cluster, Disk: c.Values.Disk}
	own, err = c.Change.entries(nil)
	c.Text = lines(slices.Concat(own, further))
	return c, err
}

func lines(entries []entry) (text []byte) {
	for _, e := range entries {
		text = fmt.Appendf(text, "%s: %s\n", e.key, e.value)
	}
	return text
}

// nested puts the values whose paths start alike under one key.
func nested(values []Value) (entries []entry) {
	for _, v := range values {
		key := yamlfile.Quote(v.Path[0])
		if len(v.Path) == 1 {
			entries = append(entries, entry{key, v.YAML})
			continue
		}
		if slices.ContainsFunc(entries, func(e entry) bool { return e.key == key }) {
			continue
		}
		var under []Value
		for _, other := range values {
			if other.Path[0] == v.Path[0] {
				under = append(under, Value{other.Path[1:], other.YAML})
			}
		}
		var parts []string
		for _, e := range nested(under) {
			parts = append(parts, e.key+": "+e.value)
		}
		entries = append(entries, entry{key, "{" + strings.Join(parts, ", ") + "}"})
	}
	return entries
}

// SetValues is [Edit] for values.
func SetValues(existing []byte, values []Value) ([]byte, error) {
	for _, v := range values {
		root, err := yamlfile.Parse("", withoutDraftRole(existing))
		if err != nil {
			return nil, err
		}
		existing, err = set(existing, []entry{{v.Path[0], root.Get(v.Path[0]).With(v.Path[1:], v.YAML)}})
		if err != nil {
			return nil, err
		}
	}
	return existing, nil
}
