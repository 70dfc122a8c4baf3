package site

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/profiles"
)

// Load reads a site as it is now. It writes nothing and uses no last good
// version. A member of a pool with no number yet gets the likely one. cfg need not be resolved.
// With the settings of one cluster among several, it gives that cluster's view.
func Load(dir string, cfg *config.Config) *Snapshot { return LoadEdited(dir, cfg, nil) }

// LoadEdited is Load as if each file in edits, a path from the site directory,
// held those contents.
func LoadEdited(dir string, cfg *config.Config, edits map[string][]byte) *Snapshot {
	return LoadWith(dir, cfg, offlineIPAM(dir, cfg), edits)
}

// offlineIPAM starts from the recovery copy, and stores nothing.
func offlineIPAM(dir string, cfg *config.Config) *ipam.IPAM {
	records := store.New(store.Options{Dir: filepath.Join(dir, "state")})
	addresses := ipam.New(ipam.Options{Store: records, Config: func() *config.Config { return cfg }, Now: time.Now})
	_ = records.Open() // Only a backend can make it fail.
	return addresses
}

// LoadWithoutSettings is Load for a site whose bootd.yaml cannot be read. It
// reports only what is wrong under any settings.
func LoadWithoutSettings(dir string) *Snapshot {
	// In server mode, no address is judged by a gateway that is not known.
	cfg := &config.Config{DHCP: config.DHCP{Mode: config.ModeServer}}
	l := newLoader(dir, cfg, offlineIPAM(dir, cfg).Reserve)
	l.noSettings = true
	l.rescan()
	return l.build(time.Now())
}

// LoadWith is LoadEdited, and makes the profiles' reservations in an IPAM.
func LoadWith(dir string, cfg *config.Config, addresses *ipam.IPAM, edits map[string][]byte) *Snapshot {
	l := newLoader(dir, cfg, addresses.Reserve)
	l.rescan()
	for file, content := range edits {
		l.overlay(file, content)
	}
	snap := l.build(time.Now())
	if cfg.IsView() {
		return snap.Of(cfg.ClusterName())
	}
	return snap
}

// loader remembers a site's files from one rescan to the next. It is not safe for
// concurrent use.
type loader struct {
	dir         string
	cfg         *config.Config
	cfgOutdated func(*config.Config) bool
	// noSettings is true if cfg only stands in for settings that cannot be read.
	noSettings bool
	// unsaved has the last good copies that are yet to be written. Nil data
	// stands for a copy to remove.
	unsaved map[string][]byte
	// shortGrace is a field so that tests on a busy machine can lengthen it.
	shortGrace time.Duration

	// background lets large files load in goroutines, each of which signals loaded at its end.
	background bool
	loaded     chan struct{}

	sources map[string]*source
	// sorted is nil once a source has come or gone.
	sorted  []*source
	catalog assets.Catalog
	// skipped are the files that the last rescan passed over.
	skipped []string
	// nearMisses are those of the last build, by the stem of the group or host that each is for.
	nearMisses map[string][]nearMiss
	// These say why profiles/ and assets/ could not be listed, or are empty.
	unlisted, unscanned string
	// manifestsUnlisted says the same of manifests, by their cluster's directory.
	manifestsUnlisted map[string]string
	// profilesMissing runs while profiles/ may be in the middle of being replaced.
	profilesMissing grace
	// revision counts the changes to all sources. sharedRevision is that of the
	// last change to anything but a host's own YAML file.
	revision, sharedRevision uint64
	// stale is true when something has changed since the last build.
	stale bool

	// groups has the settings of each group in the last build, or nil for one without any.
	groups map[string]*profiles.Settings
	// renderings are those that the last build used.
	renderings map[[sha256.Size]byte]*rendering

	// served has the MachineConfigs of the last build, by their cluster's directory.
	served map[string]map[boot.Role]served

	// reserve gives the profiles their names and addresses.
	reserve func(ipam.Requests) []ipam.Reservation
	// retry is true while a member waits for a number, which can come free with
	// no change to a file.
	retry bool
}

func newLoader(dir string, cfg *config.Config, reserve func(ipam.Requests) []ipam.Reservation) *loader {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return &loader{dir: dir, cfg: cfg, unsaved: map[string][]byte{}, shortGrace: shortGrace, sources: map[string]*source{}, stale: true,
		// A profiles/ that is missing from the start gets no grace period.
		profilesMissing: grace{end: time.Now()},
		loaded:          make(chan struct{}, 1),
		renderings:      map[[sha256.Size]byte]*rendering{}, reserve: reserve}
}

func (l *loader) path(file string) string { return l.dir + "/" + file }

// sortedSources gives the sources by kind, and then by name.
func (l *loader) sortedSources() []*source {
	if l.sorted == nil {
		l.sorted = slices.SortedFunc(maps.Values(l.sources), func(a, b *source) int {
			return cmp.Or(cmp.Compare(a.kind, b.kind), strings.Compare(a.file, b.file))
		})
	}
	return l.sorted
}

// touch records that a file has changed.
func (l *loader) touch(s *source) {
	l.revision++
	s.revision, l.stale = l.revision, true
	if s.kind != hostFile {
		l.touchShared()
	}
}

// touchShared records a change that any host may depend on.
func (l *loader) touchShared() {
	l.revision++
	l.sharedRevision, l.stale = l.revision, true
}

// keep puts a version in force, or none.
func (l *loader) keep(s *source, v *version) {
	if s.kept == v {
		return
	}
	switch {
	case s.kind == manifestFile:
	case v == nil:
		l.unsaved[s.file] = nil
	case s.kept == nil || !slices.Equal(s.kept.data, v.data):
		l.unsaved[s.file] = append([]byte{}, v.data...)
	}
	s.kept = v
	l.touch(s)
}

func (l *loader) hasProfiles() bool {
	for file := range l.sources {
		if strings.HasPrefix(file, profilesDir) {
			return true
		}
	}
	return false
}

// parseSource gives a new source with what a file's contents say, or with err, which is
// why they could not be read.
func parseSource(site, file string, data []byte, err error) *source {
	s := &source{file: file, kind: kindOf(file)}
	if err == nil {
		s.latest, err = s.parseNamingSpaces(site, data)
	}
	if err != nil {
		s.latest, s.fault = nil, faultOf(file, err)
	}
	if err != nil && s.kind == hostFile {
		s.guessed, s.guessedGroup = profiles.GuessMACs(file, data), profiles.GuessGroup(data)
	}
	if s.kind != ignitionFile && (err != nil || s.latest.template != nil) {
		s.guessedFiles = guessFiles(file, data)
	}
	return s
}

// take gives s what parseSource has found.
func (l *loader) take(s, parsed *source) {
	if s.set(parsed.latest, parsed.fault) {
		l.touch(s)
	}
	s.locals, s.guessed, s.guessedGroup, s.guessedFiles = parsed.locals, parsed.guessed, parsed.guessedGroup, parsed.guessedFiles
	// A file that cannot be read leaves the text of its last good version.
	if parsed.text != nil {
		s.text = parsed.text
	}
}
