package prepare

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

// manifest is a file for the cluster to apply.
type manifest struct {
	name string
	data []byte
}

func (j Job) readManifests() (manifests []manifest, err error) {
	dir := filepath.Join(j.Dir, "manifests")
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("%w: make it a readable directory, or remove it", err)
	}
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") {
			continue
		}
		if entry.IsDir() || !site.IsManifest(name) {
			j.Say("warning: manifests/%s is left out: the installer reads only files that end in .yaml, .yml or .json", name)
			continue
		}
		data, err := yamlfile.ReadFile(filepath.Join(dir, name), site.MaxManifestSize)
		if err != nil {
			return nil, fmt.Errorf("manifests/%s: %w", name, err)
		}
		// A fault here would otherwise stop only the bootstrap host.
		if err := site.CheckManifest("manifests/"+name, data); err != nil {
			return nil, err
		}
		manifests = append(manifests, manifest{name, []byte(yamlfile.Decode(data))})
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
