package prepare

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

// manifest is a file for the cluster to apply.
type manifest struct {
	name string
	data []byte
}

func (j Job) readManifests() (manifests []manifest, err error) {
	own := j.Config.Cluster.Within("manifests")
	dir := filepath.Join(j.Dir, own)
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("%w: make it a readable directory, or remove it", err)
	}
	var files []*site.Manifest
	var others []string
	for _, entry := range entries {
		name := entry.Name()
		ofAnother := func(k *config.Cluster) bool { return k.Within("manifests") == own+"/"+name }
		if strings.HasPrefix(name, ".") || slices.ContainsFunc(j.Config.Clusters(), ofAnother) {
			continue
		}
		if entry.IsDir() || !site.IsManifest(name) {
			others = append(others, name)
			continue
		}
		data, err := yamlfile.ReadFile(filepath.Join(dir, name), site.MaxManifestSize)
		if err != nil {
			return nil, fmt.Errorf("%s/%s: %w", own, name, err)
		}
		// A fault here would otherwise stop only the bootstrap host.
		file, err := site.ReadManifest(j.Dir, own+"/"+name, data)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	for _, name := range others {
		if !isEmbedded(filepath.Join(dir, name), files) {
			j.Say("warning: %s/%s is left out: a manifest is a file that ends in .yaml, .yml, .json or .bu", own, name)
		}
	}
	return j.withoutDuplicates(files)
}

// isEmbedded reports whether a Butane file embeds path, or something below it.
func isEmbedded(path string, files []*site.Manifest) bool {
	return slices.ContainsFunc(files, func(file *site.Manifest) bool {
		return slices.ContainsFunc(file.Locals, func(local string) bool { return strings.HasPrefix(local+"/", path+"/") })
	})
}

// withoutDuplicates leaves out each Butane file whose translation is there too.
func (j Job) withoutDuplicates(files []*site.Manifest) (manifests []manifest, err error) {
	for _, file := range files {
		other, err := file.DuplicateOf(files)
		if err != nil {
			return nil, err
		}
		if other != "" {
			j.Say("%s already has the MachineConfig of %s, so it is added once.", other, file.File)
			continue
		}
		for _, warning := range file.Warnings {
			j.Say("warning: %s", &warning)
		}
		manifests = append(manifests, manifest{file.Name, file.Data})
	}
	return manifests, nil
}

// addManifests lets a file take the place of the installer's of the same name.
func (j Job) addManifests(work *workspace, manifests []manifest) error {
	for _, m := range manifests {
		to, message := "openshift", "Adding the manifest %s."
		for _, dir := range []string{"manifests", "openshift"} {
			if _, err := os.Stat(filepath.Join(work.dir, dir, m.name)); err == nil {
				to, message = dir, "Replacing the manifest %s."
			}
		}
		j.Say(message, m.name)
		if err := work.write(filepath.Join(to, m.name), m.data); err != nil {
			return err
		}
	}
	return nil
}
