package profiles

import (
	"bytes"
	"net/netip"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/yamlfile"
)

// Change is what to set in a host's file. Zero fields are left as they are.
type Change struct {
	Role     boot.Role
	Hostname string
	IP       netip.Addr
	// Disk replaces the file's whole choice of disk.
	Disk Disk
}

// Edit applies a change to a host's file, which may be nil, and keeps its
// comments. It fails unless the result is valid. It adds no MAC, so a new file
// must be named for one.
func Edit(existing []byte, change Change) ([]byte, error) {
	entries, err := change.entries()
	if err != nil {
		return nil, err
	}
	data := withoutDraftRole(existing)
	for _, e := range entries {
		if data, err = yamlfile.Set("", data, e.key, e.value); err != nil {
			return nil, asFault(err)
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

type entry struct{ key, value string }

func (c Change) entries() ([]entry, error) {
	var entries []entry
	if c.Role != "" {
		role, err := parseRole(string(c.Role))
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry{"role", string(role)})
	}
	if c.Hostname != "" {
		name, err := parseHostname(c.Hostname)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry{"hostname", yamlfile.Quote(name)})
	}
	if c.IP.IsValid() {
		ip, err := yamlfile.Address(c.IP.Unmap().String())
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry{"ip", ip.Addr().String()})
	}
	if c.Disk != (Disk{}) {
		disk, err := c.Disk.yaml()
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry{"disk", disk})
	}
	return entries, nil
}

// yaml writes a disk as the value of the disk key.
func (d Disk) yaml() (string, error) {
	var hints []string
	if d.Serial != "" {
		serial, err := parseSerial(strings.TrimSpace(d.Serial))
		if err != nil {
			return "", err
		}
		hints = append(hints, "serial: "+yamlfile.Quote(serial))
	}
	if d.Path != "" {
		path, err := parseDevice(d.Path)
		if err != nil {
			return "", err
		}
		hints = append(hints, "path: "+yamlfile.Quote(path))
	}
	return "{" + strings.Join(hints, ", ") + "}", nil
}
