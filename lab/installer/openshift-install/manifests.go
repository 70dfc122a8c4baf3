package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"gopkg.in/yaml.v3"
)

// object is any YAML or JSON mapping.
type object = map[string]any

func resource(apiVersion, kind string, metadata object, key string, body object) object {
	return object{"apiVersion": apiVersion, "kind": kind, "metadata": metadata, key: body}
}

func (s *state) generateManifests() error {
	c := s.Config
	compact := c.Compute[0].count() == 0
	if compact {
		log("warning", "Making control-plane schedulable by setting MastersSchedulable to true for Scheduler cluster settings")
	}
	setting := func(kind string, spec object) object {
		return resource("config.openshift.io/v1", kind, object{"name": "cluster"}, "spec", spec)
	}
	ingress := setting("Ingress", object{"domain": "apps." + c.domain()})
	ingress["status"] = object{"defaultPlacement": c.routerPlacement()}
	published, err := c.published()
	if err != nil {
		return err
	}
	objects := map[string]object{
		"manifests/cluster-config.yaml": resource("v1", "ConfigMap", object{"name": "cluster-config-v1", "namespace": "kube-system"},
			"data", object{"install-config": published}),
		"manifests/cluster-scheduler-02-config.yml": setting("Scheduler", object{"mastersSchedulable": compact}),
		"manifests/cluster-dns-02-config.yml":       setting("DNS", object{"baseDomain": c.domain()}),
		"manifests/cluster-ingress-02-config.yml":   ingress,
		"manifests/cvo-overrides.yaml": resource("config.openshift.io/v1", "ClusterVersion", object{"name": "version"},
			"spec", object{"clusterID": s.ClusterID}),
	}
	for _, role := range []string{"master", "worker"} {
		metadata := object{"name": "99-" + role + "-ssh", "labels": object{"machineconfiguration.openshift.io/role": role}}
		objects["openshift/99_openshift-machineconfig_99-"+role+"-ssh.yaml"] = resource("machineconfiguration.openshift.io/v1", "MachineConfig",
			metadata, "spec", object{"config": object{"ignition": object{"version": specVersion}, "passwd": c.passwd()}})
	}
	maps.Copy(objects, c.platformManifests())
	s.Manifests = map[string][]byte{}
	for name, o := range objects {
		data, err := yaml.Marshal(o)
		if err != nil {
			return err
		}
		s.Manifests[name] = data
	}
	return nil
}

func (c *installConfig) passwd() object {
	return object{"users": []object{{"name": "core", "sshAuthorizedKeys": []string{c.SSHKey}}}}
}

func (s *state) writeManifests() (err error) {
	for name, data := range s.Manifests {
		err = errors.Join(err, s.write(name, data))
	}
	log("info", "Manifests created in: manifests and openshift")
	return err
}

// loadManifests prefers a directory on disk, with its edits, to the state's copy.
func (s *state) loadManifests(dir string) error {
	entries, err := os.ReadDir(s.path(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for name := range s.Manifests {
		if path.Dir(name) == dir {
			delete(s.Manifests, name)
		}
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if !slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name)) {
			continue
		}
		if s.Manifests[name], err = os.ReadFile(s.path(name)); err == nil {
			err = checkManifest(s.Manifests[name])
		}
		if err != nil {
			return fmt.Errorf("failed to load %s: %w", name, err)
		}
	}
	return nil
}

func checkManifest(data []byte) error {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var o *struct {
			APIVersion string `yaml:"apiVersion"`
			Kind       string
			Metadata   struct{ Name string }
		}
		switch err := decoder.Decode(&o); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case o != nil && (o.APIVersion == "" || o.Kind == "" || o.Metadata.Name == "" && o.Kind != "List"):
			return errors.New("an object lacks its apiVersion, kind or name")
		}
	}
}
