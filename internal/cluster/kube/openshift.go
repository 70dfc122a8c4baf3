package kube

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// OpenShift's kinds have only the fields that bootd reads.

const (
	configPath   = "/apis/config.openshift.io/v1/"
	operatorPath = "/apis/operator.openshift.io/v1/"
)

// ClusterVersion is the release that a cluster runs or rolls out.
type ClusterVersion struct {
	Status struct {
		Conditions Conditions
		Desired    struct{ Version string }
		// History has the latest rollout first.
		History      []struct{ State string }
		Capabilities struct{ EnabledCapabilities, KnownCapabilities []string }
	}
}

// ConsoleDisabled reports whether the cluster was installed without its console.
func (v ClusterVersion) ConsoleDisabled() bool {
	c := v.Status.Capabilities
	return slices.Contains(c.KnownCapabilities, "Console") && !slices.Contains(c.EnabledCapabilities, "Console")
}

// ClusterVersion reads the cluster's version.
func (c *Client) ClusterVersion(ctx context.Context) (ClusterVersion, error) {
	return get[ClusterVersion](ctx, c, "the cluster version", configPath+"clusterversions/version")
}

// Operator is a ClusterOperator, or an operator's own resource.
type Operator struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct{ Conditions Conditions }
}

// ClusterOperators lists the cluster operators.
func (c *Client) ClusterOperators(ctx context.Context) ([]Operator, error) {
	return list[Operator](ctx, c, "the cluster operators", configPath+"clusteroperators")
}

// ClusterOperator reads one cluster operator.
func (c *Client) ClusterOperator(ctx context.Context, name string) (Operator, error) {
	return get[Operator](ctx, c, "the "+name+" operator", configPath+"clusteroperators/"+name)
}

// Etcd reads the etcd operator's own resource.
func (c *Client) Etcd(ctx context.Context) (Operator, error) {
	return get[Operator](ctx, c, "the etcd operator's status", operatorPath+"etcds/cluster")
}

// NetworkType reads the name of the network plugin, such as OVNKubernetes.
func (c *Client) NetworkType(ctx context.Context) (string, error) {
	type network struct{ Status struct{ NetworkType string } }
	n, err := get[network](ctx, c, "the network's settings", configPath+"networks/cluster")
	return n.Status.NetworkType, err
}

// IngressController is a set of routers.
type IngressController struct {
	Spec   struct{ Replicas *int }
	Status struct {
		AvailableReplicas int
		Conditions        Conditions
	}
}

// DefaultIngressController reads the controller that serves the cluster's own routes.
func (c *Client) DefaultIngressController(ctx context.Context) (IngressController, error) {
	return get[IngressController](ctx, c, "the default ingress controller", operatorPath+"namespaces/openshift-ingress-operator/ingresscontrollers/default")
}

// SingleReplica reports whether the cluster was installed with one control-plane
// node or with one worker. It is false for an API that does not say.
func (c *Client) SingleReplica(ctx context.Context) (bool, error) {
	type infrastructure struct {
		Status struct{ ControlPlaneTopology, InfrastructureTopology string }
	}
	i, err := get[infrastructure](ctx, c, "the cluster's topology", configPath+"infrastructures/cluster")
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return i.Status.ControlPlaneTopology == "SingleReplica" || i.Status.InfrastructureTopology == "SingleReplica", err
}

// MachineConfig reads the metadata of one machine config.
func (c *Client) MachineConfig(ctx context.Context, name string) (metav1.PartialObjectMetadata, error) {
	return get[metav1.PartialObjectMetadata](ctx, c, "the machine config "+name, "/apis/machineconfiguration.openshift.io/v1/machineconfigs/"+name)
}

// MachineConfigPool is a set of nodes that share a machine config.
type MachineConfigPool struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct{ MachineCount, ReadyMachineCount, DegradedMachineCount int }
}

// MachineConfigPools lists the pools.
func (c *Client) MachineConfigPools(ctx context.Context) ([]MachineConfigPool, error) {
	return list[MachineConfigPool](ctx, c, "the machine config pools", "/apis/machineconfiguration.openshift.io/v1/machineconfigpools")
}

type route struct {
	Status struct {
		Ingress []struct {
			Host       string
			Conditions Conditions
		}
	}
}

// RouteHost reads a route's host name, which is "" until a router has admitted it.
func (c *Client) RouteHost(ctx context.Context, namespace, name string) (string, error) {
	r, err := get[route](ctx, c, "the route "+namespace+"/"+name, "/apis/route.openshift.io/v1/namespaces/"+namespace+"/routes/"+name)
	for _, ingress := range r.Status.Ingress {
		if ingress.Conditions.Get("Admitted").IsTrue() {
			return ingress.Host, err
		}
	}
	return "", err
}
