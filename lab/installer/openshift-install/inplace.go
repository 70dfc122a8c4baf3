package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

type bootstrapInPlace struct {
	InstallationDisk string `yaml:"installationDisk"`
}

// checkInPlace has the refusals of verifyBootstrapInPlace, in the installer's
// pkg/asset/ignition/bootstrap/bootstrap_in_place.go.
func (c *installConfig) checkInPlace() error {
	var f faults
	f.unless(c.ControlPlane.count() == 1, "controlPlane.replicas", c.ControlPlane.count(), "bootstrap in place requires a single ControlPlane replica")
	switch {
	case c.InPlace == nil:
		f = append(f, "bootstrapInPlace: Required value: bootstrapInPlace is required when creating a single node bootstrap-in-place ignition")
	case c.InPlace.InstallationDisk == "":
		f = append(f, "bootstrapInPlace.installationDisk: Required value: installationDisk must be set the target disk drive for the installation")
	}
	if f != nil {
		return errors.New(strings.Join(f, ", "))
	}
	return nil
}

// inPlaceScripts stand in for the installer's. They pull nothing and start no API,
// but each fails without what the real one needs. install-to-disk.sh would write
// the disk unasked.
var inPlaceScripts = map[string]string{
	"node-image-pull":    `test -s /root/.docker/config.json; echo "lab: pulling the node image"; sleep 3; touch /run/node-image`,
	"node-image-overlay": `mv /run/node-image /run/node-image-overlay`,
	"approve-csr":        `exec sleep infinity`,
	"bootkube": `test -e /run/node-image-overlay; test -s tls/kubelet-signer.key; echo "lab: bootkube on $(uname -n)"
cp bootstrap-in-place/master.ign master.ign; touch .bootkube.done`,
	"install-to-disk": `echo "LAB FAULT: install-to-disk.service would write %s with no guard"`,
}

// inPlaceUnits have the real ones' order, and block a start for as long.
var inPlaceUnits = map[string]string{
	"node-image-pull":    "[Service]\nType=oneshot\nRemainAfterExit=yes\n",
	"node-image-overlay": "[Unit]\nRequires=node-image-pull.service\nAfter=node-image-pull.service\n[Service]\nType=oneshot\nRemainAfterExit=yes\n",
	"approve-csr":        "[Unit]\nWants=bootkube.service\nAfter=bootkube.service\n[Service]\n",
	"bootkube":           "[Unit]\nConditionPathExists=!/opt/openshift/.bootkube.done\n[Service]\nRestart=on-failure\nRestartSec=5s\n",
	"install-to-disk":    "[Unit]\nRequires=bootkube.service\nAfter=bootkube.service\n[Install]\nWantedBy=multi-user.target\n[Service]\nRestart=on-failure\n",
}

func inlineFile(path string, mode int, data []byte) object {
	return object{"path": path, "mode": mode, "overwrite": true, "contents": object{"source": dataURL(data)}}
}

func (s *state) writeSingleNode() error {
	if err := s.Config.checkInPlace(); err != nil {
		return fmt.Errorf(`failed to generate asset "Single node bootstrap In Place Ignition Config": %w`, err)
	}
	return s.writeConfigs(func(admin []byte) error {
		config, err := s.inPlace(admin)
		if err != nil {
			return err
		}
		return s.writeJSON("bootstrap-in-place-for-live-iso.ign", config)
	})
}

// inPlace is bootstrap's config with the units of bootstrap in place. As
// master-update.fcc does, its master.ign merges the machine config server's
// answer, and has neither a hostname nor a network.
func (s *state) inPlace(admin []byte) (object, error) {
	ignition := func(merge ...object) object { return object{"version": specVersion, "config": object{"merge": merge}} }
	served, err := json.Marshal(object{
		"ignition": ignition(), "passwd": s.Config.passwd(),
		"storage": object{"files": []object{inlineFile("/etc/motd.d/10-pool", 0o644, []byte("pool master"))}},
	})
	if err != nil {
		return nil, err
	}
	master, err := json.Marshal(object{
		"ignition": ignition(object{"source": dataURL(served)}),
		"storage":  object{"files": []object{inlineFile("/etc/kubernetes/bootstrap-secrets/kubeconfig", 0o600, admin)}},
	})
	if err != nil {
		return nil, err
	}
	config := s.bootstrap(admin)
	storage := config["storage"].(object)
	files := append(storage["files"].([]object), inlineFile("/opt/openshift/bootstrap-in-place/master.ign", 0o600, master),
		object{"path": "/etc/motd", "append": []object{{"source": dataURL([]byte("This is the bootstrap node.\n"))}}})
	var units []object
	for _, name := range slices.Sorted(maps.Keys(inPlaceUnits)) {
		path := "/usr/local/bin/" + name + ".sh"
		script := strings.Replace(inPlaceScripts[name], "%s", s.Config.InPlace.InstallationDisk, 1)
		files = append(files, inlineFile(path, 0o555, []byte("#!/usr/bin/bash\nset -eu\n"+script+"\n")))
		units = append(units, object{
			"name": name + ".service", "enabled": name == "install-to-disk",
			"contents": inPlaceUnits[name] + "WorkingDirectory=/opt/openshift\nExecStart=" + path + "\nStandardOutput=journal+console\n",
		})
	}
	storage["files"], config["systemd"] = files, object{"units": units}
	return config, nil
}
