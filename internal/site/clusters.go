package site

import (
	"fmt"
	"maps"
	"path"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/profiles"
)

// fileOf gives the path that a file of cluster/ has for any cluster. k may be nil.
func fileOf(k *config.Cluster, file string) string {
	if file == "" || !k.Listed() {
		return file
	}
	return k.Dir() + strings.TrimPrefix(file, config.SectionDir)
}

// asSection gives the path that a file of any cluster would have in cluster/.
func asSection(file string) string {
	parts := strings.SplitN(file, "/", 3)
	if len(parts) == 3 && parts[0] == config.ListDir {
		return config.SectionDir + "/" + parts[2]
	}
	return file
}

// dirOf gives the directory of the cluster that a file or a manifest is of, or "".
func dirOf(file string) string {
	parts := strings.Split(file, "/")
	switch {
	case len(parts) > 1 && parts[0] == config.ListDir, len(parts) > 2 && parts[0] == manifestsDir:
		return config.ListDir + "/" + parts[1]
	case parts[0] == config.SectionDir, parts[0] == manifestsDir:
		return config.SectionDir
	}
	return ""
}

// clustersOf gives the clusters whose files are read. A site that names none has nil, in cluster/.
func clustersOf(cfg *config.Config) []*config.Cluster {
	if cfg.Cluster == nil {
		return []*config.Cluster{nil}
	}
	return cfg.Clusters()
}

// listClusters gives the files that each cluster may have, and its manifests. It
// records which directories of manifests cannot be listed.
func (l *loader) listClusters() (files []string) {
	unlisted := map[string]string{}
	for _, k := range clustersOf(l.cfg) {
		for file := range clusterFiles {
			files = append(files, fileOf(k, file))
		}
		manifests, err := listOptional(l.dir, k.Within(manifestsDir))
		if err != nil {
			unlisted[k.Dir()] = cannotList(err, "make it a directory that bootd's user may read, or remove it")
		}
		files = append(files, manifests...)
	}
	// With no `cluster:` these are read only to be reported.
	if l.cfg.Cluster.Listed() {
		strays, _ := listOptional(l.dir, manifestsDir)
		files = append(files, strays...)
	}
	if !maps.Equal(unlisted, l.manifestsUnlisted) {
		l.manifestsUnlisted = unlisted
		l.touchShared()
	}
	return files
}

// readClusters gives the beginning of each cluster's view.
func (b *builder) readClusters(sources []*source) (views []*Snapshot) {
	b.served = map[string]map[boot.Role]served{}
	for _, k := range clustersOf(b.cfg) {
		b.collectMachineConfigs(k, sources)
		view := &Snapshot{Config: b.cfg.Of(k), Cluster: b.cluster(k), MachineConfigs: b.machineConfigFragments(k)}
		if other := b.originalOf(k); other != nil {
			b.note(nil, profiles.Fault{File: fileOf(k, metadataPath), Message: fmt.Sprintf(
				"has the ID of the cluster %s, so nothing in %s/ is used: remove that directory, and run `bootd cluster prepare --cluster %s`", other.Name, k.Dir(), k.Name)}, false)
			view.Cluster = Cluster{dir: view.Cluster.dir}
		}
		if b.cfg.Several() && len(view.Cluster.Ignition) > 0 && view.build() == "" {
			b.note(nil, profiles.Fault{File: fileOf(k, buildPath),
				Message: "is missing, so the cluster's hosts install the highest SCOS build, which may be another cluster's: write its own there, as `bootd assets list` names it"}, true)
		}
		views = append(views, view)
	}
	for _, s := range sources {
		if s.kind == manifestFile && path.Dir(s.file) == manifestsDir && b.cfg.Cluster.Listed() {
			b.note(nil, profiles.Fault{File: s.file, Message: "no cluster uses this file: move it to " + b.cfg.Cluster.Within(manifestsDir) + "/, or to another cluster's"}, true)
		}
	}
	return views
}

// originalOf gives the cluster whose files k's are a copy of, or nil. Of two with
// one ID, the original is the one that the files name.
func (l *loader) originalOf(k *config.Cluster) *config.Cluster {
	own := l.inForce(k, metadataPath)
	for _, other := range l.cfg.Clusters() {
		if other != k && own.clusterID != "" && own.clusterName != k.Name && l.inForce(other, metadataPath).clusterID == own.clusterID {
			return other
		}
	}
	return nil
}

// inForce gives a cluster's version of a file of cluster/, or an empty one.
func (l *loader) inForce(k *config.Cluster, file string) *version {
	if s := l.sources[fileOf(k, file)]; s != nil && s.kept != nil {
		return s.kept
	}
	return &version{}
}

// findCluster sets a host's cluster, or holds the host and reports false.
func (b *builder) findCluster(h *candidate, namedIn *profiles.Settings) bool {
	var err error
	h.cluster, err = b.cfg.Find(h.Cluster)
	switch {
	case err == nil:
		h.clusterDir = h.cluster.Dir()
	case b.noSettings:
	case namedIn != nil:
		b.holdFor(h, &profiles.Fault{File: namedIn.File(), Line: namedIn.Line("cluster"), Message: "cluster: " + err.Error()})
	case h.Role.Installs():
		b.hold(h, "cluster", err.Error()+", here or in a group")
	}
	return err == nil
}
