package prepare

import (
	"strings"
	"testing"
)

const relayed = "dhcp: {subnets: [{cidr: 198.51.100.0/24}]}\n"

// assignFour gives a bootstrap host at .10 and a control plane after it, in a /24.
func (r *rig) assignFour(network, bootstrap string) {
	r.write("profiles/52-54-00-00-01-00.yaml", "role: bootstrap\nip: "+network+".10\n"+bootstrap)
	for _, n := range []string{"1", "2", "3"} {
		r.write("profiles/52-54-00-00-01-0"+n+".yaml", "role: control-plane\nip: "+network+".1"+n)
	}
}

func TestBootstrapsSubnetIsTheFirstMachineNetwork(t *testing.T) {
	// Only the first one may not be reserved.
	r := newRig(t, strings.Replace(settings, "198.18.0.0", "192.0.2.0", 1)+relayed)
	r.assignFour("198.51.100", "")
	r.ok()
	r.has(strings.Join(strings.Fields(r.read("cluster/"+copyName)), " "), "machineNetwork: - cidr: 198.51.100.0/24 - cidr: 192.0.2.0/24 ")
}

func TestALentHostsSubnetIsTheFirstMachineNetwork(t *testing.T) {
	r := newRig(t, settings+relayed)
	r.noImages = true
	r.hosts(cp+"\nip: 198.18.0.11", cp+"\nip: 198.18.0.12", cp+"\nip: 198.51.100.13")
	r.ok()
	r.has(strings.Join(strings.Fields(r.read("cluster/"+copyName)), " "), "machineNetwork: - cidr: 198.51.100.0/24 ")
}

func TestThenWorkerCountsOnlyBesideAnotherWorker(t *testing.T) {
	r := newRig(t, settings)
	r.assignFour("198.18.0", "then: worker")
	if got := r.ok().Workers; got != 0 {
		t.Errorf("alone, it makes %d workers", got)
	}
	r = newRig(t, settings)
	r.assignFour("198.18.0", "then: worker")
	r.write("profiles/52-54-00-00-01-04.yaml", "role: worker")
	r.ok()
	r.has(r.bootstrap()["/opt/openshift/manifests/cluster-infrastructure-02-config.yml"], "infrastructureTopology: HighlyAvailable")
}

func TestNetworksThatCannotWorkAreRefused(t *testing.T) {
	own := func(cidrs ...string) string {
		return ownFile + "networking: {machineNetwork: [{cidr: " + strings.Join(cidrs, "}, {cidr: ") + "}]}"
	}
	for name, c := range map[string]struct{ settings, hosts, own, want string }{
		"reserved":            {strings.Replace(settings, "198.18.0.0", "192.0.2.0", 1), "192.0.2", "", "bootd.yaml:1: OKD refuses 192.0.2.0/24"},
		"reserved, relayed":   {settings + "dhcp: {subnets: [{cidr: 192.0.2.0/24}]}", "192.0.2", "", "bootd.yaml:5: OKD refuses 192.0.2.0/24"},
		"reserved, own file":  {settings, "198.18.0", own("192.0.2.0/24", "198.18.0.0/24"), "install-config.yaml: OKD refuses 192.0.2.0/24"},
		"apps in a parent":    {settings + "  apps_domain: example.com", "198.18.0", "", "bootd.yaml:5: cluster.apps_domain: "},
		"apps, own file":      {settings + "  apps_domain: okd.example.com", "198.18.0", own("198.18.0.0/24"), "cluster.apps_domain: "},
		"hosts elsewhere":     {settings, "198.18.0", own("10.0.0.0/16"), "machineNetwork lacks the address of bootstrap"},
		"bootstrap is second": {settings + relayed, "198.51.100", own("198.18.0.0/24", "198.51.100.0/24"), "put 198.51.100.0/24 first"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.settings)
			r.assignFour(c.hosts, "hostname: bootstrap")
			if c.own != "" {
				r.write(configName, c.own)
			}
			r.fails(c.want)
		})
	}
}

func TestTheOperatorsMachineNetworkMayBeRightOrLeftOut(t *testing.T) {
	for networking, warns := range map[string]bool{
		"": true,
		"networking: {machineNetwork: [{cidr: 198.18.0.0/15}]}": false,
	} {
		r := newRig(t, settings+"  apps_domain: ample.com")
		r.assignFour("198.18.0", "")
		r.write("profiles/52-54-00-00-01-04.yaml", "role: worker")
		r.write(configName, ownFile+networking)
		r.ok()
		if strings.Contains(r.said.String(), "warning: install-config.yaml: it has no machineNetwork") != warns {
			t.Errorf("with %q it said %s", networking, &r.said)
		}
	}
}
