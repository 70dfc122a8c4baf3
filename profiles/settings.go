package profiles

import (
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

// Fault is an error or a warning about a file. Every error that this package
// gives about a file's contents is a *Fault.
type Fault = yamlfile.Error

// Settings is what one YAML file says, a host's or a group's.
type Settings struct {
	file     string
	macs     []boot.MAC
	role     boot.Role
	hostname string
	ip       netip.Prefix
	group    string
	cluster  string
	tpmKey   string
	pool     Pool
	// These are nil when the file leaves them to a lower layer.
	ipFromDHCP, overwrite, adopt, secureBoot *bool
	mirror                                   *bool
	encrypt                                  *Encrypt
	kernelArgs                               []string
	loaders                                  []string
	disk                                     *Disk
	bootAlways                               *bool
	then                                     boot.Role
	waived                                   []Check
	network                                  networkSettings
	bmc                                      bmcSettings
	labels                                   map[string]string
	vars                                     map[string]string
	taints                                   []Taint

	lines    map[string]int
	warnings []Fault
}

// MACs gives a host's MACs. The caller must not change them.
func (s *Settings) MACs() []boot.MAC { return s.macs }

// File gives the path that the settings were read from.
func (s *Settings) File() string { return s.file }

// Line gives the line that sets a key, or 0.
func (s *Settings) Line(key string) int { return s.lines[key] }

// PrefixLength gives the length written after the address, or 32 without one.
func (s *Settings) PrefixLength() int {
	if !s.ip.IsValid() {
		return 32
	}
	return s.ip.Bits()
}

// Warnings lists what is allowed but unwise.
func (s *Settings) Warnings() []Fault { return s.warnings }

// ParseHost reads a host's file. Its name gives the MAC unless the file does.
func ParseHost(file string, data []byte) (*Settings, error) {
	s, err := parse(file, data)
	if err != nil {
		return nil, err
	}
	named, ok := macInName(file)
	switch {
	case len(s.macs) == 0 && !ok:
		return nil, s.fault("mac", `names no MAC: add a line such as mac: "52:54:00:aa:bb:01", or name the file 52-54-00-aa-bb-01.yaml`)
	case len(s.macs) == 0:
		s.macs = []boot.MAC{named}
	case ok && !slices.Contains(s.macs, named):
		// Most likely a copy of another host's file, which must not reach that host.
		return nil, s.fault("mac", "mac: the file is named for %s, which is not listed here: correct this line, or rename the file", named)
	}
	return s, nil
}

// ParseGroup reads a group's file.
func ParseGroup(file string, data []byte) (*Settings, error) {
	s := &Settings{file: file}
	if err := s.read(data, yamlfile.Into(&s.pool.Names, parseNames), yamlfile.Into(&s.pool.Addresses, parseAddresses)); err != nil {
		return nil, err
	}
	if s.pool.Addresses.Len() > 0 {
		s.pool.Addresses.File = file
	}
	for _, key := range []string{"mac", "group", "tpm_key"} {
		if s.lines[key] != 0 {
			return nil, s.fault(key, "%s: a group cannot set this: move it to a host's file", key)
		}
	}
	if role, err := boot.ParseRole(GroupName(file)); err == nil && s.role != "" && s.role != role {
		return nil, s.fault("role", "role: this group holds the defaults of role %s and cannot give another: remove the line", role)
	}
	return s, nil
}

func (s *Settings) fault(key, format string, args ...any) *Fault {
	return &Fault{File: s.file, Line: s.lines[key], Message: fmt.Sprintf(format, args...), Key: key}
}

// parse reads the keys of a host's file.
func parse(file string, data []byte) (*Settings, error) {
	s := &Settings{file: file}
	return s, s.read(data, yamlfile.Into(&s.hostname, parseHostname), yamlfile.Into(&s.ip, yamlfile.Address))
}

// read takes readers for the two keys that differ between hosts and groups.
func (s *Settings) read(data []byte, hostname, ip func(*yamlfile.Node) error) error {
	root, err := yamlfile.Parse(s.file, withoutDraftRole(data))
	if err != nil {
		return err
	}
	s.lines = map[string]int{}
	keys := yamlfile.Keys{
		"mac":         s.readMACs,
		"role":        yamlfile.Into(&s.role, parseRole),
		"hostname":    hostname,
		"ip":          ip,
		"vars":        textMap(&s.vars, parseVarName, anyText),
		"ip_from":     yamlfile.Into(&s.ipFromDHCP, parseIPFrom),
		"disk":        s.readDisk,
		"encrypt":     s.readEncrypt,
		"kernel_args": yamlfile.KernelArgs(&s.kernelArgs),
		"overwrite":   yamlfile.Into(&s.overwrite, parseSwitch),
		"adopt":       yamlfile.Into(&s.adopt, parseSwitch),
		"secure_boot": yamlfile.Into(&s.secureBoot, parseSwitch),
		"loader":      yamlfile.Append(&s.loaders, boot.ParseLoaderName),
		"group":       yamlfile.Into(&s.group, parseGroupName),
		"cluster":     yamlfile.Into(&s.cluster, parseClusterName),
		"tpm_key":     yamlfile.Into(&s.tpmKey, parseTPMKey),
		"waive":       yamlfile.Append(&s.waived, parseCheck),
		"network":     s.network.read,
		"labels":      textMap(&s.labels, parseLabelKey, parseLabelValue),
		"taints":      s.readTaints,
		"bmc":         s.bmc.read,
		"then":        yamlfile.Into(&s.then, yamlfile.Choice(boot.RoleWorker, boot.RoleControlPlane)),
		"boot":        yamlfile.Into(&s.bootAlways, parseBoot),
	}.Noting(s.lines, "")
	keys.Alias("root_device_hints", "disk")
	for _, entry := range root.Entries() {
		if strings.EqualFold(entry.Name(), "mirror") {
			return root.ErrorAt(entry, `unknown key "mirror": put it under disk:, as in disk: {mirror: true}`)
		}
		if name := strings.ToLower(entry.Name()); name == "vlan" || name == "mtu" || name == "bond" {
			return root.ErrorAt(entry, fmt.Sprintf("unknown key %q: put it under network:, as in network: {%[1]s: ...}", name))
		}
	}
	return root.Read(keys)
}

func (s *Settings) readMACs(n *yamlfile.Node) error {
	var listed []boot.MAC
	if err := yamlfile.Append(&listed, parseMAC)(n); err != nil {
		return err
	}
	for _, mac := range listed {
		if slices.Contains(s.macs, mac) {
			return n.Errorf("%s is listed twice: correct or remove one", mac)
		}
		s.macs = append(s.macs, mac)
	}
	return nil
}

func stem(file string) string { return strings.TrimSuffix(path.Base(file), path.Ext(file)) }

// macInName also takes underscores, and the 01- that PXELINUX puts first.
func macInName(file string) (boot.MAC, bool) {
	name := strings.ReplaceAll(stem(file), "_", "-")
	mac, err := boot.ParseMAC(name)
	if err != nil {
		mac, err = boot.ParseMAC(strings.TrimPrefix(name, "01-"))
	}
	return mac, err == nil && mac.IsUnicast()
}

var (
	macEntry = regexp.MustCompile(`(?im)(?:^|[{,])\s*["']?mac\w*["']?\s*[:=](.*(?:\n[ \t-].*)*)`)
	macWord  = regexp.MustCompile(`[0-9A-Fa-f][0-9A-Fa-f:.-]+`)
	comment  = regexp.MustCompile(`#.*`)
)

// GuessMACs tells which host a file that does not parse was meant for.
func GuessMACs(file string, data []byte) []boot.MAC {
	const enough = 64
	var macs []boot.MAC
	if mac, ok := macInName(file); ok {
		macs = append(macs, mac)
	}
	for _, entry := range macEntry.FindAllStringSubmatch(comment.ReplaceAllString(yamlfile.Clean(data), ""), enough) {
		for _, word := range macWord.FindAllString(entry[1], enough) {
			if mac, err := parseMAC(word); err == nil && !slices.Contains(macs, mac) {
				macs = append(macs, mac)
			}
		}
	}
	return macs
}

var groupEntry = regexp.MustCompile(`(?im)(?:^|[{,])\s*["']?group["']?\s*[:=]\s*["']?([\w.-]+)`)

// GuessGroup tells which group a host's file that does not parse names, or gives "".
func GuessGroup(data []byte) string {
	match := groupEntry.FindStringSubmatch(yamlfile.Clean(data))
	if match == nil {
		return ""
	}
	return canonicalGroup(match[1])
}

// Group gives the group that a host's own file names, or "".
func (s *Settings) Group() string { return s.group }

// Hostname gives the hostname in a host's own file, or "".
func (s *Settings) Hostname() string { return s.hostname }
