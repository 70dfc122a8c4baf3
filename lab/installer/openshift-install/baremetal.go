package main

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
)

type platform struct {
	None      *struct{}
	BareMetal *bareMetal
}

type bareMetal struct {
	ProvisioningNetwork string   `yaml:"provisioningNetwork"`
	APIVIPs             []string `yaml:"apiVIPs"`
	IngressVIPs         []string `yaml:"ingressVIPs"`
	Hosts               []struct {
		Name, Role string
		MAC        string `yaml:"bootMACAddress"`
	}
}

// checkPlatform follows pkg/types/baremetal/validation/platform.go, and
// validateAPIAndIngressVIPs in pkg/types/validation/installconfig.go.
func (c *installConfig) checkPlatform(f *faults) {
	b := c.Platform.BareMetal
	f.unless((c.Platform.None == nil) != (b == nil), "platform", "", "must specify one of the platforms (baremetal, none)")
	if b == nil {
		return
	}
	const path = "platform.baremetal."
	f.unless(slices.Contains([]string{"", "Managed", "Unmanaged", "Disabled"}, b.ProvisioningNetwork), path+"provisioningNetwork", b.ProvisioningNetwork,
		"supported values: Disabled, Managed, Unmanaged")
	for field, vips := range map[string][]string{"apiVIPs": b.APIVIPs, "ingressVIPs": b.IngressVIPs} {
		f.unless(len(vips) > 0, path+field, vips, "must specify at least one VIP")
		for _, vip := range vips {
			f.unless(c.inMachineNetwork(vip), path+field, vip, "IP expected to be in one of the machine networks")
		}
	}
	for _, vip := range b.APIVIPs {
		f.unless(!slices.Contains(b.IngressVIPs, vip), path+"apiVIPs", vip, "VIP for API must not be one of the Ingress VIPs")
	}

	f.unless(len(b.Hosts) > 0, path+"hosts", b.Hosts, "bare metal hosts are missing")
	count, seen := map[string]int{}, map[string]bool{}
	for i, host := range b.Hosts {
		field := fmt.Sprintf("%shosts[%d].", path, i)
		_, err := net.ParseMAC(host.MAC)
		f.unless(err == nil && !seen[host.MAC], field+"BootMACAddress", host.MAC, "must be a MAC that no other host has")
		f.unless(subdomain.MatchString(host.Name) && !seen[host.Name], field+"name", host.Name, "must be a lower-case DNS name that no other host has")
		seen[host.MAC], seen[host.Name] = true, true
		role := host.Role
		if role != "master" && role != "worker" && count["master"] < c.ControlPlane.count() {
			role = "master"
		}
		count[cmp.Or(role, "worker")]++
	}
	f.unless(count["master"] >= c.ControlPlane.count(), path+"hosts", count["master"], "not enough hosts found to support all the configured ControlPlane replicas")
	f.unless(count["worker"] >= c.Compute[0].count(), path+"hosts", count["worker"], "not enough hosts found to support all the configured Compute replicas")
}

func (c *installConfig) inMachineNetwork(address string) bool {
	networks := c.Networking.Machine
	if len(networks) == 0 {
		networks = []network{{"10.0.0.0/16"}}
	}
	ip, _ := netip.ParseAddr(address) // No network contains one that is not valid.
	return slices.ContainsFunc(networks, func(n network) bool {
		prefix, _ := netip.ParsePrefix(n.CIDR)
		return prefix.Contains(ip)
	})
}

// configServer is where a new node fetches its config. On baremetal, no DNS
// server need have api-int (pkg/asset/ignition/machine/node.go).
func (c *installConfig) configServer() string {
	if b := c.Platform.BareMetal; b != nil {
		return b.APIVIPs[0]
	}
	return "api-int." + c.domain()
}

// platformManifests gives the Infrastructure, and on baremetal the objects by
// which the cluster would provision its machines.
func (c *installConfig) platformManifests() map[string]object {
	status, infrastructure := object{"type": "None"}, c.topologies()
	infrastructure["platformStatus"] = status
	objects := map[string]object{
		"manifests/cluster-infrastructure-02-config.yml": resource("config.openshift.io/v1", "Infrastructure", object{"name": "cluster"}, "status", infrastructure),
	}
	b := c.Platform.BareMetal
	if b == nil {
		return objects
	}
	status["type"], status["baremetal"] = "BareMetal", object{"apiServerInternalIPs": b.APIVIPs, "ingressIPs": b.IngressVIPs}
	add := func(file, apiVersion, kind, name string, spec object) {
		objects["openshift/99_"+file+".yaml"] = resource(apiVersion, kind, object{"name": name}, "spec", spec)
	}
	const metal3, machines = "metal3.io/v1alpha1", "machine.openshift.io/v1beta1"
	add("baremetal-provisioning-config", metal3, "Provisioning", "provisioning-configuration", object{"provisioningNetwork": cmp.Or(b.ProvisioningNetwork, "Managed")})
	add("openshift-cluster-api_worker-machineset-0", machines, "MachineSet", "worker-0", object{"replicas": c.Compute[0].count()})
	for i, host := range b.Hosts {
		add(fmt.Sprint("openshift-cluster-api_hosts-", i), metal3, "BareMetalHost", host.Name, object{"bootMACAddress": host.MAC})
	}
	for i := range c.ControlPlane.count() {
		add(fmt.Sprint("openshift-cluster-api_master-machines-", i), machines, "Machine", fmt.Sprint("master-", i), object{})
	}
	return objects
}

// addIronic gives a bootstrap config of platform baremetal the units of
// data/data/bootstrap/baremetal that start by themselves, with only the lines that say when.
func (c *installConfig) addIronic(config object) object {
	if c.Platform.BareMetal == nil {
		return config
	}
	const install = "[Install]\nWantedBy=multi-user.target\n"
	config["systemd"] = object{"units": []object{
		{"name": "master-bmh-update.service", "enabled": true, "contents": "[Unit]\nBefore=progress.service\n" + install},
	}}
	storage := config["storage"].(object)
	for _, name := range []string{"ironic", "metal3-baremetal-operator", "image-customization"} {
		storage["files"] = append(storage["files"].([]object),
			object{"path": "/etc/containers/systemd/" + name + ".container", "contents": object{"source": dataURL([]byte(install))}})
	}
	return config
}
