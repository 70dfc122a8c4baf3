package profiles

import (
	"bytes"
	"cmp"
	"net/netip"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

// Change is what to set in a host's file. Zero fields are left as they are.
type Change struct {
	Role     boot.Role
	Hostname string
	IP       netip.Addr
	Group    string
	Cluster  string
	// Disk replaces the file's hints. What the file says of a mirror is kept,
	// so choosing one disk for a mirrored host is an error.
	Disk Disk
	// Patch, which may be nil, changes more keys after those above.
	Patch *Patch
}

// Edit applies a change to a host's file, which may be nil, and keeps its
// comments. It fails unless the result is valid. It adds no MAC, so a new file
// must be named for one.
func Edit(existing []byte, change Change) ([]byte, error) {
	patch := *cmp.Or(change.Patch, &Patch{})
	change, err := change.Canonical()
	if err != nil {
		return nil, err
	}
	entries, err := change.entries(mirrorIn(existing))
	if err != nil {
		return nil, err
	}
	more, err := patch.entries(existing)
	if err != nil {
		return nil, err
	}
	// A draft's own role would hide the role of the group that is chosen.
	if (change.Group != "" || patch["group"] != nil) && change.Role == "" {
		existing = bytes.Replace(existing, []byte(draftRoleHint+draftRole), []byte(draftRoleHint), 1)
	}
	return set(existing, append(entries, more...))
}

// Lend makes a control-plane host's file that of a bootstrap host which then joins
// the control plane. It keeps the rest of the file.
func Lend(existing []byte) ([]byte, error) {
	return set(existing, []entry{{"role", string(boot.RoleBootstrap)}, {"then", string(boot.RoleControlPlane)}})
}

// Canonical checks a change, and spells its values as a profile in force has them.
func (c Change) Canonical() (Change, error) {
	composed, err := Compose(c, nil)
	return composed.Change, err
}

// mirrorIn gives what a file says of a mirror, or nil. It reads no other key,
// since the edit may be what mends a fault in one.
func mirrorIn(data []byte) *bool {
	root, err := yamlfile.Parse("", withoutDraftRole(data))
	if err != nil {
		return nil
	}
	mirror := cmp.Or(root.Get("disk"), root.Get("root_device_hints")).Get("mirror")
	if mirror == nil {
		return nil
	}
	text, _ := mirror.Text()
	on, err := yamlfile.Bool(text)
	// A value that cannot be read may have meant yes.
	return new(on || err != nil)
}

// set removes the key of an entry that has no value.
func set(existing []byte, entries []entry) ([]byte, error) {
	data := withoutDraftRole(existing)
	for _, e := range entries {
		var err error
		if e.value == "" {
			data, err = yamlfile.Remove("", data, spelling(data, e.key))
		} else {
			data, err = yamlfile.Set("", data, spelling(data, e.key), e.value)
		}
		if err != nil {
			return nil, err
		}
	}
	if _, err := parse("", data); err != nil {
		return nil, err
	}
	if bytes.Contains(existing, []byte("\r\n")) && !bytes.Contains(data, []byte("\r")) {
		data = bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))
	}
	return data, nil
}

// spelling gives the name that a file has for a key.
func spelling(data []byte, key string) string {
	root, _ := yamlfile.Parse("", data) // The edit reports a fault.
	if key == "disk" && root.Get("root_device_hints") != nil {
		return "rootDeviceHints"
	}
	return key
}

type entry struct{ key, value string }

// entries gives the keys that a change sets, with their values as YAML. mirror is
// as for [Disk.yaml].
func (c Change) entries(mirror *bool) (entries []entry, err error) {
	ip, _ := c.IP.Unmap().MarshalText() // It is empty for the zero address.
	for _, e := range []entry{{"role", string(c.Role)}, {"group", c.Group}, {"cluster", c.Cluster}, {"hostname", c.Hostname}, {"ip", string(ip)}} {
		if e.value != "" {
			entries = append(entries, entry{e.key, yamlfile.Quote(e.value)})
		}
	}
	if c.Disk == (Disk{}) {
		return entries, nil
	}
	disk, err := c.Disk.yaml(mirror)
	if err != nil {
		return nil, KeyError{"disk", err.Error()}
	}
	return append(entries, entry{"disk", disk}), nil
}
