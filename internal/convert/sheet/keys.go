package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

// setting is a value of a row for a key that [profiles.Change] has no field for.
type setting struct {
	profiles.Value
	// in gives the key's items in a profile. One that has all of the row's is the same.
	in func(profiles.Profile) []string
	// bareHost is a BMC's address as the sheet has it, if that is without a scheme.
	bareHost string
}

// plainKeys go from a cell to a profile as they are. The profile's reader checks them.
var plainKeys = []struct {
	field field
	path  string
	list  bool
	in    func(profiles.Profile) []string
}{
	{userField, "bmc.username", false, func(p profiles.Profile) []string { return items(p.BMC.Username) }},
	{"bmc_password_file", "bmc.password_file", false, func(p profiles.Profile) []string { return items(p.BMC.PasswordFile) }},
	{"bmc_password_env", "bmc.password_env", false, func(p profiles.Profile) []string { return items(p.BMC.PasswordEnv) }},
	{"bmc_insecure", "bmc.insecure", false, func(p profiles.Profile) []string { return items(p.BMC.Insecure) }},
	{"vlan", "network.vlan", false, func(p profiles.Profile) []string { return items(p.Network.VLAN) }},
	{"mtu", "network.mtu", false, func(p profiles.Profile) []string { return items(p.Network.MTU) }},
	{"bond_members", "network.bond.members", true, func(p profiles.Profile) []string {
		if p.Network.Bond == nil {
			return nil
		}
		return items(cmp.Or(strings.Join(p.Network.Bond.Members, " "), "auto"))
	}},
	{"bond_mode", "network.bond.mode", false, func(p profiles.Profile) []string { return items(cmp.Or(p.Network.Bond, &profiles.Bond{}).Mode) }},
	{"taints", "taints", true, func(p profiles.Profile) (taints []string) {
		for _, t := range p.Taints {
			taints = append(taints, t.Text())
		}
		return taints
	}},
	{"kernel_args", "kernel_args", false, func(p profiles.Profile) []string { return p.KernelArgs }},
	{"loader", "loader", true, func(p profiles.Profile) []string { return p.Loaders }},
	{"ip_from", "ip_from", false, func(p profiles.Profile) []string {
		return items(map[bool]string{true: "dhcp", false: "static"}[p.IPFromDHCP])
	}},
	{"secure_boot", "secure_boot", false, func(p profiles.Profile) []string {
		if p.SecureBoot == nil {
			return nil
		}
		return items(*p.SecureBoot)
	}},
	{"encrypt", "encrypt", false, func(p profiles.Profile) []string {
		if p.Encrypt.Tang != nil {
			return items("tang")
		}
		return items(map[bool]string{true: "tpm2", false: "none"}[p.Encrypt.TPM2])
	}},
	{"tpm_key", "tpm_key", false, func(p profiles.Profile) []string { return items(p.TPMKey) }},
}

func items[T any](values ...T) (texts []string) {
	for _, v := range values {
		texts = append(texts, fmt.Sprint(v))
	}
	return texts
}

// words splits a list in a cell. EKS Anywhere's sheets have bars between labels.
func words(cell string) []string {
	return strings.FieldsFunc(cell, func(r rune) bool { return strings.ContainsRune(",;| \n", r) })
}

func yamlList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = yamlfile.Quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func (t Sheet) readKeys(values map[field]string) (keys []setting, err error) {
	if cell := values[bmcField]; cell != "" && !strings.EqualFold(cell, "dhcp") {
		address, err := readBMC(t.header.cells[t.columns[bmcField]], cell)
		if err != nil {
			return nil, err
		}
		keys = append(keys, address)
	}
	if strings.ContainsAny(values[userField], ":/") {
		return nil, errors.New("the BMC's user has a colon or a slash, so a password may follow it: keep only the user's name")
	}
	for _, key := range plainKeys {
		cell := values[key.field]
		if cell == "" {
			continue
		}
		yaml := yamlfile.Quote(cell)
		if list := words(cell); key.list && len(list) > 1 {
			yaml = yamlList(list)
		}
		keys = append(keys, setting{Value: profiles.Value{Path: strings.Split(key.path, "."), YAML: yaml}, in: key.in})
	}
	for _, label := range words(values[labelsField]) {
		name, text, found := strings.Cut(label, "=")
		if !found {
			return nil, fmt.Errorf("the label %s has no value: write labels as in rack=a|gpu=true", yamlfile.Show(label))
		}
		keys = append(keys, setting{Value: profiles.Value{Path: []string{"labels", name}, YAML: yamlfile.Quote(text)}, in: func(p profiles.Profile) []string {
			if text, found := p.Labels[name]; found {
				return items(cmp.Or(text, `""`))
			}
			return nil
		}})
	}
	return keys, nil
}

