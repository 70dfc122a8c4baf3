package okd

import (
	"errors"
	"fmt"
	"net/netip"

	"sigs.k8s.io/yaml"
)

// Where bootstrap.ign puts the manifests that fix the cluster's shape.
const (
	clusterConfigFile  = "/opt/openshift/manifests/cluster-config.yaml"
	infrastructureFile = "/opt/openshift/manifests/cluster-infrastructure-02-config.yml"
	ingressFile        = "/opt/openshift/manifests/cluster-ingress-02-config.yml"
)

// A shape is what the installer has decided of a cluster, for good.
type shape struct {
	controlPlanes int
	// machineNetwork is the first one.
	machineNetwork netip.Prefix
	// routers is how many the ingress operator wants. If routersPinned, they run
	// only on the control plane.
	routers       int
	routersPinned bool
	topologies    topologies
}

type topologies struct{ ControlPlaneTopology, InfrastructureTopology string }

// readShape counts routers as pkg/operator/controller/ingress/replicas.go of
// openshift/cluster-ingress-operator does.
func readShape(files map[string][]byte) (shape, error) {
	var config struct{ Data map[string]string }
	var infrastructure struct{ Status topologies }
	var ingress struct {
		Status struct{ DefaultPlacement string }
	}
	var install struct {
		ControlPlane struct{ Replicas int }
		Networking   struct{ MachineNetwork []struct{ CIDR netip.Prefix } }
	}
	err := errors.Join(yaml.Unmarshal(files[clusterConfigFile], &config),
		yaml.Unmarshal(files[infrastructureFile], &infrastructure), yaml.Unmarshal(files[ingressFile], &ingress))
	if err := errors.Join(err, yaml.Unmarshal([]byte(config.Data["install-config"]), &install)); err != nil {
		return shape{}, err
	}
	if len(install.Networking.MachineNetwork) == 0 {
		return shape{}, fmt.Errorf("%s has no machine network", clusterConfigFile)
	}
	s := shape{
		controlPlanes: install.ControlPlane.Replicas, machineNetwork: install.Networking.MachineNetwork[0].CIDR,
		routers: 2, routersPinned: ingress.Status.DefaultPlacement == "ControlPlane", topologies: infrastructure.Status,
	}
	topology := infrastructure.Status.InfrastructureTopology
	if s.routersPinned {
		topology = infrastructure.Status.ControlPlaneTopology
	}
	if topology == "SingleReplica" {
		s.routers = 1
	}
	return s, nil
}

// runsRouters reports whether a router can be scheduled on a pool's nodes.
func (c *core) runsRouters(pool string) bool {
	if c.routersPinned {
		return pool == masterPool
	}
	return pool == workerPool || c.compact
}

// Routers gives how many the cluster was installed to have, once the API has started.
func (c *Cluster) Routers() int { return c.api().routers }
