package prepare

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

// installersNetwork is the machine network of an install-config.yaml that names none.
var installersNetwork = netip.MustParsePrefix("10.0.0.0/16")

// bootstrapAddress gives the ip of the host that bootstraps, or zero if it has none.
// Until prepare has lent one, that is the host which it is going to lend.
func bootstrapAddress(snap *site.Snapshot) netip.Addr {
	if snap.Config.Cluster == nil {
		return netip.Addr{}
	}
	roles := site.RolesOf(snap.Config.Cluster, snap.Profiles)
	switch {
	case len(roles.Bootstrap) > 0:
		return roles.Bootstrap[0].IP
	case roles.ToLend() != nil:
		return roles.ToLend().IP
	case len(roles.ControlPlane) > 0:
		return roles.ControlPlane[0].IP
	}
	return netip.Addr{}
}

// machineNetworks gives the site's networks, the bootstrap host's first: its
// etcd looks for an address in no other (pkg/cmd/render/render.go and
// bootstrap_ip.go of openshift/cluster-etcd-operator).
func machineNetworks(snap *site.Snapshot) (networks []network) {
	address := bootstrapAddress(snap)
	for _, cidr := range snap.Config.Networks() {
		at := len(networks)
		if cidr.Contains(address) {
			at = 0
		}
		networks = slices.Insert(networks, at, network{cidr.String()})
	}
	return networks
}

// CheckInstallConfig compares the operator's install-config.yaml, if a view's
// cluster has one, with its hosts.
func CheckInstallConfig(dir string, snap *site.Snapshot) []site.Problem {
	name, text, err := Job{Dir: dir, Config: snap.Config}.operatorsConfig()
	if err != nil {
		return []site.Problem{{File: configName, Message: strings.TrimPrefix(err.Error(), configName+": ")}}
	}
	if name == "" {
		return nil
	}
	c, err := parseInstallConfig(text)
	if err != nil {
		return []site.Problem{{File: name, Message: err.Error()}}
	}
	return c.networkProblems(name, snap)
}

// checkNetworks refuses the networks and names with which the installer makes
// files that no cluster comes of.
func (j Job) checkNetworks() error {
	cfg := *j.Config
	if !cfg.Network.CIDR.IsValid() {
		_ = resolve(&cfg) // The operator's own file can be made on a computer without the interface.
	}
	snap := site.Load(j.Dir, &cfg)
	if faults := cfg.ClusterFaults(cfg.Cluster); faults != nil {
		return faults[0]
	}
	if slices.ContainsFunc(snap.Profiles, func(p *site.Profile) bool { return cfg.PutsEtcdOnReserved(p.Role, p.IP) }) {
		return cfg.ReservedFault()
	}
	for _, problem := range CheckInstallConfig(j.Dir, snap) {
		if !problem.Warning {
			return errors.New(problem.String())
		}
		j.Say("warning: %s", problem)
	}
	return nil
}

func (c installConfig) networkProblems(file string, snap *site.Snapshot) []site.Problem {
	var networks []netip.Prefix
	for _, n := range c.Networking.MachineNetwork {
		cidr, err := netip.ParsePrefix(n.CIDR)
		if err != nil {
			return []site.Problem{{File: file, Message: "machineNetwork: " + yamlfile.Show(n.CIDR) + " is not a network: write it as 198.18.0.0/24"}}
		}
		if cidr.Addr().Is4() {
			networks = append(networks, cidr)
		}
	}
	problem := site.Problem{File: file}
	// OKD's own sample leaves it out, and that works where hosts have one NIC and no proxy.
	if len(c.Networking.MachineNetwork) == 0 {
		networks, problem.Warning = []netip.Prefix{installersNetwork}, true
	}
	var outside []*site.Profile
	for _, p := range snap.Profiles {
		if p.Role.Installs() && isOutside(snap, p, networks) {
			outside = append(outside, p)
		}
	}
	address := bootstrapAddress(snap)
	bootstraps := slices.IndexFunc(networks, func(n netip.Prefix) bool { return n.Contains(address) })
	switch {
	case len(networks) > 0 && config.Reserved.Contains(networks[0].Addr()):
		problem.Message = config.ReservedMessage
	case outside != nil && problem.Warning:
		problem.Message = fmt.Sprintf("it has no machineNetwork, and the default, %s, lacks the address of %s: set networking.machineNetwork to the hosts' networks",
			installersNetwork, describeHosts(outside))
	case outside != nil:
		problem.Message = fmt.Sprintf("machineNetwork lacks the address of %s: list the hosts' networks there", describeHosts(outside))
	case bootstraps > 0:
		problem.Message = fmt.Sprintf("the bootstrap host looks for its address only in the first machineNetwork: put %s first", networks[bootstraps])
	default:
		return nil
	}
	return []site.Problem{problem}
}

// isOutside is false for a host whose network is not known.
func isOutside(snap *site.Snapshot, p *site.Profile, networks []netip.Prefix) bool {
	possible := snap.NetworksOf(p)
	if p.IP.IsValid() {
		possible = []netip.Prefix{netip.PrefixFrom(p.IP, p.IP.BitLen())}
	} else if !snap.Config.Network.CIDR.IsValid() {
		return false
	}
	return !slices.ContainsFunc(possible, func(own netip.Prefix) bool { return slices.ContainsFunc(networks, own.Overlaps) })
}

// describeHosts names the first, and counts the rest.
func describeHosts(hosts []*site.Profile) string {
	text := hosts[0].Hostname
	if hosts[0].IP.IsValid() {
		text += " (" + hosts[0].IP.String() + ")"
	}
	if len(hosts) > 1 {
		text += fmt.Sprintf(" and of %d more", len(hosts)-1)
	}
	return text
}
