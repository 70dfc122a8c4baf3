package admin

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/internal/answer"
	"github.com/bootd/bootd/internal/convert/export"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site/config"
)

func (a *API) exportRoutes(mux *http.ServeMux) {
	mux.Handle("GET /api/v1/export/{format}", respond(a.export))
}

// export takes mode, range (repeated), zone_dir and serial in the query.
func (a *API) export(r *http.Request) (export.Result, error) {
	query := r.URL.Query()
	serial, err := strconv.ParseUint(cmp.Or(query.Get("serial"), "0"), 10, 32)
	if err != nil {
		return export.Result{}, badRequest{fmt.Errorf("serial %q is not a whole number below 2^32", query.Get("serial"))}
	}
	a.Site.Refresh()
	schedulable, _ := a.Cluster.MastersSchedulable()
	result, err := export.Write(r.PathValue("format"), Exportable(a.Config, a.Fleet, schedulable), export.Options{
		Mode: config.Mode(query.Get("mode")), Ranges: query["range"], ZoneDir: query.Get("zone_dir"), Serial: uint32(serial),
	})
	if err != nil {
		return export.Result{}, badRequest{err}
	}
	return result, nil
}

// Exportable asks bootd's own DHCP, DNS and balancer what they would answer.
// schedulable tells whether the control plane runs workloads.
func Exportable(cfg *config.Config, hosts *fleet.Fleet, schedulable bool) export.Site {
	answers, files := &answer.Answers{Config: cfg, Fleet: hosts}, hosts.Site()
	site := export.Site{
		Config: cfg, Hosts: exportedHosts(answers), Script: answers.URL() + "/boot.ipxe",
		Loaders: exportedLoaders(answers, fleet.View{SecureBoot: cfg.SecureBoot, Loaders: cfg.Loaders, Site: files}),
	}
	for _, problem := range files.Problems {
		if !problem.Warning {
			site.Faults++
		}
	}
	if cfg.Cluster == nil {
		return site
	}
	site.Addresses, site.Pointers = exportedNames(answer.Names{Answers: answers})
	for _, front := range cfg.Cluster.Fronts() {
		site.Ports = append(site.Ports, export.Port{Front: front, Pool: answers.Pool(front.Address.Port(), func() bool { return schedulable })})
	}
	return site
}

func exportedHosts(answers *answer.Answers) []export.Host {
	views := answers.Fleet.Hosts()
	hosts, ranks, owners := make([]export.Host, len(views)), make([]int, len(views)), map[netip.Addr]int{}
	for i, v := range views {
		id, keeps := v.Host.Kept()
		// An address goes to this cluster's install, then another's, then a profile.
		switch {
		case !keeps || id.Hostname == "" && v.Host.Ordered():
			id = v.Identity
		case v.Foreign:
			ranks[i] = 1
		default:
			ranks[i] = 2
		}
		if id.Hostname != "" && len(v.Leased) > 0 {
			id.IP = cmp.Or(id.IP, v.Leased[0])
		}
		others := slices.DeleteFunc(slices.SortedFunc(slices.Values(v.MACs), boot.MAC.Compare), func(mac boot.MAC) bool { return mac == v.MAC() })
		hosts[i] = export.Host{
			MACs: append([]boot.MAC{v.MAC()}, others...), State: v.State, Role: id.Role, Hostname: strings.ToLower(id.Hostname), IP: id.IP,
			LastAddress: v.LastAddress, Foreign: v.Foreign, SecureBoot: v.SecureBoot, Loaders: exportedLoaders(answers, v), Inventory: v.Host.Inventory,
		}
		if v.Profile != nil {
			hosts[i].Profile = &v.Profile.Profile
		}
		if owner, taken := owners[id.IP]; !taken || ranks[i] > ranks[owner] {
			owners[id.IP] = i
		}
	}
	for i := range hosts {
		if owners[hosts[i].IP] != i {
			hosts[i].IP = netip.Addr{}
		}
	}
	return hosts
}

func exportedLoaders(answers *answer.Answers, v fleet.View) (loaders []export.Loader) {
	for _, client := range dhcp.KnownFirmware() {
		file, err := answers.LoaderFile(v, &client)
		loader := export.Loader{Client: client, File: file}
		if err != nil {
			loader.Missing = err.Error()
		}
		loaders = append(loaders, loader)
	}
	return loaders
}

func exportedNames(names answer.Names) (map[string]netip.Addr, map[netip.Addr][]string) {
	c, directory := names.Config.Cluster, names.Fleet.Directory()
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
