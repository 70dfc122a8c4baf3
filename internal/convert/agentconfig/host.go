package agentconfig

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/convert/importing"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

// host is one entry of the file's hosts. The keys are those of openshift/installer,
// pkg/types/agent/agent_config_type.go.
type host struct {
	node *node
	// macs starts with the NIC that has the host's address.
	macs []boot.MAC
	// nics has the MAC for each of the names that networkConfig uses.
	nics  map[string]boot.MAC
	named bool
	// text is its profile, and profile what bootd reads there without groups.
	text    []byte
	profile profiles.Profile
}

// readFile gives the hosts that have no problem of their own.
func (r *reader) readFile(root *node) (hosts []*host) {
	// Many files in use leave the kind out, and the installer takes them.
	kind := get(root, "kind")
	if kind != nil && r.text(kind) != "AgentConfig" {
		r.problem(kind.Line(), "the kind is "+yamlfile.Show(peek(kind))+", not AgentConfig: give the agent-based installer's agent-config.yaml")
		return nil
	}
	entries := r.mappings(get(root, "hosts"))
	if len(entries) == 0 {
		r.problem(root.Line(), "the file lists no `hosts`: give an agent-config.yaml that does, or boot the machines and use `bootd assign`")
		return nil
	}
	r.open(root)
	r.text(get(root, "apiVersion"))
	for _, key := range []string{"metadata", "bootArtifactsBaseURL", "ipxeBaseURL", "minimalISO"} {
		r.drop(get(root, key), "`"+key+"` is only for the agent-based installer", "nothing")
	}
	rendezvous := get(root, "rendezvousIP")
	r.rendezvous = read(r, rendezvous, parseAddress)
	r.drop(rendezvous, "bootd has no rendezvous host",
		"nothing for three control-plane hosts, of which `bootd cluster prepare` lends one as bootstrap; for a single one, set `control_planes: 1` for the cluster in bootd.yaml")
	r.readNTP(get(root, "additionalNTPSources"))
	for _, entry := range entries {
		if h := r.readHost(entry); h != nil {
			hosts = append(hosts, h)
		}
		r.progress[entry] = done
	}
	r.listUnread(root, "", "correct the key if it is mistyped")
	r.report.Settings = r.compareSettings()
	return hosts
}

// readHost gives nil for a host with a problem.
func (r *reader) readHost(n *node) *host {
	known := len(r.report.Problems)
	// The installer refuses other keys too. A mistyped rootDeviceHints would mean any disk.
	if r.refuse(n, onlyKeys(n, "hostname", "role", "rootDeviceHints", "interfaces", "networkConfig", "bmc")) {
		return nil
	}
	h := &host{node: n, nics: map[string]boot.MAC{}}
	r.readNICs(h)
	if len(r.report.Problems) > known {
		return nil
	}
	link := r.readNetwork(h)
	file := importing.FileFor(h.macs[0])
	h.text = fmt.Appendf(nil, "# From the agent-based installer's host on line %d.\n%srole: %s\n", n.Line(), importing.NewFile(h.macs), r.readRole(n, h.macs[0], link))
	r.readHostname(h)
	if link.address.IsValid() {
		h.text = fmt.Appendf(h.text, "ip: %s\n", link.address.Addr())
	} else if link.dhcp && r.cfg.DHCP.Mode != config.ModeServer {
		r.list(n, "the host gets its address from a DHCP server that is not bootd, and a cluster's host needs a known one",
			"reserve an address there, and give it in the profile as `ip`, with `ip_from: dhcp`")
	}
	h.text = append(h.text, r.readHints(n)+link.yaml()+"adopt: true # keeps a CoreOS that is on its disk\n"...)
	r.drop(get(n, "bmc"), "`bmc` is not carried over, as a profile holds no password", "set `bmc` in the profile, with `password_file`")
	r.listUnread(n, "", keyfileCure)
	if len(r.report.Problems) > known {
		return nil
	}
	settings, err := profiles.ParseHost(file, h.text)
	if r.refuse(n, withoutLine(err)) {
		return nil
	}
	merged, _ := profiles.Merge(settings, nil) // Only groups can conflict with it.
	h.profile = merged.Profile
	return h
}