const redfishNote = "A BMC address without a scheme is taken for redfish://, which is HTTPS. If no CA vouches for the BMCs' certificates, " +
	"set `bmc: {insecure: true}` in a group. For IPMI, write ipmi://ADDRESS, or head the column ipmi_ip."

var bmcHost = regexp.MustCompile(`^(?i)(([a-z0-9-]+\.)+[a-z][a-z0-9-]*|(\d{1,3}\.){3}\d{1,3})(:\d+)?$`)

// readBMC gives a bare address the scheme that the heading names, or else Redfish
// over HTTPS, which shows the password to nobody else. Its errors do not quote the
// cell, which may have a password in it.
func readBMC(heading, cell string) (setting, error) {
	s := setting{Value: profiles.Value{Path: []string{"bmc", "address"}}, in: func(p profiles.Profile) []string { return items(p.BMC.Address) }}
	if prefix, err := netip.ParsePrefix(cell); err == nil {
		cell = prefix.Addr().String()
	}
	scheme, rest, hasScheme := strings.Cut(cell, "://")
	switch {
	case hasScheme && strings.EqualFold(scheme, "https"):
		cell = "redfish://" + strings.TrimSuffix(rest, "/")
	case hasScheme:
	case !bmcHost.MatchString(cell):
		return s, fmt.Errorf("the cell under %s is no BMC's address: write one such as 198.18.0.9, redfish://bmc1 or ipmi://198.18.0.9, with no user or password", yamlfile.Show(heading))
	case strings.Contains(fold(heading), "ipmi"):
		s.bareHost, cell = cell, "ipmi://"+cell
	default:
		s.bareHost, cell = cell, "redfish://"+cell
	}
	s.YAML = yamlfile.Quote(cell)
	return s, nil
}

func assumesRedfish(s setting) bool {
	return s.bareHost != "" && strings.Contains(s.YAML, "redfish://")
}

func valuesOf(keys []setting) (values []profiles.Value) {
	for _, key := range keys {
		values = append(values, key.Value)
	}
	return values
}

// agrees reports whether a profile has a key's value already. A bare address agrees
// with any way to reach that BMC.
func (s setting) agrees(old, wanted profiles.Profile) bool {
	if u, err := url.Parse(old.BMC.Address); s.bareHost != "" && err == nil {
		return strings.EqualFold(u.Host, s.bareHost) || strings.EqualFold(u.Hostname(), s.bareHost)
	}
	return !slices.ContainsFunc(s.in(wanted), func(item string) bool { return !slices.Contains(s.in(old), item) })
}

// otherDifferences is [differences] for a row's keys and further MACs. A profile loses no MAC.
func (r row) otherDifferences(old profiles.Profile) (found []Difference, values []profiles.Value) {
	if macs := union(old.MACs, r.macs); len(macs) > len(old.MACs) {
		found = append(found, Difference{"mac", macText(old.MACs), macText(macs)})
		values = append(values, profiles.Value{Path: []string{"mac"}, YAML: yamlList(items(macs...))})
	}
	for _, key := range r.keys {
		if !key.agrees(old, r.alone) {
			found = append(found, Difference{strings.Join(key.Path, "."), strings.Join(key.in(old), " "), strings.Join(key.in(r.alone), " ")})
			values = append(values, key.Value)
		}
	}
	return found, values
}

func macText(macs []boot.MAC) string { return strings.Join(items(macs...), " ") }
