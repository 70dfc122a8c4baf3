package config

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// Proposal is what is known of a new site. Zero fields stay at their defaults.
type Proposal struct {
	Interface string
	// CIDR lets `bootd check` judge addresses away from the box.
	CIDR    netip.Prefix
	Gateway netip.Addr
	DNS     []netip.Addr
	Mode    Mode
	// Range is put in force only in server mode, and is otherwise the example.
	Range   Range
	SSHKeys []string
	// BareMetal is nil unless the site gets a cluster of that platform.
	BareMetal *BareMetalProposal
}

// BareMetalProposal has settings as text, which [Proposal.Check] judges.
type BareMetalProposal struct {
	Name, BaseDomain, API, Ingress string
	DNS, NTP                       []string
}

// Check says why bootd would refuse the proposal on an interface with these
// addresses. With none, it leaves out what depends on them.
func (p Proposal) Check(addrs []netip.Prefix) error {
	text, err := p.Render()
	if err != nil {
		return err
	}
	c, err := Parse("", text)
	if err == nil && len(addrs) > 0 {
		err = c.Resolve(addrs)
	}
	// There is no file yet to find a line in.
	if fault, ok := errors.AsType[*yamlfile.Error](err); ok {
		return errors.New(fault.Message)
	}
	return err
}

// Render gives the [Starter] with the proposal filled in.
func (p Proposal) Render() ([]byte, error) {
	if _, err := parseInterface(p.Interface); err != nil && p.Interface != "" {
		return nil, err
	}
	f := starterFile{string(Starter(p.Interface))}
	if p.CIDR.IsValid() {
		f.set("network", "cidr", p.CIDR.String()+"  # the interface's own")
	}
	if p.Gateway.IsValid() {
		f.set("network", "gateway", p.Gateway.String())
	}
	if p.BareMetal != nil {
		f.setBareMetal(*p.BareMetal)
	} else if p.DNS != nil {
		f.set("network", "dns", strings.ReplaceAll(fmt.Sprint(p.DNS), " ", ", ")+"  # remove it if bootd is to serve a cluster's names")
	}
	if p.Mode != "" {
		f.set("dhcp", "mode", string(p.Mode)+"  # proxy, server or off")
	}
	if p.Range.First.IsValid() {
		f.text = strings.Replace(f.text, exampleRange, p.Range.String(), 1)
		if p.Mode == ModeServer {
			f.text = strings.Replace(f.text, "#  range:", "  range:", 1)
		}
	}
	if p.SSHKeys != nil {
		list := "ssh_authorized_keys:"
		for _, key := range p.SSHKeys {
			if _, err := parseSSHKey(key); err != nil {
				return nil, err
			}
			list += "\n  - " + yamlfile.Quote(key)
		}
		f.text = strings.Replace(f.text, "#ssh_authorized_keys: []", list, 1)
	}
	return []byte(f.text), nil
}

type starterFile struct{ text string }

// set replaces the example of a key with a value, and opens its section.
func (f *starterFile) set(section, key, value string) {
	f.text = strings.Replace(f.text, "\n#"+section+":\n", "\n"+section+":\n", 1)
	f.text = regexp.MustCompile(`(?m)^#  `+key+`:.*`).ReplaceAllLiteralString(f.text, "  "+key+": "+value)
}

func (f *starterFile) setBareMetal(b BareMetalProposal) {
	list := func(items []string) string {
		var quoted []string
		for _, item := range items {
			quoted = append(quoted, yamlfile.Quote(item))
		}
		return "[" + strings.Join(quoted, ", ") + "]"
	}
	f.set("network", "dns", list(b.DNS))
	f.set("network", "ntp", list(b.NTP))
	f.set("cluster", "name", yamlfile.Quote(b.Name))
	f.set("cluster", "base_domain", yamlfile.Quote(b.BaseDomain))
	f.set("cluster", "platform", "baremetal  # the nodes hold the next two addresses")
	f.set("cluster", "api_address", yamlfile.Quote(b.API))
	f.set("cluster", "ingress_address", yamlfile.Quote(b.Ingress))
}

// PublicKeys gives the keys in a file such as id_ed25519.pub or authorized_keys.
func PublicKeys(path string) (keys []string, err error) {
	data, err := yamlfile.ReadFile(path, yamlfile.MaxSize)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for line := range strings.Lines(string(data)) {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		key, err := parseSSHKey(line)
		if err != nil {
			return nil, fmt.Errorf("%s is no list of SSH public keys: name a file such as ~/.ssh/id_ed25519.pub", path)
		}
		keys = append(keys, key)
	}
	if keys == nil {
		return nil, fmt.Errorf("%s has no key in it: name a file such as ~/.ssh/id_ed25519.pub", path)
	}
	return keys, nil
}

