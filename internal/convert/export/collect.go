package export

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/internal/answer"
	"github.com/bootd/bootd/internal/core"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
)

// Collect asks bootd's own DHCP, DNS and balancer what they would answer.
// schedulable tells whether the control plane runs workloads.
func Collect(c *core.Core, schedulable bool) Site {
	answers, files := &answer.Answers{Core: c}, c.Fleet.Site()
	cfg := files.Config
	s := Site{
		Config: cfg, Hosts: collectHosts(answers), Script: answers.URL() + "/boot.ipxe",
		Loaders: collectLoaders(answers, fleet.View{SecureBoot: cfg.SecureBoot, Loaders: cfg.Loaders, Site: files}),
		Faulty:  slices.ContainsFunc(files.Problems, func(p site.Problem) bool { return !p.Warning }),
	}
	if cfg.Cluster == nil {
		return s
	}
	s.Addresses, s.Pointers = collectNames(answer.Names{Answers: answers})
	for _, front := range cfg.Cluster.Fronts() {
		s.Ports = append(s.Ports, Port{Front: front, Pool: answers.Pool(front.Address.Port(), func() bool { return schedulable })})
	}
	return s
}

func collectHosts(answers *answer.Answers) (hosts []Host) {
	directory := answers.IPAM.Directory()
	for _, v := range answers.Fleet.Hosts() {
		name := directory.Hostname(v.MACs)
		others := slices.DeleteFunc(slices.SortedFunc(slices.Values(v.MACs), boot.MAC.Compare), func(mac boot.MAC) bool { return mac == v.MAC() })
		h := Host{
			MACs: append([]boot.MAC{v.MAC()}, others...), State: v.State, Role: cmp.Or(v.Owned.Role, v.Role), Hostname: name, IP: directory.Addresses[name],
			LastAddress: v.LastAddress, Foreign: v.Foreign, SecureBoot: v.SecureBoot, Loaders: collectLoaders(answers, v), Inventory: v.Host.Inventory,
			Node: v.IsNode(), NodeAddresses: answers.Fleet.NodeAddresses(v),
		}
		if v.Profile != nil {
			h.Profile, h.OnAnotherVLAN = &v.Profile.Profile, v.Site.OnAnotherVLAN(v.Profile)
		}
		hosts = append(hosts, h)
	}
	return hosts
}

func collectLoaders(answers *answer.Answers, v fleet.View) (loaders []Loader) {
	for _, client := range dhcp.KnownFirmware {
		file, err := answers.LoaderFile(v, &client)
		loader := Loader{Client: client, File: file}
		if err != nil {
			loader.Missing = err.Error()
		}
		loaders = append(loaders, loader)
	}
	return loaders
}

func collectNames(names answer.Names) (map[string]netip.Addr, map[netip.Addr][]string) {
	c, directory := names.Fleet.Site().Config.Cluster, names.IPAM.Directory()
	asked := []string{"api." + c.Domain(), "api-int." + c.Domain(), "*.apps." + c.Domain()}
	if c.AppsDomain != "" {
		asked = append(asked, "*."+c.AppsDomain)
	}
	for hostname := range directory.Addresses {
		asked = append(asked, c.Qualify(hostname))
	}
	addresses, pointers := map[string]netip.Addr{}, map[netip.Addr][]string{}
	for _, name := range asked {
		if found, _ := names.Lookup(name); len(found) > 0 {
			addresses[name] = found[0]
		}
	}
	for _, address := range append(slices.Collect(maps.Keys(directory.Names)), c.APIAddress) {
		pointers[address] = names.Reverse(address)
	}
	return addresses, pointers
}
