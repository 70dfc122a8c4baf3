package prepare

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/bootd/bootd/internal/yamlfile"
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
		if entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name)) {
			j.Say("warning: manifests/%s is left out: the installer reads only files that end in .yaml, .yml or .json", name)
			continue
		}
		data, err := yamlfile.ReadFile(filepath.Join(dir, name), maxFile)
		if err == nil {
			data = []byte(yamlfile.Decode(data))
			err = checkManifest(data)
		}
		if err != nil {
			return nil, fmt.Errorf("manifests/%s: %w", name, err)
		}
		manifests = append(manifests, manifest{name, data})
	}
	return manifests, nil
}

// checkManifest catches what would otherwise stop only the bootstrap host.
func checkManifest(data []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for objects := 0; ; {
		var object *struct {
			APIVersion string `yaml:"apiVersion"`
			Kind       string
		}
		err := decoder.Decode(&object)
		switch {
		case errors.Is(err, io.EOF) && objects > 0:
			return nil
		case errors.Is(err, io.EOF), errors.As(err, new(*yaml.TypeError)), object != nil && (object.APIVersion == "" || object.Kind == ""):
			return errors.New("it is not a Kubernetes object: give each document one apiVersion and one kind, or move the file away")
		case err != nil:
			return fmt.Errorf("%w: correct it, or move the file away", err)
		case object != nil:
			objects++
		}
	}
}

// addManifests lets a file take the place of the installer's of the same name.
func (j Job) addManifests(work *workspace, manifests []manifest) error {
	for _, m := range manifests {
		to, news := "openshift", "Adding the manifest %s."
		for _, dir := range []string{"manifests", "openshift"} {
			if _, err := os.Stat(filepath.Join(work.dir, dir, m.name)); err == nil {
				to, news = dir, "Replacing the manifest %s."
			}
		}
		j.Say(news, m.name)
		if err := work.write(filepath.Join(to, m.name), m.data); err != nil {
			return err
		}
	}
	return nil
}
