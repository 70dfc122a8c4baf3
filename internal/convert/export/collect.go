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
func Collect(c *core.Core, dir string) Site {
	answers, files := &answer.Answers{Core: c}, c.Fleet.Site()
	cfg := files.Config
	s := Site{
		Config: cfg, Hosts: collectHosts(answers), Script: answers.URL() + "/boot.ipxe",
		Loaders: collectLoaders(answers, fleet.View{SecureBoot: cfg.SecureBoot, Loaders: cfg.Loaders, Site: files}),
		Box:     thisBox(dir),
		Faulty:  slices.ContainsFunc(files.Problems, func(p site.Problem) bool { return !p.Warning }),
	}
	if cfg.Cluster == nil {
		return s
	}
	s.Addresses, s.Pointers = collectNames(answer.Names{Answers: answers})
	for _, view := range files.Views() {
		for _, front := range view.Config.Cluster.Fronts() {
			pool := answers.Pool(view.Dir(), front.Address.Port())
			s.Ports = append(s.Ports, Port{Front: front, Cluster: view.Config.ClusterName(), Pool: pool})
		}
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
		if v.Home != nil {
			h.Cluster = v.Home.Config.ClusterName()
		}
		if c := answer.ClusterOf(v.Site, directory.Memberships[name]); c != nil {
			h.Domain = c.Domain()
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
	snap, directory := names.Fleet.Site(), names.IPAM.Directory()
	var asked []string
	named := slices.Collect(maps.Keys(directory.Names))
	for _, c := range snap.Config.Clusters() {
		asked, named = append(asked, "api."+c.Domain(), "api-int."+c.Domain(), "*.apps."+c.Domain()), append(named, c.APIAddress)
		if c.AppsDomain != "" {
			asked = append(asked, "*."+c.AppsDomain)
		}
	}
	for hostname := range directory.Addresses {
		asked = append(asked, answer.WholeName(snap, directory, hostname))
	}
	addresses, pointers := map[string]netip.Addr{}, map[netip.Addr][]string{}
	for _, name := range asked {
		if found, _ := names.Lookup(name); len(found) > 0 {
			addresses[name] = found[0]
		}
	}
	for _, address := range named {
		if found := names.Reverse(address); found != nil {
			pointers[address] = found
		}
	}
	return addresses, pointers
}
