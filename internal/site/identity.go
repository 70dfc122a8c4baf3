package site

import (
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_6/types"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

const (
	hostnameFile   = "/etc/hostname"
	maxNetworkFile = 1 << 20
)

// identity is what an Ignition config says of a machine's name and addresses.
type identity struct {
	// hostnameFile is nil unless the config writes one that bootd can read.
	hostnameFile *string
	// hostnames come from kernel arguments and units.
	hostnames []string
	addresses []staticAddress
}

type staticAddress struct {
	ip netip.Addr
	// primary is true if it has the default route, or takes the place of bootd's own keyfile.
	primary bool
}

var (
	networkDirs = []string{"/etc/NetworkManager/system-connections", "/etc/sysconfig/network-scripts", "/etc/nmstate", "/etc/nmstate/openshift"}
	// These match the lines of keyfiles, ifcfg files and nmstate.
	addressLine = regexp.MustCompile(`(?m)^[ \t-]*(?:address(?:es)?\d*|IPADDR\d*|ip)[ \t]*[=:][ \t"']*([\d.]+)(?:/\d+)?(,[1-9])?`)
	gatewayLine = regexp.MustCompile(`(?m)^[ \t]*(?:gateway|GATEWAY)[ \t]*=[ \t"']*[1-9]`)
	// noDefaultLine keeps a connection's gateway from being the default route.
	noDefaultLine = regexp.MustCompile(`(?m)^[ \t]*(?:never-default[ \t]*=[ \t]*(?:true|yes|1)|DEFROUTE=["']?no)`)
	// setHostname passes over a name that a variable or a command gives.
	setHostname = regexp.MustCompile(`(?m)^[^#;\n]*hostnamectl(?: --\S+)* (?:set-)?hostname(?: --\S+)* ["']?(\w[\w.-]*)(?:["'\s;]|$)`)
)

// identityOf takes a config, and the outline of its JSON.
func identityOf(config profiles.Fragment, parsed types.Config) (id identity) {
	for _, file := range parsed.Storage.Files {
		isNetwork := slices.Contains(networkDirs, path.Dir(file.Path))
		if file.Path != hostnameFile && !isNetwork {
			continue
		}
		data, err := config.Inline(file.Contents, maxNetworkFile)
		switch {
		case err != nil || data == nil: // The machine fetches it, or keeps the one that it has.
		case isNetwork:
			id.addNetworkFile(path.Base(file.Path), string(data))
		default:
			id.hostnameFile = new(firstSetting(string(data)))
		}
	}
	for _, unit := range parsed.Systemd.Units {
		if unit.Contents != nil && maySetHostname(*unit.Contents) {
			for _, match := range setHostname.FindAllStringSubmatch(*unit.Contents, -1) {
				id.hostnames = append(id.hostnames, match[1])
			}
		}
	}
	for _, argument := range parsed.KernelArguments.ShouldExist {
		id.addKernelArgument(string(argument))
	}
	return id
}

func maySetHostname(unit string) bool { return strings.Contains(unit, "hostnamectl") }

// firstSetting gives the line of a hostname file that counts, as in hostname(5).
func firstSetting(text string) string {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "#") {
			return line
		}
	}
	return ""
}

func (id *identity) addNetworkFile(name, text string) {
	replacesOwn, hasGateway, mayRoute := strings.HasPrefix(name, "bootd"), gatewayLine.MatchString(text), !noDefaultLine.MatchString(text)
	for _, match := range addressLine.FindAllStringSubmatch(text, -1) {
		if ip, err := netip.ParseAddr(match[1]); err == nil {
			id.addresses = append(id.addresses, staticAddress{ip, replacesOwn || mayRoute && (hasGateway || match[2] != "")})
		}
	}
}

// addKernelArgument reads ip=ADDRESS:PEER:GATEWAY:MASK:HOSTNAME:..., as in dracut.cmdline(7).
func (id *identity) addKernelArgument(argument string) {
	key, value, _ := strings.Cut(argument, "=")
	fields := strings.Split(value, ":")
	switch {
	case key == "systemd.hostname":
		id.hostnames = append(id.hostnames, value)
	case key == "ip" && len(fields) >= 5:
		// The hostname there gives way to the /etc/hostname that bootd writes.
		if ip, err := netip.ParseAddr(fields[0]); err == nil {
			id.addresses = append(id.addresses, staticAddress{ip, fields[2] != ""})
		}
	}
}

// part is the version of a Butane or Ignition file that a host gets.
type part struct {
	*source
	identity
}

func (p part) faultAt(value string) profiles.Fault {
	text := p.text
	if p.kind == ignitionFile {
		text = p.kept.data
	}
	return profiles.Fault{File: p.file, Line: lineOf(text, value)}
}

// checkHostname holds a host whose configs, lowest layer first, name it otherwise than
// its profile does. bootd would serve DNS and approve CSRs for a name that no node has.
func (b *builder) checkHostname(h *candidate, parts []part) {
	check := func(p part, name, where string) {
		if b.isSameName(strings.TrimSuffix(strings.ToLower(name), "."), h.Hostname) {
			return
		}
		cure := "remove that, as bootd writes the hostname"
		if path.Dir(p.file) == profilesDir && name != "" {
			cure += "; to keep the name, set `hostname: " + yamlfile.Printable(name, 64) + "` in " + h.File
		}
		b.failAt(h, p.faultAt(where), condition.New(condition.Hostname,
			fmt.Sprintf("this file sets %s, and %s gives the host %s", yamlfile.Show(name), h.File, yamlfile.Show(h.Hostname)), cure))
	}
	replaced := false
	for _, p := range slices.Backward(parts) {
		if p.hostnameFile != nil && !replaced {
			check(p, *p.hostnameFile, hostnameFile)
			replaced = true
		}
		for _, name := range p.hostnames {
			check(p, name, name)
		}
	}
}

// isSameName allows for a cluster's domain, and for any domain while those are unknown.
func (b *builder) isSameName(x, y string) bool {
	if b.noSettings {
		x, _, _ = strings.Cut(x, ".")
		y, _, _ = strings.Cut(y, ".")
	}
	return b.cfg.ShortName(x) == b.cfg.ShortName(y)
}

// checkAddress holds a host whose configs give it another address in place of its
// profile's. One on a further network, such as for storage, takes no place.
func (b *builder) checkAddress(h *candidate, parts []part) {
	hasOwn := func(p part) bool {
		return slices.ContainsFunc(p.addresses, func(a staticAddress) bool { return a.ip == h.IP })
	}
	// A held host may lack its address only for that reason.
	if slices.ContainsFunc(parts, hasOwn) || !h.IP.IsValid() && len(h.holds) > 0 {
		return
	}
	own, _ := b.cfg.SubnetOf(h.IP)
	for _, p := range parts {
		for _, a := range p.addresses {
			subnet, known := b.cfg.SubnetOf(a.ip)
			fault := p.faultAt(a.ip.String())
			switch {
			case !h.IP.IsValid() && (a.primary || known):
				fault.Message = fmt.Sprintf("address: this file sets %[1]s, which bootd does not know to be the host's: add `ip: %[1]s` to %[2]s", a.ip, h.File)
				b.note(h, fault, true)
			case a.primary || known && subnet.CIDR == own.CIDR:
				b.failAt(h, fault, condition.New(condition.Address, fmt.Sprintf("this file sets %s, and %s gives the host %s", a.ip, h.File, h.IP),
					"make them agree (a template can write {{ .ip }}); a second network must not have the default route"))
			}
		}
	}
}
