package profiles

import (
	"regexp"
	"slices"
)

// commonKey is a key that forms and scripts read and change on its own.
type commonKey struct {
	// name has a dot for a key under another.
	name string
	// value is in the form that a file has.
	value func(*Profile) any
	// isSet is nil for a key at the top, whose line tells.
	isSet func(*Settings) bool
	// adds is true if the layers' values are joined.
	adds bool
}

var commonKeys = []commonKey{
	{name: "role", value: func(p *Profile) any { return p.Role }},
	{name: "group", value: func(p *Profile) any { return p.Group }},
	{name: "cluster", value: func(p *Profile) any { return p.Cluster }},
	{name: "hostname", value: func(p *Profile) any { return p.Hostname }},
	{name: "ip", value: func(p *Profile) any { return p.IP }},
	{name: "disk", value: func(p *Profile) any { return p.Disk.hints() }, isSet: func(s *Settings) bool { return s.disk != nil }},
	{name: "disk.mirror", value: func(p *Profile) any { return p.Disk.Mirror }, isSet: func(s *Settings) bool { return s.mirror != nil }},
	{name: "overwrite", value: func(p *Profile) any { return p.Overwrite }},
	{name: "adopt", value: func(p *Profile) any { return p.Adopt }},
	{name: "then", value: func(p *Profile) any { return p.Then }},
	{name: "encrypt", value: func(p *Profile) any { return p.Encrypt.value() }},
	{name: "waive", value: func(p *Profile) any { return append([]Check{}, p.Waived...) }, adds: true},
	{name: "labels", value: func(p *Profile) any { return labelsOf(p) }, adds: true},
	{name: "taints", value: func(p *Profile) any { return taintsOf(p) }, adds: true},
	{name: "kernel_args", value: func(p *Profile) any { return append([]string{}, p.KernelArgs...) }, adds: true},
	bmcKey("address", func(b BMC) string { return b.Address }),
	bmcKey("username", func(b BMC) string { return b.Username }),
	bmcKey("password_file", func(b BMC) string { return b.PasswordFile }),
	bmcKey("password_env", func(b BMC) string { return b.PasswordEnv }),
	{name: "bmc.insecure", value: func(p *Profile) any { return p.BMC.Insecure }, isSet: func(s *Settings) bool { return s.bmc.insecure != nil }},
}

func bmcKey(name string, field func(BMC) string) commonKey {
	return commonKey{name: "bmc." + name, value: func(p *Profile) any { return field(p.BMC) }, isSet: func(s *Settings) bool { return field(s.bmc.BMC) != "" }}
}

func (k commonKey) setBy(s *Settings) bool {
	if k.isSet != nil {
		return k.isSet(s)
	}
	return s.lines[k.name] != 0
}

// Alone gives the profile that a file makes without its groups or any default.
func (s *Settings) Alone() Profile {
	p := Profile{File: s.file, MACs: s.macs, Role: s.role, Hostname: s.hostname, IP: s.ip.Addr(), Group: s.group, Cluster: s.cluster, Then: s.then}
	p.apply(s)
	return p
}

// Keys gives the common keys that the file itself sets.
func (s *Settings) Keys() map[string]any {
	alone, values := s.Alone(), map[string]any{}
	for _, k := range commonKeys {
		if k.setBy(s) {
			values[k.name] = k.value(&alone)
		}
	}
	return values
}

// Effective is the value of a key that is in force.
type Effective struct {
	Value any `json:"value"`
	// From has the files that give it, lowest layer first. It is empty for a default.
	From []string `json:"from"`
}

// Explain gives every common key of a profile that was merged from own and groups.
func (p *Profile) Explain(own *Settings, groups map[string]*Settings) map[string]Effective {
	var layers []*Settings
	for _, name := range p.Groups() {
		layers = append(layers, groups[name])
	}
	layers = slices.DeleteFunc(append(layers, own), func(s *Settings) bool { return s == nil })
	values := map[string]Effective{}
	for _, k := range commonKeys {
		e := Effective{Value: k.value(p), From: []string{}}
		for _, s := range layers {
			// A value that is not in force, such as a password_env under a password_file, has no source.
			if !k.setBy(s) || e.Value == "" {
				continue
			}
			if !k.adds {
				e.From = nil
			}
			e.From = append(e.From, s.file)
		}
		values[k.name] = e
	}
	return values
}

// hints gives the disk key's value without the mirror.
func (d Disk) hints() map[string]any {
	hints := map[string]any{}
	for _, hint := range d.textHints() {
		if *hint.value != "" {
			hints[hint.key] = *hint.value
		}
	}
	if d.Auto {
		hints["auto"] = true
	}
	if d.MinSizeGiB > 0 {
		hints["min_size_gb"] = d.MinSizeGiB
	}
	if d.Rotational != nil {
		hints["rotational"] = *d.Rotational
	}
	return hints
}

func (e Encrypt) value() any {
	var servers []map[string]string
	for _, server := range e.Tang {
		servers = append(servers, map[string]string{"url": server.URL, "thumbprint": server.Thumbprint})
	}
	switch {
	case servers != nil:
		return map[string]any{"tpm2": e.TPM2, "tang": servers}
	case e.TPM2:
		return "tpm2"
	}
	return "none"
}

func labelsOf(p *Profile) map[string]string {
	if p.Labels == nil {
		return map[string]string{}
	}
	return p.Labels
}

func taintsOf(p *Profile) []string {
	taints := []string{}
	for _, t := range p.Taints {
		taints = append(taints, t.Text())
	}
	return taints
}

var misplacedPassword = regexp.MustCompile(`(?i)(\b(?:password|passwd|pass|pwd)\b["']?\s*[:= ]\s*)\S.*|(://)\S*[@?#]\S*`)

// Hidden stands in a text for what [HidePasswords] has taken out.
const Hidden = "[hidden]"

// HidePasswords is for the text of a file that does not parse, as the fault may be
// a password in it.
func HidePasswords(text string) string {
	return misplacedPassword.ReplaceAllString(text, "$1$2"+Hidden)
}
