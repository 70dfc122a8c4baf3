package profiles

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

// Retire makes a host's file that of a machine with no role, name or address. bmc is the
// one in force, which the file then holds itself, as the group of its role no longer applies.
func Retire(existing []byte, bmc BMC, leaveGroup bool) ([]byte, error) {
	s, err := parse("", existing)
	if err != nil {
		return nil, err
	}
	entries := []entry{{"role", string(boot.RoleDiscovery)}}
	for _, key := range []string{"then", "hostname", "ip", "ip_from", "cluster", "overwrite", "adopt", "boot"} {
		entries = append(entries, entry{key: key})
	}
	if leaveGroup {
		entries = append(entries, entry{key: "group"})
	}
	var own BMC
	s.bmc.apply(&own)
	if bmc.Address != "" && bmc != own {
		settings := bmcSettings{BMC: bmc, insecure: &bmc.Insecure}
		if bmc.SkipIdentity {
			settings.checkIdentity = new(false)
		}
		entries = append(entries, entry{"bmc", settings.yaml()})
	}
	return set(existing, entries)
}

// Move gives a host's file to the machine with this MAC, and lists what it has dropped
// as the old machine's. It adds no mac key, so a file that is named for a MAC must be renamed.
func Move(existing []byte, to boot.MAC) (moved []byte, dropped []string, err error) {
	if _, err := parseMAC(to.String()); err != nil {
		return nil, nil, err
	}
	s, err := parse("", existing)
	if err != nil {
		return nil, nil, err
	}
	var entries []entry
	drop := func(what, key, rest string) {
		dropped, entries = append(dropped, what), append(entries, entry{key, rest})
	}
	if s.Line("mac") != 0 {
		entries = append(entries, entry{"mac", `"` + to.String() + `"`})
	}
	if len(s.macs) > 1 {
		dropped = append(dropped, "its other MACs")
	}
	if s.Line("tpm_key") != 0 {
		drop("tpm_key", "tpm_key", "")
	}
	if bmc := s.bmc; bmc.Address != "" {
		bmc.Address, bmc.checkIdentity = "", nil
		drop("the BMC's address", "bmc", bmc.yaml())
	}
	if s.disk != nil && s.disk.ofAnyMachine() != *s.disk {
		rest, err := s.disk.ofAnyMachine().yaml(s.mirror)
		if err != nil {
			return nil, nil, err
		}
		drop("the disk's serial, WWN or port", "disk", strings.TrimPrefix(rest, "{}"))
	}
	if members := s.network.members; members != nil && len(*members) > 0 {
		drop("the bond's members", "network", s.network.yamlWithoutMembers())
	}
	if entries == nil {
		return existing, nil, nil
	}
	moved, err = set(existing, entries)
	return moved, dropped, err
}

// ofAnyMachine leaves out the hints that name one piece of hardware, or where it is plugged in.
func (d Disk) ofAnyMachine() Disk {
	d.Serial, d.WWN, d.WWNWithExtension, d.WWNVendorExtension, d.HCTL = "", "", "", "", ""
	if strings.HasPrefix(d.Path, "/dev/disk/") {
		d.Path = ""
	}
	return d
}

// yaml gives the value of the bmc key, or "" if that says nothing.
func (s bmcSettings) yaml() string {
	var keys []string
	for _, e := range []entry{{"address", s.Address}, {"username", s.Username}, {"password_file", s.PasswordFile}, {"password_env", s.PasswordEnv}} {
		if e.value != "" {
			keys = append(keys, e.key+": "+yamlfile.Quote(e.value))
		}
	}
	return mapping(appendSet(appendSet(keys, "insecure", s.insecure), "check_identity", s.checkIdentity))
}

// yamlWithoutMembers gives the value of the network key, for a file that has a bond.
func (s networkSettings) yamlWithoutMembers() string {
	bond := appendSet([]string{"members: auto"}, "early", s.early)
	if s.mode != "" {
		bond = append(bond, "mode: "+yamlfile.Quote(s.mode))
	}
	var options []string
	for _, name := range slices.Sorted(maps.Keys(s.options)) {
		if name != "primary" { // It names a member.
			options = append(options, name+": "+yamlfile.Quote(s.options[name]))
		}
	}
	if options != nil {
		bond = append(bond, "options: "+mapping(options))
	}
	keys := appendSet(appendSet(nil, "vlan", s.vlan), "mtu", s.mtu)
	return mapping(append(keys, "bond: "+mapping(bond)))
}

func appendSet[T int | bool](keys []string, key string, value *T) []string {
	if value == nil {
		return keys
	}
	return append(keys, fmt.Sprintf("%s: %v", key, *value))
}

// mapping gives "" for no keys.
func mapping(keys []string) string {
	if len(keys) == 0 {
		return ""
	}
	return "{" + strings.Join(keys, ", ") + "}"
}