// SuggestRange gives a pool beside own that has neither own nor the gateway in
// it: .100 to .199 of a /24, and as large a share of a smaller network. That
// leaves room for fixed addresses. It is zero if the network has no room.
func SuggestRange(own netip.Prefix, gateway netip.Addr) (best Range) {
	block := netip.PrefixFrom(own.Addr(), max(own.Bits(), 24)).Masked()
	size := 1 << (32 - block.Bits())
	var run []netip.Addr
	longest := 0
	for i, addr := 0, block.Addr(); i < size*200/256 && i < size-1; i, addr = i+1, addr.Next() {
		if i < max(size*100/256, 1) || slices.Contains([]netip.Addr{own.Addr(), gateway}, addr) {
			run = nil
		} else if run = append(run, addr); len(run) > longest {
			best, longest = Range{run[0], addr}, len(run)
		}
	}
	return best
}

// Starter gives a commented bootd.yaml with every setting at its default. With
// no iface, that key is left for the operator to fill in.
func Starter(iface string) []byte {
	line := "interface:"
	if iface != "" {
		line += " " + yamlfile.Quote(iface)
	}
	return []byte(yamlfile.SchemaLine("schemas/settings.json") + starterHead + line + starterRest)
}

const exampleRange = "198.18.0.100-198.18.0.199"

const starterHead = `# bootd's settings. Only the interface is required. To use a setting, remove the
# first # of its line and of its section's. A running bootd takes in a saved edit,
# and "bootd hosts" says if it has a fault or needs a restart.

# The interface on the network that machines boot from; "ip address" lists them.
`

const starterRest = `

# What nodes are told, in every DHCP mode.
#network:
#  cidr: 198.18.0.0/24              # default: the interface's own
#  gateway: 198.18.0.254
#  dns: [198.18.0.53]
#  ntp: [198.18.0.123]              # with a cluster section, dns and ntp default to bootd
#  forwarders: [198.18.0.53]        # for bootd's DNS; default: this box's own resolvers
#  vlan: 100                       # only if the machines' ports carry the PXE VLAN tagged

# By default bootd is a proxy: the network's own DHCP server hands out addresses.
#dhcp:
#  mode: server                    # proxy (default), server or off
#  range: ` + exampleRange + `  # server only; without it, only profiles get addresses
#  lease_time: 12h
#  subnets:                        # networks behind DHCP relays
#    - {cidr: 198.51.100.0/24, range: 198.51.100.50-198.51.100.99, gateway: 198.51.100.1}

#http:
#  port: 8080                      # what machines talk to

#tftp:
#  max_block_size: 1388            # for a tunnel: its MTU less 32

# For machines that enforce Secure Boot; needs "bootd assets import secure-boot".
#secure_boot: false

# Files in assets/loaders to offer in place of bootd's iPXE.
#loader: []

# The dashboard, the API and the metrics.
#admin:
#  listen: 127.0.0.1:8081          # or off
#  token_file: admin.token         # else bootd makes a token; see "bootd dashboard"

#discovery:
#  image: auto                     # builtin, kickstart, or auto: kickstart once its assets are there
#  unknown: discover               # or ignore: serve only machines with a profile or an install
#  kernel: /boot/vmlinuz           # for builtin; default: the newest kernel on this box
#  modules: /lib/modules/VERSION   # that kernel's modules

# Who may log in to machines: a list of lines such as the one in ~/.ssh/id_ed25519.pub.
#ssh_authorized_keys: []

#install:
#  checks: enforce                 # warn: undersized hardware installs anyway
#  reboot: auto                    # manual: you restart machines yourself
#  build: 9.0.20250510-0           # the SCOS build of your release; default: the highest

# Webhooks that hear of trouble. A URL is often a secret, so keep it in a file.
#notify:
#  - url_file: secrets/webhook

#cluster:
#  name: okd
#  base_domain: example.com
#  release: 4.19.0-okd-scos.19
#  platform: none                  # baremetal: the nodes hold the next two addresses, and outlive this box
#  api_address: 198.18.0.2          # these two default to bootd's own address
#  ingress_address: 198.18.0.3
#  apps_domain: apps.example.org
#  control_planes: 3
#  approve_csrs: true
#  installer: /usr/local/bin/openshift-install  # default: the release's, found or fetched
#  pull_secret: pull-secret.json   # a file; OKD's own images need none
#  trust_bundle: ca.pem            # a file: who signed the proxy's or the mirror's certificate
#  proxy: {http: "http://proxy.example.com:3128", https: "http://proxy.example.com:3128", no_proxy: [.example.com]}
#  mirrors:
#    - {source: registry.example.org/okd/scos-release, mirrors: [mirror.example.com/okd]}

# More clusters, each with the keys above and its own addresses. A profile or a
# group joins one with "cluster: NAME".
#clusters:
#  - {name: lab, base_domain: example.com, api_address: 198.18.0.4, ingress_address: 198.18.0.4}
`
