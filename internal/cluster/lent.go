package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster/kube"
	"github.com/bootd/bootd/internal/fleet"
)

const (
	currentConfigAnnotation = "machineconfiguration.openshift.io/currentConfig"
	desiredConfigAnnotation = "machineconfiguration.openshift.io/desiredConfig"
)

func isLent(v fleet.View) bool { return v.Profile != nil && v.Profile.Lent() }

// probeHandover checks what must hold before a lent bootstrap host is wiped, beside
// the conditions of probeBootstrap. They are those of waitForMinMasterNodes and
// waitForMCAnnotationsConsistent in openshift/assisted-installer,
// src/installer/installer.go: a master whose rendered config exists only on the
// bootstrap host is stuck for good once that host is gone.
func (c *controller) probeHandover(ctx context.Context) (waiting progress, done bool) {
	hosts := members(c.Fleet.HostsWithRoles())
	i := slices.IndexFunc(hosts, isLent)
	if i < 0 {
		return progress{}, true
	}
	problem := c.handoverProblem(ctx)
	return progress{StepHandover, fmt.Sprintf("%s cannot be reinstalled yet: %s", hosts[i].Hostname, problem)}, problem == ""
}

// handoverProblem returns "" once the cluster can do without its bootstrap host.
func (c *controller) handoverProblem(ctx context.Context) string {
	// probeBootstrap lets an API without the etcd operator pass, which proves nothing here.
	etcd, err := c.client.Etcd(ctx)
	if err != nil {
		return err.Error()
	}
	if problem := etcd.Status.Conditions.Unmet("EtcdBootstrapMemberRemoved=True"); problem != "" {
		return problem
	}
	nodes, err := c.client.Nodes(ctx)
	if err != nil {
		return err.Error()
	}
	masters := slices.DeleteFunc(nodes, func(node *corev1.Node) bool { return !kube.IsMaster(node) })
	ready, wanted := 0, 2
	if c.config.Cluster != nil {
		wanted = max(wanted, c.config.Cluster.ControlPlanes-1)
	}
	for _, node := range masters {
		if isReady(node) {
			ready++
		}
	}
	if ready < wanted {
		return fmt.Sprintf("%d of the other %d control-plane nodes are Ready", ready, wanted)
	}
	return machineConfigProblem(ctx, c.client, masters)
}

// machineConfigProblem returns "" if the nodes all want the same machine config, and
// the cluster has each config that they name.
func machineConfigProblem(ctx context.Context, client *kube.Client, nodes []*corev1.Node) string {
	var names []string
	for _, node := range nodes {
		current, desired := node.Annotations[currentConfigAnnotation], node.Annotations[desiredConfigAnnotation]
		if current == "" || desired == "" {
			return node.Name + " has not reported its machine config"
		}
		if first := nodes[0].Annotations[desiredConfigAnnotation]; desired != first {
			return fmt.Sprintf("%s wants the machine config %s, and %s wants %s", nodes[0].Name, first, node.Name, desired)
		}
		names = append(names, current, desired)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if _, err := client.MachineConfig(ctx, name); err != nil {
			return err.Error()
		}
	}
	return ""
}

// probeLentHost keeps an install from counting as complete until a lent host has
// joined. Until then the loss of any control-plane node loses etcd's quorum.
func (c *controller) probeLentHost() (waiting progress, done bool) {
	var absent []string
	for _, v := range members(c.Fleet.HostsWithRoles()) {
		// A lent host's profile may since have been edited to say only control-plane.
		stillBootstrap := v.Role == boot.RoleBootstrap && v.Profile != nil && (isLent(v) || v.Profile.Role == boot.RoleControlPlane)
		switch {
		case stillBootstrap:
			absent = append(absent, fmt.Sprintf("%[1]s, which has no order in force: run `bootd reinstall %[1]s`", v.Hostname))
		case isLent(v) && v.State != boot.StateJoined:
			absent = append(absent, v.Hostname)
		}
	}
	return progress{StepLentHost, "the control plane is one short until it is joined by the former bootstrap host " + strings.Join(absent, "; ")}, absent == nil
}
