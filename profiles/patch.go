package profiles

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// KeyError is a bad value for one key, which is in no file yet.
type KeyError struct{ Key, Message string }

func (e KeyError) Error() string { return e.Message }

// Patch sets common keys to values as JSON has them, and removes those whose value is nil.
type Patch map[string]any

// entries checks a patch, and gives the keys at the top of a file as it leaves them.
func (p Patch) entries(existing []byte) ([]entry, error) {
	values := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(p)) {
		value, err := p.check(name)
		if err != nil {
			return nil, err
		}
		values[name] = value
	}
	root, err := yamlfile.Parse("", withoutDraftRole(existing))
	if err != nil {
		return nil, err
	}
	var entries []entry
	put := func(key, value string) {
		entries = append(slices.DeleteFunc(entries, func(e entry) bool { return e.key == key }), entry{key, value})
	}
	bmc := root.Get("bmc")
	for _, k := range commonKeys {
		value, sent := values[k.name]
		top, under, _ := strings.Cut(k.name, ".")
		switch {
		case !sent:
			continue
		case top == "disk":
			value, err = patchedDisk(root, mirrorIn(existing), values)
		case top == "bmc":
			value = bmc.With([]string{under}, value)
			bmc, err = yamlfile.Parse("", []byte(value))
		}
		if err != nil {
			return nil, KeyError{k.name, err.Error()}
		}
		put(top, value)
	}
	return entries, nil
}

// check gives a key's value as YAML, or "" if the key is to be removed.
func (p Patch) check(name string) (string, error) {
	var known []string
	for _, k := range commonKeys {
		known = append(known, k.name)
	}
	if !slices.Contains(known, name) {
		return "", KeyError{name, fmt.Sprintf("%s is no key that can be changed on its own: %s", yamlfile.Show(name), yamlfile.Suggest(name, known))}
	}
	if p[name] == nil {
		return "", nil
	}
	value := yamlfile.Inline(p[name])
	_, err := parse("", lines(nested([]Value{{strings.Split(name, "."), value}})))
	if fault, ok := errors.AsType[*Fault](err); ok {
		return "", KeyError{name, strings.TrimPrefix(fault.Message, name+": ")}
	}
	return value, nil
}

// patchedDisk gives the value of the disk key. The hints and the mirror change apart.
func patchedDisk(root *yamlfile.Node, mirror *bool, values map[string]string) (string, error) {
	hints, sent := values["disk"]
	if !sent {
		hints = cmp.Or(root.Get("disk"), root.Get("root_device_hints")).Inline()
	}
	s, err := parse("", []byte("disk: "+hints))
	if err != nil {
		return "", err
	}
	mirror = cmp.Or(s.mirror, mirror)
	if value, sent := values["disk.mirror"]; sent {
		s, _ := parse("", []byte("disk: {mirror: "+value+"}")) // It is checked, or else empty.
		mirror = s.mirror
	}
	value, err := cmp.Or(s.disk, &Disk{}).yaml(mirror)
	return strings.TrimPrefix(value, "{}"), err
}
