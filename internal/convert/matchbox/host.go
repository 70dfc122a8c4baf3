package matchbox

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
	"github.com/bootd/bootd/rootfs"
)

// draft is a host's files, which are written all together or not at all.
type draft struct {
	*importer
	*machine
	// stem is the path that its files share. No text of Matchbox's is in it.
	stem string
	yaml string
	// profile is what bootd reads in yaml.
	profile profiles.Profile
	// beside are its other files.
	beside map[string][]byte
}

// planHost fills in row, or says why the host cannot be imported.
func (im *importer) planHost(m *machine, shared bool, row *Host) *Leftover {
	d := &draft{importer: im, machine: m, stem: "profiles/" + m.mac.Dashes(), beside: map[string][]byte{}}
	d.yaml = profiles.SchemaLine + fmt.Sprintf("# From Matchbox's %+q.\n", row.Group)
	var fault *Leftover
	if m.role == "" {
		fault = d.otherSystem()
	} else {
		fault = d.clusterHost(shared)
	}
	if fault != nil || im.profileOf(m.mac) != "" {
		return fault
	}
	if fault := cmp.Or(d.checkIdentity(), d.checkRoom()); fault != nil {
		return fault
	}
	// The profile comes last, so a running bootd never sees a part of the host.
	for _, file := range slices.Sorted(maps.Keys(d.beside)) {
		im.plan(file, d.beside[file])
	}
	p := d.profile
	im.plan(p.File, []byte(d.yaml))
	im.claim(&p)
	row.Result, row.File, row.Role, row.Hostname, row.IP = Imported, p.File, p.Role, p.Hostname, p.IP
	row.Script = d.beside[d.stem+".ipxe"] != nil
	return nil
}

// set adds a key whose value is YAML. If bootd would refuse it, it is listed
// against the file that it came from.
func (d *draft) set(key, value, from string) {
	if value == "" {
		return
	}
	text := d.yaml + strings.Replace(key+": "+value+"\n", " \n", "\n", 1)
	settings, err := profiles.ParseHost(d.stem+".yaml", []byte(text))
	if fault, ok := errors.AsType[*profiles.Fault](err); ok {
		d.addLeftover(leftover(from, "has a value that bootd does not take ("+fault.Message+")", "set `"+key+"` in the host's profile"), d.mac)
		return
	}
	merged, _ := profiles.Merge(settings, nil) // its group is not written yet
	d.yaml, d.profile = text, merged.Profile
}

func quote(text string) string {
	if text == "" {
		return ""
	}
	return yamlfile.Quote(text)
}

// metadata gives the first of some keys, from groups that are this host's alone.
func (d *draft) metadata(keys ...string) (value, file string) {
	for _, key := range keys {
		for _, g := range []*group{d.final, d.first} {
			if text, _ := g.variables()[key].(string); text != "" && g.namesMAC() {
				return text, g.file
			}
		}
	}
	return "", ""
}

// describe writes what every imported host has.
func (d *draft) describe(n network) {
	name, from := cmp.Or(d.configuredName(), n.hostname), d.boots.file
	if name == "" {
		name, from = d.metadata("hostname", "fqdn", "domain_name", "node_name")
	}
	d.set("hostname", quote(name), from)
	if name == "" && d.role != "" {
		d.addLeftover(leftover("groups", "give some hosts no hostname, so bootd makes one up", "set `hostname` in each profile to the node's own, before it next boots"), d.mac)
	}
	if n.ip.IsValid() {
		d.set("ip", n.ip.String(), d.boots.file)
	} else if ip, from := d.metadata("ip", "ip_address", "ipv4_address"); ip != "" {
		d.set("ip", quote(ip), from)
		if d.profile.IP.IsValid() {
			d.set("ip_from", "dhcp", from)
		}
	}
	d.set("adopt", "true # keeps the CoreOS that is on its disk", "")
	if d.risky {
		d.set("overwrite", "false # whatever its groups say", "")
		d.set("boot", "once", "")
	}
	d.set("vars", d.vars(), d.ownGroup().file)
}

// configuredName gives the /etc/hostname in the host's config, which outranks any other.
func (d *draft) configuredName() string {
	c := cmp.Or(d.config, d.base, &ignitionConfig{})
	for _, file := range outlineOf(c.json).Storage.Files {
		if file.Path == "/etc/hostname" {
			return strings.TrimSpace(inlineText(file))
		}
	}
	return ""
}

var identifier = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)

