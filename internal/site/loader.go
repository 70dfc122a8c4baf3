package site

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

const (
	// blink is how long a file may be gone before it counts as deleted. It covers
	// git and editors that remove a file and then create it.
	blink = 100 * time.Millisecond
	// patience is how long bootd waits for a save that has plainly begun: a file
	// truncated or renamed to its backup, or the whole directory moved away.
	patience = 5 * time.Second
)

// Load reads a site as it is now. It writes nothing and uses no last good
// version. A member of a pool with no number yet gets the likely one. cfg need not be resolved.
func Load(dir string, cfg *config.Config) *Snapshot {
	l := newLoader(dir, cfg, func(string, []byte) {})
	l.numbering = preview
	now := time.Now()
	l.lookAll(now)
	return l.build(now)
}

// loader remembers a site's files from one look to the next. It is not safe for
// concurrent use.
type loader struct {
	dir string
	cfg *config.Config
	// save is told each change to what is in force; nil data ends a file.
	save  func(file string, data []byte)
	blink time.Duration

	sources map[string]*source
	catalog assets.Catalog
	// unlisted says why profiles could not be listed, and unscanned why assets.
	unlisted, unscanned string
	// manifestsUnlisted says why manifests/ could not be listed.
	manifestsUnlisted string
	lostSince         time.Time
	looks, revision   uint64
	// stale is true when the last snapshot no longer tells all of the above.
	stale bool
	// due is when waiting for some file ends, or zero.
	due time.Time

	built, successors map[*source]built
	// renderings are those that the last build used.
	renderings map[[sha256.Size]byte]*rendering

	// served has the MachineConfigs of the last build.
	served map[boot.Role]served

	ledger    ledger
	numbering numbering
	kept      func() map[boot.MAC]Kept
	// retry is true while a member waits for a number, which can come free with
	// no change to a file.
	retry bool

	// owners gives each hostname and address the first MAC of the host that has it.
	owners    map[claim]boot.MAC
	contested []byte
}

func newLoader(dir string, cfg *config.Config, save func(string, []byte)) *loader {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return &loader{dir: dir, cfg: cfg, save: save, blink: blink, sources: map[string]*source{}, stale: true,
		ledger: ledger{path: filepath.Join(dir, ledgerFile)}, kept: func() map[boot.MAC]Kept { return nil }}
}

func (l *loader) path(file string) string { return l.dir + "/" + file }

func (l *loader) touch(s *source) {
	l.revision++
	s.revision, l.stale = l.revision, true
}

// keep puts a version in force, or none.
func (l *loader) keep(s *source, v *version) {
	if s.kept == v {
		return
	}
	switch {
	case s.kind == manifestFile:
	case v == nil:
		l.save(s.file, nil)
	case s.kept == nil || !slices.Equal(s.kept.data, v.data):
		l.save(s.file, append([]byte{}, v.data...))
	}
	s.kept = v
	l.touch(s)
}

// waiting reports whether a wait is still on, and if so asks for a look at its end.
func (l *loader) waiting(since, now time.Time, limit time.Duration) bool {
	end := since.Add(limit)
	if !now.Before(end) {
		return false
	}
	if l.due.IsZero() || end.Before(l.due) {
		l.due = end
	}
	return true
}

// scope is what may have changed: anything, or only some files in profiles/.
type scope struct {
	all   bool
	files []string
}

// look brings the sources in scope up to date, reading only files whose stamps
// moved. It gives those that have just gone, which stay in force for a blink.
func (l *loader) look(in scope, now time.Time) (blinking []*source) {
	if in.all || !l.lostSince.IsZero() || stampOf(l.path(profilesDir)) == (stamp{}) {
		return l.lookAll(now)
	}
	l.looks++
	for _, file := range in.files {
		info, err := os.Lstat(l.path(file))
		l.lookAt(file, err == nil && info.Mode().Type() == fs.ModeSymlink, now)
		if s := l.sources[file]; s != nil && s.lastLook != l.looks && l.miss(s, now) {
			blinking = append(blinking, s)
		}
	}
	return blinking
}

func (l *loader) lookAll(now time.Time) (blinking []*source) {
	l.looks++
	l.due = time.Time{}
	_, siteErr := os.Stat(l.dir)
	listErr := l.lookIn(profilesDir, now)
	if listErr == nil {
		if listErr = l.lookIn(groupsDir, now); l.absent(groupsDir, listErr) {
			listErr = nil // git removes a directory with its last file.
		}
	}
	l.noteListing(listErr, siteErr, now)
	for file := range clusterFiles {
		l.lookAt(file, true, now)
	}
	l.lookAtManifests(now)
	l.lookAtAssets()
	l.lookAtRenderings()

	for file, s := range l.sources {
		switch {
		case s.lastLook == l.looks:
		case siteErr != nil, listErr != nil && strings.HasPrefix(file, profilesDir):
			s.missingSince = time.Time{}
		case l.miss(s, now):
			blinking = append(blinking, s)
		}
	}
	return blinking
}

func (l *loader) hasProfiles() bool {
	for file := range l.sources {
		if strings.HasPrefix(file, profilesDir) {
			return true
		}
	}
	return false
}

// absent tells a name that is not there from a link that leads nowhere.
func (l *loader) absent(name string, err error) bool {
	if !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	info, err := os.Lstat(l.path(name))
	return err != nil || info.Mode().Type() != fs.ModeSymlink
}

