// Package export writes a site as the configuration of other programs. The same
// site always gives the same bytes.
package export

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/internal/services/balancer"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

// Site is what bootd answers, at one moment.
type Site struct {
	// Config is resolved.
	Config *config.Config
	// Hosts are in the order of their MACs.
	Hosts []Host
	// Script is the URL that leads any iPXE to its host's script.
	Script string
	// Loaders are for machines without a profile.
	Loaders []Loader
	// Addresses, Pointers and Ports are empty without a cluster. Names are whole,
	// and may start with a wildcard.
	Addresses map[string]netip.Addr
	Pointers  map[netip.Addr][]string
	Ports     []Port
	// Box is where this bootd runs.
	Box Box
	// Faulty is true if one of the site's files has a fault.
	Faulty bool
}

// Host is one machine.
type Host struct {
	// MACs starts with the one that the host goes by.
	MACs  []boot.MAC
	State boot.State
	Role  boot.Role
	// Hostname and IP are what the host keeps, else what it is to get. No two
	// hosts have the same IP.
	Hostname string
	IP       netip.Addr
	// Cluster names the cluster that it is counted in, and Domain is what DHCP tells
	// it. Either may be empty.
	Cluster, Domain string
	// LastAddress is where it was last heard from.
	LastAddress netip.Addr
	// Node is true for a host that may use port 22623, and NodeAddresses says from where.
	Node          bool
	NodeAddresses []netip.Addr
	// OnAnotherVLAN is true for a host that leaves the PXE VLAN once it is installed.
	OnAnotherVLAN bool
	// Foreign is true for another cluster's install.
	Foreign    bool
	SecureBoot bool
	Loaders    []Loader
	// Profile and Inventory may be nil.
	Profile   *profiles.Profile
	Inventory *inventory.Inventory
}

// Loader is the boot file for one kind of firmware.
type Loader struct {
	dhcp.Client
	// File is a TFTP name or a URL. It is empty if Missing says why there is none.
	File, Missing string
}

// Port is one port of the cluster's balancer.
type Port struct {
	config.Front
	// Cluster is the name of its cluster.
	Cluster string
	Pool    *balancer.Pool
}

// Options are what the site's files cannot tell.
type Options struct {
	// Mode is the dhcp.mode that bootd will have beside the exported server:
	// proxy or off. The default is proxy for a site in that mode.
	Mode config.Mode
	// Ranges replace the site's pools. Each is FIRST-LAST.
	Ranges []string
	// ZoneDir is where BIND will find the zone files.
	ZoneDir string
	// Serial is the zones' serial number, by default 1.
	Serial uint32
}

// Result is one export.
type Result struct {
	Files []File `json:"files"`
	// Notes say what is left out, and what is left for the operator to do.
	Notes []string `json:"notes"`
}

// File is a file's usual name, and its contents.
type File struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

type exporter struct {
	Site
	Options
	result Result
}

// Write gives a site in a format.
func Write(format string, site Site, options Options) (Result, error) {
	e := &exporter{Site: site, Options: options, result: Result{Notes: []string{}}}
	write, ok := map[string]func() error{
		"dnsmasq": e.dnsmasq, "kea": e.kea, "dhcpd": e.dhcpd, "bind": e.bind, "haproxy": e.haproxy, "ansible": e.ansible, "csv": e.csv,
		"keepalived": e.keepalived,
	}[format]
	if !ok {
		return Result{}, fmt.Errorf("there is no format %q: use dnsmasq, kea, dhcpd, bind, haproxy, keepalived, ansible or csv", format)
	}
	if site.Faulty {
		e.note("the site's files have faults, so a host may be missing or out of date: `bootd check` lists them")
	}
	e.dropBadNames()
	err := write()
	return e.result, err
}

var dnsName = regexp.MustCompile(`^(\*\.)?([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)+$`)

// dropBadNames leaves out invalid hostnames, which a disk's stamp can bring in.
// One bad name would make a server refuse its whole file.
func (e *exporter) dropBadNames() {
	bad := func(name string) bool { return len(name) > 253 || !dnsName.MatchString(name+".") }
	e.Hosts, e.Addresses, e.Pointers = slices.Clone(e.Hosts), maps.Clone(e.Addresses), maps.Clone(e.Pointers)
	for i, h := range e.Hosts {
		if h.Hostname != "" && bad(h.Hostname) {
			e.note("%s goes without its hostname, as %s is no DNS name", h.MACs[0], yamlfile.Show(h.Hostname))
			e.Hosts[i].Hostname = ""
		}
	}
	maps.DeleteFunc(e.Addresses, func(name string, _ netip.Addr) bool { return bad(name) })
	maps.DeleteFunc(e.Pointers, func(_ netip.Addr, names []string) bool { return slices.ContainsFunc(names, bad) })
}

func (e *exporter) file(name string, text fmt.Stringer) {
	e.result.Files = append(e.result.Files, File{name, text.String()})
}

func (e *exporter) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(e.result.Notes, note) {
		e.result.Notes = append(e.result.Notes, note)
	}
}

// text is a file in the making.
type text struct{ strings.Builder }

func (t *text) line(format string, args ...any) { fmt.Fprintf(t, format+"\n", args...) }

// newText starts a file with a comment on where it came from.
func newText(commentMark, format string) *text {
	t := &text{}
	t.line("%s Written by `bootd export %s`. Export again when hosts change.", commentMark, format)
	return t
}

func join[T fmt.Stringer](values []T, separator string) string {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = value.String()
	}
	return strings.Join(words, separator)
}
