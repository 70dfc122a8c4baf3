package matchbox

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
)

var roles = []boot.Role{boot.RoleBootstrap, boot.RoleControlPlane, boot.RoleWorker}

// planCluster fills cluster/, where the site has nothing else there.
func (im *importer) planCluster(machines []*machine) {
	members := slices.DeleteFunc(slices.Clone(machines), func(m *machine) bool { return m.fault != nil || m.base == nil })
	members = im.ofOneCluster(append(members, im.unnamedMembers(members)...))

	files, foreign := map[boot.Role]*ignitionConfig{}, false
	for _, role := range roles {
		peers := slices.DeleteFunc(slices.Clone(members), func(m *machine) bool { return m.role != role })
		if len(peers) == 0 {
			continue
		}
		own := im.site.Cluster.Ignition[role]
		files[role] = im.chooseBase(peers, own)
		if im.exists(site.RoleFile(role)) && !sameInstall(files[role].json, own) {
			foreign = true
			im.addLeftover(leftover(files[role].file, "differs from the site's "+site.RoleFile(role)+", which stays, and which any install will use",
				"if this is the one that you want, move cluster/ away and import again"))
		}
	}
	for _, role := range roles {
		switch file := files[role]; {
		case file == nil || im.exists(site.RoleFile(role)):
		case foreign:
			im.addLeftover(leftover(file.file, "is kept out of cluster/, which has the files of another install", "if they belong together, copy it to "+site.RoleFile(role)))
		default:
			im.plan(site.RoleFile(role), file.json)
		}
	}
	if len(files) > 0 && im.site.Cluster.Kubeconfig == nil {
		im.addLeftover(leftover("ignition", "has no metadata.json or kubeconfig, with which bootd follows a cluster",
			"copy metadata.json and auth/kubeconfig from the directory of openshift-install to cluster/, before the hosts next boot"))
	}
}

// chooseBase gives the config that the members of a role share. own is the site's.
func (im *importer) chooseBase(peers []*machine, own []byte) *ignitionConfig {
	first := peers[0].base
	if slices.ContainsFunc(peers, func(m *machine) bool {
		return !m.base.namedFor(m.role) || !sameJSON(m.base.json, first.json) || own != nil && !sameJSON(m.base.json, own)
	}) {
		for _, m := range peers {
			m.splitPointer()
		}
	}
	chosen := peers[max(0, slices.IndexFunc(peers, func(m *machine) bool { return sameInstall(m.base.json, own) }))].base
	for _, m := range peers {
		if !sameInstall(m.base.json, chosen.json) {
			im.drop(m, leftover(m.base.file, fmt.Sprintf("is from another install than %s, and a site has one config for role %s", chosen.file, m.role),
				"give its hosts the current one, and import again"))
		}
	}
	return chosen
}

// unnamedMembers stand for the groups that select no MAC, so that their machines
// can be assigned a role that no imported host has.
func (im *importer) unnamedMembers(named []*machine) (members []*machine) {
	for _, g := range im.groups {
		if g.namesMAC() {
			continue
		}
		p, fault := im.profileFor(g)
		m := &machine{}
		if fault == nil && isIgnition(p.IgnitionID) {
			m.config, fault = im.readIgnition(path.Join("ignition", p.IgnitionID))
		}
		if fault != nil {
			im.addLeftover(fault)
			continue
		}
		im.takeRole(m)
		if m.role != "" && !slices.ContainsFunc(named, func(other *machine) bool { return other.role == m.role }) {
			members = append(members, m)
		}
	}
	return members
}

// ofOneCluster drops the members of any cluster but the site's. Adopting them
// would put them behind this cluster's balancer.
func (im *importer) ofOneCluster(members []*machine) []*machine {
	var wanted string
	clusters := map[string]bool{}
	for _, role := range roles {
		name := clusterOf(im.site.Cluster.Ignition[role])
		wanted, clusters[name] = cmp.Or(name, wanted), true
	}
	for _, m := range members {
		clusters[clusterOf(m.base.json)] = true
	}
	delete(clusters, "")
	if len(clusters) < 2 {
		return members
	}
	return slices.DeleteFunc(members, func(m *machine) bool {
		if wanted != "" && clusterOf(m.base.json) == wanted || sameJSON(m.base.json, im.site.Cluster.Ignition[m.role]) {
			return false
		}
		im.drop(m, leftover(m.base.file, "is for one of several clusters ("+names(slices.Sorted(maps.Keys(clusters)))+"), and a site has one",
			"give each cluster a site, put its bootstrap.ign, master.ign and worker.ign in cluster/ there, and import into each"))
		return true
	})
}

func clusterOf(config []byte) string { return outlineOf(config).pointer().cluster }

func (im *importer) drop(m *machine, fault *Leftover) {
	m.fault = fault
	im.addLeftover(fault)
}
