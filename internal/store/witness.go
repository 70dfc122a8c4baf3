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

	"github.com/bootd/bootd/internal/host"
)

// witnesses tells a consent that still stands from one that came back with an
// old copy of the database. Each consent that stands has a witness: an empty
// file in a runtime directory, which outlasts bootd but not a restart of the
// box, and which no copy or rollback of a disk includes. The file's name is
// CONSENT.SITE, where both parts are digests.
type witnesses struct {
	// dirs are the runtime directories, the best first.
	dirs []string
	// site is the digest of the state directory's real path.
	site string
	// held has the consents that stand. It is their only witness if no runtime
	// directory can be used.
	held map[consent]bool
	// stored has each host's consents as of the last commit that succeeded.
	stored map[string][]consent
}

// consent is the digest of a host's ID and the ID of one of its consents.
type consent string

func digest(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }

func consentOf(hostID, id string) consent { return consent(digest(hostID + " " + id)) }

// consentsOf takes nil for a host that is deleted.
func consentsOf(h *host.Host) (all []consent) {
	if h == nil {
		return nil
	}
	for _, id := range h.Consents() {
		all = append(all, consentOf(h.ID, id))
	}
	return all
}

func (w *witnesses) path(dir string, c consent) string {
	return filepath.Join(dir, string(c)+"."+w.site)
}

// witnessFile is a witness that some site on this box has left.
type witnessFile struct {
	path, site string
	consent    consent
}

func (w *witnesses) list() (files []witnessFile, err error) {
	for _, dir := range w.dirs {
		if claimRuntimeDir(dir) != nil {
			continue
		}
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			name, site, _ := strings.Cut(entry.Name(), ".")
			files = append(files, witnessFile{filepath.Join(dir, entry.Name()), site, consent(name)})
		}
	}
	return files, nil
}

// review doubts each consent in hosts that has no witness, and removes each
// witness that has no consent. It returns the hosts that it replaced, and the
// sorted IDs of those whose order it doubted.
func (w *witnesses) review(stateDir string, hosts map[string]*host.Host) (changed map[string]*host.Host, orders []string, err error) {
	if err := w.locate(stateDir); err != nil {
		return nil, nil, err
	}
	files, err := w.list()
	if err != nil {
		return nil, nil, err
	}
	witnessed := w.held
	for _, file := range files {
		if file.site == w.site {
			witnessed[file.consent] = true
		}
	}

	changed = map[string]*host.Host{}
	doubted := map[consent]bool{}
	w.held, w.stored = map[consent]bool{}, map[string][]consent{}
	for hostID, h := range hosts {
		for _, id := range h.Consents() {
			c := consentOf(h.ID, id)
			if witnessed[c] {
				w.add(c)
				w.stored[hostID] = append(w.stored[hostID], c)
				continue
			}
			doubted[c] = true
			if h.Order != nil && h.Order.ID == id && !h.Order.Unconfirmed {
				orders = append(orders, hostID)
			}
			h = new(h.Doubt(id))
			hosts[hostID], changed[hostID] = h, h
		}
	}
	slices.Sort(orders)

	// A doubted consent also loses the witness of the site that this one was
	// copied or moved from. Otherwise it could end here, and come back there.
	for _, file := range files {
		if doubted[file.consent] || file.site == w.site && !w.held[file.consent] {
			err = errors.Join(err, removeWitness(file.path))
		}
	}
	return changed, orders, err
}

func (w *witnesses) locate(stateDir string) error {
	path, err := filepath.Abs(stateDir)
	if err != nil {
		return err
	}
	path, err = filepath.EvalSymlinks(path)
	w.site = digest(path)
	return err
}

// around runs the commit that stores hosts. A new consent gets its witness
// before the commit, and one that ends loses it afterwards, so a crash leaves no
// stored consent without one. If the commit fails, only the consents that are
// both stored already and still in hosts keep theirs.
func (w *witnesses) around(hosts map[string]*host.Host, commit func() error) error {
	for _, h := range hosts {
		for _, c := range consentsOf(h) {
			w.add(c)
		}
	}
	failure := commit()

	var stuck error
	for id, h := range hosts {
		before, after := w.stored[id], consentsOf(h)
		var unremoved []consent
		for _, c := range slices.Concat(before, after) {
			if slices.Contains(after, c) && (failure == nil || slices.Contains(before, c)) {
				continue
			}
			if err := w.remove(c); err != nil {
				stuck, unremoved = err, append(unremoved, c)
			}
		}
		if failure == nil {
			// The next commit of this host tries again to remove what is left.
			w.stored[id] = append(after, unremoved...)
		}
		if len(w.stored[id]) == 0 {
			delete(w.stored, id)
		}
	}
	if failure != nil {
		return failure
	}
	return stuck
}

// add puts a consent's witness in the best directory that takes it. If none
// does, the consent stands until this process ends.
func (w *witnesses) add(c consent) {
	if w.held[c] {
		return
	}
	w.held[c] = true
	for _, dir := range w.dirs {
		if claimRuntimeDir(dir) != nil {
			continue
		}
		file, err := os.OpenFile(w.path(dir, c), os.O_CREATE|os.O_EXCL, 0o600)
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
func (w *witnesses) remove(c consent) (err error) {
	delete(w.held, c)
	for _, dir := range w.dirs {
		path := w.path(dir, c)
		info, absent := statRuntimeDir(path)
		// Another user's file is no witness, and must not be able to stop a commit.
		if absent == nil && int(info.Uid) == os.Geteuid() {
			err = errors.Join(err, removeWitness(path))
		}
	}
	return err
}

func removeWitness(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot remove the witness of an order that has ended: %w: let bootd's user write that directory", err)
	}
	return nil
}

// CheckRuntimeDirs returns nil if orders can outlast this process, and otherwise
// says why each runtime directory is of no use.
func (b *Bolt) CheckRuntimeDirs() error {
	var reasons []string
	for _, dir := range b.witnesses.dirs {
		err := claimRuntimeDir(dir)
		if err == nil {
			return nil
		}
		reasons = append(reasons, err.Error())
	}
	return errors.New(strings.Join(reasons, "; "))
}
