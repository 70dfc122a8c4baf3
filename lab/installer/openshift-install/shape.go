package main

import "gopkg.in/yaml.v3"

// topology is HighlyAvailable unless there is just one machine.
func topology(machines int) string {
	if machines == 1 {
		return "SingleReplica"
	}
	return "HighlyAvailable"
}

// topologies follows pkg/asset/manifests/topologies.go of openshift/installer.
func (c *installConfig) topologies() object {
	controlPlane := topology(c.ControlPlane.count())
	infrastructure := controlPlane
	if workers := c.Compute[0].count(); workers > 0 {
		infrastructure = topology(workers)
	}
	return object{"controlPlaneTopology": controlPlane, "infrastructureTopology": infrastructure}
}

// routerPlacement follows pkg/asset/manifests/ingress.go of openshift/installer.
func (c *installConfig) routerPlacement() string {
	if c.Platform.None != nil && c.ControlPlane.count() == 1 {
		return "ControlPlane"
	}
	return "Workers"
}

// published gives the install config as the cluster keeps it: with its
// defaults, and without the pull secret.
func (c installConfig) published() (string, error) {
	c.PullSecret, c.ControlPlane.Replicas = "", new(c.ControlPlane.count())
	if len(c.Networking.Machine) == 0 {
		c.Networking.Machine = []network{{defaultMachineNetwork}}
	}
	data, err := yaml.Marshal(c)
	return string(data), err
}
