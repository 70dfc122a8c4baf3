package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// markers tells a consent that still stands from one that came back with an
// old copy of the database. Each consent that stands has a marker: an empty
// file in a runtime directory, which outlasts bootd but not a restart of the
// box, and which no copy or rollback of a disk includes. The file's name is
// CONSENT.SITE, where both parts are digests.
type markers struct {
	// dirs are the runtime directories, the best first.
	dirs []string
	// site is the digest of the state directory's real path.
	site string
	// held has the consents that stand.
	held map[consent]bool
	// stored has each record's consents as of the last commit that succeeded.
	stored consentSet
	// withdrawn has those that were ended while this box could not write the store.
	withdrawn map[consent]bool
}

type recordID struct {
	bucket Bucket
	key    string
}

// consent is the digest of a record's ID and the ID of one of its consents.
type consent string

func digest(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }

func consentOf(r recordID, id string) consent { return consent(digest(fmt.Sprint(r, id))) }

// consentSet has the consents of records. A record that is deleted has none.
type consentSet map[recordID][]consent

func consentsIn(records tableValues) consentSet {
	set := consentSet{}
	for t, values := range records {
		for key, value := range values {
			if consents, has := t.consents(key, value); has {
				set[recordID{t.bucket(), key}] = consents
			}
		}
	}
	return set
}

func (m *markers) path(dir string, c consent) string {
	return filepath.Join(dir, string(c)+"."+m.site)
}

// markerFile is a marker that some site on this box has left.
type markerFile struct {
	path, site string
	consent    consent
}

func (m *markers) list() (files []markerFile, err error) {
	for _, dir := range m.dirs {
		if claimRuntimeDir(dir) != nil {
			continue
		}
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			name, site, _ := strings.Cut(entry.Name(), ".")
			files = append(files, markerFile{filepath.Join(dir, entry.Name()), site, consent(name)})
		}
	}
	return files, nil
}

// noteWithdrawn takes changes that will never be stored, and keeps the consents that they end.
func (m *markers) noteWithdrawn(dropped consentSet) {
	for id, after := range dropped {
		for _, c := range m.stored[id] {
			if !slices.Contains(after, c) {
				m.withdrawn[c] = true
			}
		}
	}
}

// review gives the stored consents that do not stand, and removes each marker that has
// no consent.
func (m *markers) review(stateDir string, stored consentSet, stands func(c consent, marked bool) bool) (doubted map[consent]bool, err error) {
	if err := m.locate(stateDir); err != nil {
		return nil, err
	}
	files, err := m.list()
	if err != nil {
		return nil, err
	}
	marked := map[consent]bool{}
	for _, file := range files {
		if file.site == m.site {
			marked[file.consent] = true
		}
	}
	doubted = map[consent]bool{}
	m.held, m.stored = map[consent]bool{}, consentSet{}
	for id, consents := range stored {
		for _, c := range consents {
			if stands(c, marked[c]) && !m.withdrawn[c] {
				m.add(c)
				m.stored[id] = append(m.stored[id], c)
			} else {
				doubted[c] = true
			}
		}
	}

	// A doubted consent also loses the marker of the site that this one was
	// copied or moved from. Otherwise it could end here, and come back there.
	for _, file := range files {
		if doubted[file.consent] || file.site == m.site && !m.held[file.consent] {
			err = errors.Join(err, removeMarker(file.path))
		}
	}
	return doubted, err
}

// forgetEnded removes the marker of each consent that has ended on another box.
func (m *markers) forgetEnded(stateDir string, stored consentSet) error {
	if err := m.locate(stateDir); err != nil {
		return err
	}
	m.stored = stored
	standing := map[consent]bool{}
	for _, consents := range stored {
		for _, c := range consents {
			standing[c] = true
		}
	}
	files, err := m.list()
	for _, file := range files {
		if file.site == m.site && !standing[file.consent] {
			err = errors.Join(err, removeMarker(file.path))
		}
	}
	return err
}

// unstored gives the consents in changed that no commit has stored yet.
func (m *markers) unstored(changed consentSet) (fresh []consent) {
	for id, consents := range changed {
		for _, c := range consents {
			if !slices.Contains(m.stored[id], c) {
				fresh = append(fresh, c)
			}
		}
	}
	return fresh
}

func (m *markers) locate(stateDir string) error {
	path, err := filepath.Abs(stateDir)
	if err != nil {
		return err
	}
	path, err = filepath.EvalSymlinks(path)
	m.site = digest(path)
	return err
}

// around runs the commit that stores changed. A new consent gets its marker
// before the commit, and one that ends loses it afterwards, so a crash leaves no
// stored consent without one. If the commit fails, only the consents that are
// both stored already and still in changed keep theirs.
func (m *markers) around(changed consentSet, commit func() error) error {
	for _, consents := range changed {
		for _, c := range consents {
			m.add(c)
		}
	}
	failure := commit()

	var stuck error
	for id, after := range changed {
		before := m.stored[id]
		var unremoved []consent
		for _, c := range slices.Concat(before, after) {
			if slices.Contains(after, c) && (failure == nil || slices.Contains(before, c)) {
				continue
			}
			if err := m.remove(c); err != nil {
				stuck, unremoved = err, append(unremoved, c)
			}
		}
		if failure == nil {
			// The next commit of this record tries again to remove what is left.
			m.stored[id] = append(after, unremoved...)
		}
		if len(m.stored[id]) == 0 {
			delete(m.stored, id)
		}
	}
	if failure != nil {
		return failure
	}
	return stuck
}

// add puts a consent's marker in the best directory that takes it. If none
// does, the consent stands until this process ends.
func (m *markers) add(c consent) {
	if m.held[c] {
		return
	}
	m.held[c] = true
	for _, dir := range m.dirs {
		if claimRuntimeDir(dir) != nil {
			continue
		}
		file, err := os.OpenFile(m.path(dir, c), os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			err = file.Close()
		}
		if err == nil || errors.Is(err, fs.ErrExist) {
			return
		}
	}
}

// remove also looks in directories that are not fit for use now, as they may be
// again at the next start.
func (m *markers) remove(c consent) (err error) {
	delete(m.held, c)
	for _, dir := range m.dirs {
		path := m.path(dir, c)
		info, absent := os.Lstat(path)
		// Another user's file is no marker, and must not be able to stop a commit.
		if absent == nil && isOwn(info) {
			err = errors.Join(err, removeMarker(path))
		}
	}
	return err
}

func removeMarker(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot remove the marker of an order that has ended: %w: let bootd's user write that directory", err)
	}
	return nil
}

// CheckRuntimeDirs returns nil if orders can outlast this process, and otherwise
// says why each runtime directory is of no use.
func (s *Store) CheckRuntimeDirs() error {
	var reasons []string
	for _, dir := range s.opts.RuntimeDirs {
		err := claimRuntimeDir(dir)
		if err == nil {
			return nil
		}
		reasons = append(reasons, err.Error())
	}
	return errors.New(strings.Join(reasons, "; "))
}