// miss ends a file once it has been gone for long enough.
func (l *loader) miss(s *source, now time.Time) (blinking bool) {
	if s.missingSince.IsZero() {
		s.missingSince, s.backedUp = now, false
	}
	// vim and Emacs rename the file to its backup, and then write a new one. They
	// can finish, and remove the backup, between this look's listing and here.
	s.backedUp = s.backedUp || s.reading != nil && s.reading.own.sameFile(stampOf(l.path(s.file)+"~"))
	limit := l.blink
	if s.backedUp {
		limit = patience
	}
	if !l.waiting(s.missingSince, now, limit) {
		l.keep(s, nil)
		delete(l.sources, s.file)
		l.stale = true
	}
	return now.Sub(s.missingSince) < l.blink
}

func (l *loader) noteListing(listErr, siteErr error, now time.Time) {
	if listErr == nil {
		l.lostSince = time.Time{}
	} else if l.lostSince.IsZero() {
		l.lostSince = now
	}
	message := ""
	switch {
	case listErr == nil:
	case len(l.sources) == 0 && siteErr == nil && stampOf(l.path(profilesDir)) == stamp{} && l.absent(profilesDir, listErr):
		// A new site has no profiles yet.
	case l.looks > 1 && l.unlisted == "" && errors.Is(listErr, fs.ErrNotExist) && l.waiting(l.lostSince, now, patience):
	default:
		message = fmt.Sprintf("cannot be listed (%s): put back a directory that bootd's user may read; no install starts until then",
			yamlfile.Printable(listErr.Error(), 300))
	}
	if message != l.unlisted {
		l.unlisted, l.stale = message, true
	}
}

func (l *loader) lookIn(dir string, now time.Time) error {
	entries, err := os.ReadDir(l.path(dir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if isSiteFile(dir, entry) {
			l.lookAt(dir+"/"+entry.Name(), entry.Type() == fs.ModeSymlink, now)
		}
	}
	return nil
}

func (l *loader) lookAtManifests(now time.Time) {
	message := ""
	if err := l.lookIn(manifestsDir, now); err != nil && !l.absent(manifestsDir, err) {
		message = fmt.Sprintf("cannot be listed (%s): make it a directory that bootd's user may read, or remove it", yamlfile.Printable(err.Error(), 300))
	}
	if message != l.manifestsUnlisted {
		l.manifestsUnlisted, l.stale = message, true
	}
}

func (l *loader) lookAtAssets() {
	catalog, err := assets.Scan(l.path("assets"))
	message := ""
	if err != nil {
		catalog, message = l.catalog, err.Error()
	}
	if message != l.unscanned || !slices.Equal(catalog, l.catalog) {
		l.catalog, l.unscanned, l.stale = catalog, message, true
	}
}

// lookAt reads one file if it may have changed. linked says that a symlink may
// lie on the way to it.
func (l *loader) lookAt(file string, linked bool, now time.Time) {
	s := l.sources[file]
	if s == nil {
		if s = (&source{file: file, kind: kindOf(file)}); s.kind == unused {
			return
		}
	}
	path := l.path(file)
	if s.again || s.reading == nil || s.reading.changed(path) {
		// The stamp comes first, so that a write during the read shows as a change.
		read := &reading{}
		read.settled = settle(func() []stamp {
			read.own = stampOf(path)
			return []stamp{read.own}
		})
		data, err := yamlfile.ReadFile(path, s.limit())
		if l.absent(file, err) {
			return
		}
		l.sources[file] = s
		waiting := l.read(s, data, err, now)
		s.again = err != nil || waiting
		read.locals = s.locals
		// A file that was only touched needs a new snapshot too, or the last one
		// would stay outdated.
		if !waiting && !read.equal(s.reading) {
			s.reading, l.stale = read, true
		}
		s.watch = s.locals.interest()
		if linked {
			s.watch.follow(path)
		}
	}
	s.lastLook, s.missingSince = l.looks, time.Time{}
}

// read takes in a file's contents, unless it is waiting for the rest of a save.
func (l *loader) read(s *source, data []byte, err error, now time.Time) (waiting bool) {
	sum := sha256.Sum256(data)
	changed := sum != s.sum
	if s.sum = sum; changed {
		l.touch(s)
	}
	// An empty file can be a valid profile, but one that had contents is far more
	// likely to be between its truncation and its write.
	if err == nil && len(data) == 0 && s.kept != nil && len(s.kept.data) > 0 {
		if s.emptySince.IsZero() {
			s.emptySince = now
		}
		if l.waiting(s.emptySince, now, patience) {
			return true
		}
		changed = true
	} else {
		s.emptySince = time.Time{}
	}
	if err != nil || changed || s.latest == nil || len(s.locals.paths) > 0 {
		l.take(s, data, err)
	}
	return false
}

// take parses a file's contents, or records why it could not be read.
func (l *loader) take(s *source, data []byte, err error) {
	var v *version
	s.locals = localFiles{}
	if err == nil {
		v, err = s.parse(l.dir, data)
	}
	if s.set(v, err) {
		l.touch(s)
	}
	if err != nil && s.kind == hostFile {
		s.guessed = profiles.GuessMACs(s.file, data)
	}
}
