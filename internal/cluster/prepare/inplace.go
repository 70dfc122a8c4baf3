package prepare

import (
	"fmt"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
)

type bootstrapInPlace struct {
	InstallationDisk string `yaml:"installationDisk"`
}

// makeSingleNode gives the settings that bootstrap in place needs. Workers do not
// count, as the node must run the routers until they have joined. The installer
// wants a disk for its own write, which bootd never starts; the guard's link would
// make that fail safely.
func (c *installConfig) makeSingleNode() {
	c.InPlace = &bootstrapInPlace{InstallationDisk: boot.InstallDevice}
	c.Compute = []pool{{Name: "worker", Replicas: new(0)}}
}

// checkSingleNode checks an operator's file for a cluster that bootstraps in place.
func (c installConfig) checkSingleNode(name string) error {
	if c.InPlace == nil || c.workers() != 0 {
		return fmt.Errorf("%s is not for a single node that bootstraps in place: give it `bootstrapInPlace: {installationDisk: %s}` and 0 worker replicas, or assign a bootstrap host",
			name, boot.InstallDevice)
	}
	return nil
}

// ignitionTarget gives what the installer is told to create, and the files that it then writes.
func (j Job) ignitionTarget() (target string, files []string) {
	if j.singleNode {
		return "single-node-ignition-config", []string{site.InPlaceName, "worker.ign", "auth/kubeconfig"}
	}
	return "ignition-configs", []string{"bootstrap.ign", "master.ign", "worker.ign", "auth/kubeconfig"}
}
