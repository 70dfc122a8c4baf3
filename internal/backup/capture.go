package backup

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/bootd/bootd/internal/store"
)

const (
	databaseName = "state/" + store.DatabaseFile
	// maxInMemory is above any file that bootd reads. Larger ones are log bundles.
	maxInMemory = 32 << 20
	tries       = 10
)

var errChanged = errors.New("the site's files keep changing: try again when nothing is editing them")

// Source is a site to back up.
type Source struct {
	Dir string
	// Images is false to leave out the boot images.
	Images bool
	// Database gives a consistent copy of the store. It is nil when the file
	// itself is one.
	Database func() ([]byte, error)
}

// Snapshot is a site at one moment. The database and the small files are in
// memory. The images, which never change, are read as the archive is written.
type Snapshot struct {
	dir      string
	manifest Manifest
	entries  []entry
}

// Capture takes a snapshot.
func (s Source) Capture(now time.Time) (*Snapshot, error) {
	for range tries {
		if snapshot, err := s.capture(now); !errors.Is(err, errChanged) {
			return snapshot, advise(err)
		}
	}
	return nil, errChanged
}

func advise(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w: let the user that runs bootd read it, or move it out of the site", err)
	}
	return err
}

// capture reads the files and the database between two listings that agree.
func (s Source) capture(now time.Time) (*Snapshot, error) {
	before, err := list(s.Dir, s.Images)
	if err != nil {
		return nil, err
	}
	snapshot := &Snapshot{dir: s.Dir, manifest: Manifest{
		Format: format, StoreFormat: store.FormatVersion, Created: now.UTC().Truncate(time.Second), Images: s.Images, Skipped: before.skipped,
	}}
	for _, e := range s.withDatabase(before.entries, now) {
		e.contents, err = s.load(e)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return nil, err
		}
		snapshot.entries = append(snapshot.entries, e)
		snapshot.manifest.SizeBytes += e.size()
	}
	after, err := list(s.Dir, s.Images)
	if err != nil {
		return nil, err
	}
	if !slices.EqualFunc(primaryFiles(before.entries), primaryFiles(after.entries), entry.unchanged) {
		return nil, errChanged
	}
	return snapshot, nil
}

// withDatabase adds an entry for a store that is not in a file.
func (s Source) withDatabase(entries []entry, now time.Time) []entry {
	if s.Database == nil || slices.ContainsFunc(entries, func(e entry) bool { return e.name == databaseName }) {
		return entries
	}
	header := tar.Header{Name: databaseName, Mode: 0o600, ModTime: now}
	return append(slices.Clip(entries), entry{name: databaseName, info: header.FileInfo()})
}

func (s Source) load(e entry) ([]byte, error) {
	switch {
	case e.name == databaseName && s.Database != nil:
		return s.Database()
	case e.info.IsDir(), e.info.Size() > maxInMemory, strings.HasPrefix(e.name, "assets/"):
		return nil, nil
	}
	return os.ReadFile(filepath.Join(s.Dir, e.name))
}

// primaryFiles keeps only the files that must agree with the database. bootd can
// derive the others again.
func primaryFiles(entries []entry) []entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e entry) bool {
		top, _, _ := strings.Cut(e.name, "/")
		return !slices.Contains([]string{"bootd.yaml", "profiles", "cluster", "clusters"}, top)
	})
}

func (e entry) size() int64 {
	switch {
	case e.info.IsDir():
		return 0
	case e.contents != nil:
		return int64(len(e.contents))
	}
	return e.info.Size()
}

// Write writes the archive. After an error it has no end, so nothing reads it
// as whole.
func (s *Snapshot) Write(w io.Writer) error {
	manifest, err := json.Marshal(s.manifest)
	if err != nil {
		return err
	}
	// Most of the bytes are images, which are compressed already.
	zipped, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(zipped)
	header := &tar.Header{Name: manifestName, Mode: 0o644, Size: int64(len(manifest)), ModTime: s.manifest.Created}
	if err := put(archive, header, bytes.NewReader(manifest)); err != nil {
		return err
	}
	for _, e := range s.entries {
		if err := s.put(archive, e); err != nil {
			return advise(fmt.Errorf("%s: %w", e.name, err))
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return zipped.Close()
}

func (s *Snapshot) put(archive *tar.Writer, e entry) error {
	header := &tar.Header{Name: e.name, Mode: int64(e.info.Mode().Perm()), Size: e.size(), ModTime: e.info.ModTime()}
	if e.info.IsDir() {
		header.Name += "/"
	}
	if e.contents != nil || e.info.IsDir() {
		return put(archive, header, bytes.NewReader(e.contents))
	}
	f, err := os.Open(filepath.Join(s.dir, e.name))
	if err != nil {
		return err
	}
	defer f.Close()
	if err := put(archive, header, io.LimitReader(f, header.Size)); err != nil {
		return err
	}
	if info, err := f.Stat(); err != nil || !e.unchanged(entry{name: e.name, info: info}) {
		return errChanged
	}
	return nil
}

func put(archive *tar.Writer, header *tar.Header, contents io.Reader) error {
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(archive, contents)
	return err
}