func (d *draft) vars() (text string) {
	all := d.ownGroup().variables()
	maps.Copy(all, d.final.variables())
	delete(all, "mac")
	var dropped []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch value := all[name]; value.(type) {
		case string, float64, bool:
			if identifier.MatchString(name) {
				text += "\n  " + yamlfile.Quote(name) + ": " + yamlfile.Quote(fmt.Sprint(value))
				continue
			}
		}
		dropped = append(dropped, name)
	}
	if len(dropped) > 0 {
		d.addLeftover(leftover(d.ownGroup().file, "has metadata that `vars` cannot hold ("+names(dropped)+"), as those are single values with plain names",
			"where a config used it, its value is in the host's own file: change it there"), d.mac)
	}
	return text
}

func (d *draft) clusterHost(shared bool) *Leftover {
	n := d.args.network()
	d.set("role", string(d.role), "")
	disk, from := d.args.last("coreos.inst.install_dev"), d.boots.file
	if disk == "" {
		disk, from = d.metadata("install_disk", "install_dev", "disk")
	}
	if disk != "" && !path.IsAbs(disk) {
		disk = "/dev/" + disk // as coreos-installer reads it
	}
	if strings.Contains(disk, "${") {
		d.addLeftover(leftover(from, "takes its install disk from an iPXE setting", "set `disk` in the host's profile"), d.mac)
		disk = ""
	}
	d.set("disk", quote(disk), from)
	d.set("network", n.yaml(), d.boots.file)
	d.describe(n)
	d.listArgs(n)
	if d.config == nil {
		return nil
	}
	d.listDeadURLs(d.config.file, d.config.text())
	// `bootd check` makes this merge too.
	host := rootfs.Host{Hostname: d.profile.Hostname, Fragments: []profiles.Fragment{{File: "its config", JSON: d.config.json}}}
	host.Role = d.site.Cluster.Ignition[d.role]
	if host.Role == nil {
		host.Role = d.planned[site.RoleFile(d.role)]
	}
	if _, err := rootfs.HostConfig(host); err != nil {
		return leftover(d.config.file, "cannot be merged over the role's config ("+err.Error()+")", mendAndRepeat)
	}
	d.placeConfig(shared)
	return nil
}

var notInGroupName = regexp.MustCompile(`[^a-z0-9]+`)

// placeConfig keeps a config as near to its source as gives the same result.
func (d *draft) placeConfig(shared bool) {
	c := d.config
	// The prefix keeps a template named worker.yaml from reaching every worker.
	group := fmt.Sprintf("matchbox-%.60s", notInGroupName.ReplaceAllString(strings.ToLower(stem(c.file)), "-"))
	groupFile, member := "profiles/groups/"+group+".bu", d.profile
	member.Group = group
	switch {
	case shared && d.fits(groupFile, c.template) && c.meansTheSame(c.template, &member):
		d.set("group", group, "")
		d.beside[groupFile] = c.template
		return
	case c.meansTheSame(c.template, &d.profile):
		d.beside[d.stem+".bu"] = c.template
		return
	case c.butane != nil && c.meansTheSame(literal(c.butane), &d.profile):
		d.beside[d.stem+".bu"] = literal(c.butane)
	default:
		d.beside[d.stem+".ign"] = c.json
	}
	if c.template != nil {
		d.addLeftover(leftover(c.file, "would not mean the same as a template of bootd's, so each host has its own rendering", "make later changes in each host's .bu or .ign file"), d.mac)
	}
}

func (d *draft) listArgs(n network) {
	if unknown := d.args.unknown(); len(unknown) > 0 {
		d.addLeftover(leftover(d.boots.file, "has kernel arguments with no counterpart ("+names(unknown)+")",
			"put those that the installed system needs under kernel_arguments in a .bu file"), d.mac)
	}
	if len(n.dropped) > 0 {
		d.addLeftover(leftover(d.boots.file, "has network settings that a profile cannot hold ("+names(n.dropped)+")",
			"add a NetworkManager keyfile for them to the host's .bu file"), d.mac)
	}
	// These are the site's, so they are listed once for all profiles.
	known := slices.ContainsFunc(d.cfg.Subnets(), func(s config.Subnet) bool { return s.Gateway == n.gateway })
	if n.gateway.IsValid() && !known {
		d.addLeftover(leftover("profiles", "give the gateway "+n.gateway.String()+", which is a setting of the site", "set `network.gateway` and `network.cidr` in bootd.yaml"), d.mac)
	}
	if slices.ContainsFunc(n.dns, func(server netip.Addr) bool { return !slices.Contains(d.cfg.Network.DNS, server) }) {
		d.addLeftover(leftover("profiles", fmt.Sprintf("give the DNS servers %s, which are a setting of the site", n.dns), "set `network.dns` in bootd.yaml"), d.mac)
	}
	if !slices.ContainsFunc(d.site.Assets, func(set assets.Set) bool { return set.Kind == assets.SCOS }) {
		d.addLeftover(leftover("profiles", "name their own images for OKD hosts, and bootd installs only from its own, of which the site has none",
			"before any new install, run `bootd assets fetch` or `bootd assets import scos DIR`"))
	}
}
