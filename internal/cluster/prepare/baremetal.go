package prepare

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

const noProvisioning = "Disabled"

type platform struct {
	None      *struct{}  `yaml:",omitempty"`
	BareMetal *bareMetal `yaml:",omitempty"`
}

type bareMetal struct {
	ProvisioningNetwork string   `yaml:"provisioningNetwork"`
	APIVIPs             []string `yaml:"apiVIPs"`
	IngressVIPs         []string `yaml:"ingressVIPs"`
	Hosts               []bareMetalHost
	LoadBalancer        struct{ Type string } `yaml:"loadBalancer,omitempty"`
}

type bareMetalHost struct {
	Name, Role string
	MAC        string `yaml:"bootMACAddress"`
}

// platformOf lists the hosts without their BMCs, as the assisted installer does
// (internal/provider/baremetal/installConfig.go in openshift/assisted-service).
// The installer wants one for each replica.
func platformOf(cluster *config.Cluster, hosts []*site.Profile) platform {
	if !cluster.BareMetal {
		return platform{None: &struct{}{}}
	}
	b := &bareMetal{
		ProvisioningNetwork: noProvisioning,
		APIVIPs:             []string{cluster.APIAddress.String()}, IngressVIPs: []string{cluster.IngressAddress.String()},
	}
	for _, p := range hosts {
		switch {
		case p.Role == boot.RoleControlPlane || p.Lent():
			b.Hosts = append(b.Hosts, bareMetalHost{p.Hostname, "master", p.MACs[0].String()})
		case p.Role == boot.RoleWorker || p.Then == boot.RoleWorker:
			b.Hosts = append(b.Hosts, bareMetalHost{p.Hostname, "worker", p.MACs[0].String()})
		}
	}
	return platform{BareMetal: b}
}

// check compares the platform in the operator's file with the settings.
func (p platform) check(file string, cluster *config.Cluster) error {
	b := p.BareMetal
	startsWith := func(list []string, address fmt.Stringer) bool { return slices.Index(list, address.String()) == 0 }
	switch {
	case b == nil && !cluster.BareMetal:
	case b == nil:
		return fmt.Errorf("%s has no platform.baremetal, and %s in bootd.yaml is baremetal: make them agree", file, cluster.Setting("platform"))
	case !cluster.BareMetal:
		return fmt.Errorf("%s has platform.baremetal, and %s in bootd.yaml is none: make them agree", file, cluster.Setting("platform"))
	case !startsWith(b.APIVIPs, cluster.APIAddress) || !startsWith(b.IngressVIPs, cluster.IngressAddress):
		return fmt.Errorf("%s has other addresses than bootd.yaml: write apiVIPs: [%s] and ingressVIPs: [%s] in it", file, cluster.APIAddress, cluster.IngressAddress)
	case b.ProvisioningNetwork != noProvisioning:
		return fmt.Errorf("%s has a provisioning network, and it is bootd that installs the machines: write provisioningNetwork: %s in it", file, noProvisioning)
	case b.LoadBalancer.Type == "UserManaged":
		return fmt.Errorf("%s has a UserManaged loadBalancer, so no node would hold the addresses: remove that, or use platform none with your balancer", file)
	}
	return nil
}

// provisioningManifests have the cluster provision and manage its own machines,
// which is bootd's work. The machine API would wait for ever for the workers of a
// MachineSet, and with none it expects none (checkMinimumWorkerMachines in
// openshift/machine-api-operator). Without a Provisioning, the baremetal operator
// is Available and starts no Ironic (Reconcile in openshift/cluster-baremetal-operator).
var provisioningManifests = []string{
	"99_openshift-cluster-api_host*", "99_openshift-cluster-api_master-machines-*",
	"99_openshift-cluster-api_worker-machineset-*", "99_baremetal-provisioning-config.yaml",
}

// removeProvisioning takes those out of the manifests that the installer has made.
func (w *workspace) removeProvisioning() error {
	var errs []error
	for _, pattern := range provisioningManifests {
		names, err := fs.Glob(os.DirFS(w.dir), "openshift/"+pattern)
		errs = append(errs, err)
		for _, name := range names {
			errs = append(errs, os.Remove(filepath.Join(w.dir, name)))
		}
	}
	return unwritable(errors.Join(errs...))
}
