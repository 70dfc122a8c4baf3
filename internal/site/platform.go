package site

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/coreos/ignition/v2/config/v3_6/types"
	"sigs.k8s.io/yaml"

	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

const infrastructurePath = "/opt/openshift/manifests/cluster-infrastructure-02-config.yml"

// Platform is the one that a cluster's files were made for. It is zero if they do not say.
type Platform struct {
	// Type is as OpenShift writes it, such as None or BareMetal.
	Type string
	// BareMetal has the first address of each list. A second is of the other IP family.
	BareMetal struct {
		API     [1]netip.Addr `json:"apiServerInternalIPs"`
		Ingress [1]netip.Addr `json:"ingressIPs"`
	}
}

// platformOf reads the Infrastructure manifest among bootstrap.ign's files.
func platformOf(files []types.File) Platform {
	var infrastructure struct {
		Status struct{ PlatformStatus Platform }
	}
	for _, file := range files {
		if file.Path == infrastructurePath {
			// A manifest that cannot be read says nothing, and is the cluster's to refuse.
			data, _ := profiles.Inline(file.Contents, yamlfile.MaxSize)
			_ = yaml.Unmarshal(data, &infrastructure)
		}
	}
	return infrastructure.Status.PlatformStatus
}

// Conflict says how a cluster's settings ask for what its files can no longer
// give, or is nil. k may be nil.
func (p Platform) Conflict(k *config.Cluster) error {
	cure := "put the setting back, or start over with `bootd cluster reset`"
	if k.Listed() {
		cure = "put the setting back, or start over with `bootd cluster reset --cluster " + k.Name + "`"
	}
	bareMetal, api, ingress := p.Type == "BareMetal", p.BareMetal.API[0], p.BareMetal.Ingress[0]
	switch {
	case k == nil || p.Type == "":
	case bareMetal && !k.BareMetal:
		return fmt.Errorf("%s: the cluster was made for platform baremetal, and a cluster's platform cannot change: %s", k.Setting("platform"), cure)
	case !bareMetal && k.BareMetal:
		return fmt.Errorf("%s: the cluster was not made for platform baremetal, and a cluster's platform cannot change: %s", k.Setting("platform"), cure)
	case bareMetal && (api != k.APIAddress || ingress != k.IngressAddress):
		return fmt.Errorf("%s and ingress_address: the nodes hold %s and %s, which cannot change: %s", k.Setting("api_address"), api, ingress, cure)
	}
	return nil
}

// checkPlatform holds the hosts that could not be nodes on a cluster's platform. k may be nil.
func (b *builder) checkPlatform(k *config.Cluster, files Cluster, hosts []*candidate) {
	var conflict *profiles.Fault
	if err := files.Platform.Conflict(k); err != nil {
		conflict = &profiles.Fault{File: config.FileName, Message: err.Error()}
		b.note(nil, *conflict, false)
	}
	var tagged *candidate
	for _, h := range hosts {
		switch {
		case !h.Role.Installs() || h.clusterDir != k.Dir():
		case conflict != nil:
			b.holdFor(h, conflict)
		case k.IsBareMetal():
			b.checkSubnet(k, h)
			// An untagged port may be on any VLAN, so only two tags can be told to differ.
			if b.vlanOf(h) == 0 {
				continue
			}
			h.compared, tagged = true, cmp.Or(tagged, h)
			if b.vlanOf(h) != b.vlanOf(tagged) {
				b.hold(h, "network", fmt.Sprintf("this host is on VLAN %d and %s on VLAN %d, and on platform baremetal the nodes share one link: give them the same vlan",
					b.vlanOf(h), tagged.File, b.vlanOf(tagged)))
			}
		}
	}
}

func (b *builder) vlanOf(h *candidate) int { return cmp.Or(h.Network.VLAN, b.cfg.Network.VLAN) }

// checkSubnet wants a static address beside the two that the nodes pass between them by VRRP.
func (b *builder) checkSubnet(k *config.Cluster, h *candidate) {
	want, _ := b.cfg.SubnetOf(k.APIAddress)
	got, _ := b.cfg.SubnetOf(h.IP)
	switch {
	case len(h.holds) > 0: // That may be why it has no address.
	case !h.IP.IsValid():
		b.hold(h, "ip", "on platform baremetal a node has a static address, so that it needs no DHCP server: add `ip:` here or to its group")
	case got.CIDR != want.CIDR:
		b.hold(h, "ip", fmt.Sprintf("%s is on another network than the API's address %s, and on platform baremetal the nodes share one link: move the host to that network",
			h.IP, k.APIAddress))
	}
}