// onlyKeys refuses any other key, and suggests the one that was meant.
func onlyKeys(n *node, names ...string) error {
	keys := yamlfile.Keys{}
	for _, name := range names {
		keys[name] = func(*node) error { return nil }
	}
	return n.Read(keys)
}

// try has the profile's own parser read one key.
func try(key, value string) (*profiles.Settings, error) {
	text := key + ": " + value + "\n"
	if key != "mac" {
		text += `mac: "02:00:00:00:00:01"`
	}
	settings, err := profiles.ParseHost("", []byte(text))
	return settings, withoutLine(err)
}

// withoutLine takes out of an error the position in a profile that the user has not seen.
func withoutLine(err error) error {
	if fault, ok := errors.AsType[*profiles.Fault](err); ok {
		return errors.New(fault.Message)
	}
	return err
}

func parseMAC(s string) (boot.MAC, error) {
	settings, err := try("mac", yamlfile.Quote(s))
	if err != nil {
		return boot.MAC{}, err
	}
	return settings.MACs()[0], nil
}

func parseAddress(s string) (netip.Addr, error) {
	address, err := netip.ParseAddr(s)
	if err != nil {
		return address, fmt.Errorf("%s is not an IP address: write one such as 198.18.0.11, with no length or leading zeros", yamlfile.Show(s))
	}
	return address, nil
}

func (r *reader) readNICs(h *host) {
	entries := r.mappings(get(h.node, "interfaces"))
	if len(entries) == 0 {
		r.problem(h.node.Line(), "the host has no `interfaces`: list its NICs, each with a `name` and a `macAddress`")
	}
	for _, entry := range entries {
		name, address := r.text(get(entry, "name")), get(entry, "macAddress")
		_, repeated := h.nics[name]
		switch {
		case address == nil:
			r.problem(entry.Line(), "the interface has no `macAddress`: add it")
		case repeated && name != "":
			r.problem(entry.Line(), "the host has two interfaces called "+yamlfile.Show(name)+": rename one")
		default:
			r.addNIC(h, name, address)
		}
	}
}

func (r *reader) addNIC(h *host, name string, address *node) {
	mac := read(r, address, parseMAC)
	if !mac.IsUnicast() {
		return
	}
	if first := r.macLines[mac]; first != 0 {
		r.problem(address.Line(), fmt.Sprintf("%s is on line %d too: correct one of them", mac, first))
		return
	}
	r.macLines[mac] = address.Line()
	h.nics[name] = mac
	h.macs = append(h.macs, mac)
}

// readRole guesses no role. The agent deals out the missing ones by the counts in
// install-config.yaml, and only its rendezvous host is always a master.
func (r *reader) readRole(n *node, mac boot.MAC, l link) boot.Role {
	var role boot.Role
	given := get(n, "role")
	switch {
	case given != nil:
		role, _ = boot.ParseRole(read(r, given, yamlfile.Choice("master", "control-plane", "worker")))
	case l.isRendezvous:
		role = boot.RoleControlPlane
	default:
		r.list(n, "the host has no role, which the agent would choose by install-config.yaml, so it waits in discovery",
			fmt.Sprintf("run `bootd assign %[1]s control-plane` or `bootd assign %[1]s worker`", mac))
	}
	return cmp.Or(role, boot.RoleDiscovery)
}

func (r *reader) readHostname(h *host) {
	given := get(h.node, "hostname")
	name := r.text(given)
	if name == "" {
		r.list(h.node, "the host has no hostname, so bootd gives it one of its own, and not that of DHCP or DNS",
			"if it is a node already, set `hostname` in its profile to the node's, before it next boots")
		return
	}
	_, err := try("hostname", yamlfile.Quote(name))
	r.refuse(given, err)
	h.text, h.named = fmt.Appendf(h.text, "hostname: %s\n", yamlfile.Quote(name)), true
}

// putFirst makes a NIC the one that the profile is named for.
func (h *host) putFirst(mac boot.MAC) {
	if i := slices.Index(h.macs, mac); i > 0 {
		h.macs = slices.Concat(h.macs[i:i+1], h.macs[:i], h.macs[i+1:])
	}
}
