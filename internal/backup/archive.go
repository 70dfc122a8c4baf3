// Package backup puts a site directory into one archive, and takes it out again.
//
// An archive is a gzipped tar of directories and regular files. Its first entry
// is the manifest.
package backup

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/bootd/bootd/internal/store"
)

const (
	format       = 1
	manifestName = "bootd-backup.json"
	maxManifest  = 16 << 20
)

// imageDirs hold what `assets fetch` and `cluster prepare` can download again.
var imageDirs = []string{"assets/scos", "assets/centos", "assets/installer"}

// Manifest describes an archive.
type Manifest struct {
	Format      int       `json:"format"`
	StoreFormat int       `json:"store_format"`
	Created     time.Time `json:"created"`
	// Images is false when the boot images were left out.
	Images bool `json:"images"`
	// SizeBytes is that of all the files, unpacked.
	SizeBytes int64 `json:"size_bytes"`
	// Skipped has the links that lead nowhere or in a circle, each with its cause.
	Skipped []string `json:"skipped,omitempty"`
}

// Verify reads an archive to its end.
func Verify(ctx context.Context, archive io.Reader) (Manifest, error) {
	return read(ctx, archive, func(*tar.Header, io.Reader) error { return nil })
}

// read gives each entry but the manifest to take. The checksum comes last, so
// nothing that take got may be used unless read succeeds.
func read(ctx context.Context, archive io.Reader, take func(*tar.Header, io.Reader) error) (m Manifest, err error) {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return m, notABackup(err)
	}
	entries := tar.NewReader(archiveReader{ctx, unzipped})
	if m, err = readManifest(entries); err != nil {
		return m, err
	}
	for {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			_, err = io.Copy(io.Discard, archiveReader{ctx, unzipped})
			return m, err
		case err != nil:
			return m, damaged(err)
		case !fs.ValidPath(entryName(header)) || header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeDir:
			return m, notABackup(fmt.Errorf("%q is no file or directory of a site", header.Name))
		}
		if err := take(header, archiveReader{ctx, entries}); err != nil {
			return m, err
		}
	}
}

func readManifest(entries *tar.Reader) (m Manifest, err error) {
	header, err := entries.Next()
	if err != nil {
		return m, notABackup(err)
	}
	if header.Name != manifestName || json.NewDecoder(io.LimitReader(entries, maxManifest)).Decode(&m) != nil || m.Format < 1 {
		return m, notABackup(errors.New("it does not start with " + manifestName))
	}
	if m.Format > format || m.StoreFormat > store.FormatVersion {
		return m, errors.New("a newer bootd wrote this backup: upgrade bootd")
	}
	return m, nil
}

func notABackup(cause error) error {
	return fmt.Errorf("not a bootd backup (%w): give a file that `bootd backup` wrote", cause)
}

type damageError struct{ error }

func damaged(cause error) error {
	if _, said := errors.AsType[damageError](cause); said || errors.Is(cause, context.Canceled) {
		return cause
	}
	return damageError{fmt.Errorf("the backup is damaged or cut short (%w): copy it again, or use another", cause)}
}

// archiveReader tells faults of the archive from those of whatever it is copied to.
type archiveReader struct {
	ctx context.Context
	io.Reader
}

func (s archiveReader) Read(p []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := s.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(err)
	}
	return n, err
}
