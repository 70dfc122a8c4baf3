package assets

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/bootd/bootd/internal/atomicfile"
)

const (
	stagingName = ".import"
	checking    = "checking"
	copying     = "copying"
)

// ErrKind is a kind of image that cannot be imported.
var ErrKind = errors.New("unknown kind of image")

// observer hears how far a local file has been read. Its error ends the reading.
type observer func(Progress) error

func unobserved(Progress) error { return nil }

// source is a set's files outside the assets directory.
type source struct {
	set Set
	// paths and files are in the order of [Set.files].
	paths []string
	files []content
}

// Import copies every set in the directory from into assetsDir, and lists those
// sets. All are checked before any is copied, and each appears whole or not at
// all. A set that is already there is left alone, or restored if it is damaged.
func Import(assetsDir string, kind Kind, from string) (Catalog, error) {
	return ImportWithProgress(context.Background(), assetsDir, kind, from, func(Progress) {})
}

// ImportWithProgress is [Import] that tells how far it is, and stops once ctx ends.
func ImportWithProgress(ctx context.Context, assetsDir string, kind Kind, from string, report func(Progress)) (Catalog, error) {
	imported, err := importSets(ctx, assetsDir, kind, from, func(p Progress) error {
		report(p)
		return ctx.Err()
	})
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err() // No file or directory is to blame.
	}
	return imported, err
}

func importSets(ctx context.Context, assetsDir string, kind Kind, from string, see observer) (Catalog, error) {
	if info, err := os.Stat(from); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%q is not a directory that bootd can read: name the directory that holds the files", from)
	}
	var sources []source
	var err error
	switch kind {
	case SCOS:
		sources, err = findSCOS(from, see)
	case CentOS:
		sources, err = findCentOS(from, see)
	case SecureBoot:
		sources, err = findSigned(from, see)
	default:
		err = fmt.Errorf("%w %q: use scos, centos or secure-boot", ErrKind, kind)
	}
	if err != nil {
		return nil, err
	}
	lock, err := lockDir(ctx, assetsDir, func() {
		_ = see(Progress{Name: string(kind), Note: "waiting for another bootd that is writing to " + assetsDir})
	})
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	for _, src := range sources {
		// A machine may be between its initramfs and its rootfs at this moment.
		if old, _ := open(assetsDir, src.set); old.Files != nil && !slices.Equal(old.Files, src.files) {
			return nil, otherContents(assetsDir, src.set)
		}
	}
	var imported []stored
	for _, src := range sources {
		if !src.isIn(assetsDir, see) {
			if err := src.install(assetsDir, see); err != nil {
				return nil, err
			}
		}
		s, _ := open(assetsDir, src.set)
		imported = append(imported, s)
	}
	return catalog(imported), nil
}

func otherContents(assetsDir string, set Set) error {
	return fmt.Errorf("%s build %s for %s is already there with other contents: check the download, or remove %q first",
		set.Kind, set.Build, set.Arch.Linux(), filepath.Join(assetsDir, set.Dir))
}

// lockDir makes writers take turns, and calls waiting if it has to wait.
// Closing the file releases the lock.
func lockDir(ctx context.Context, dir string, waiting func()) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, unwritable(err)
	}
	f, err := os.Open(dir)
	if err != nil {
		return nil, unwritable(err)
	}
	waiting = sync.OnceFunc(waiting)
	// NFS cannot lock a directory; writers still work there, one at a time.
	for errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		waiting()
		if err := sleep(ctx, 50*time.Millisecond); err != nil {
			return nil, errors.Join(err, f.Close())
		}
	}
	return f, nil
}

func unwritable(err error) error {
	return fmt.Errorf("%s: check that the directory is writable and has room", strings.ReplaceAll(err.Error(), "\n", "; "))
}

// measure reads the source's files to learn their sizes and hashes.
func (s *source) measure(see observer) error {
	s.files = make([]content, len(s.paths))
	for i, path := range s.paths {
		var err error
		if s.files[i], err = copyFile(io.Discard, path, checking, see); err != nil {
			return fmt.Errorf("%w: check that the file is readable", err)
		}
		if s.files[i].SizeBytes == 0 {
			return fmt.Errorf("%q is empty: download it again", path)
		}
	}
	return nil
}

func (s *source) isIn(assetsDir string, see observer) bool {
	if _, whole := open(assetsDir, s.set); !whole {
		return false
	}
	for i, name := range s.set.files() {
		if got, err := copyFile(io.Discard, filepath.Join(assetsDir, name), checking, see); err != nil || got != s.files[i] {
			return false
		}
	}
	return true
}

func (s *source) install(assetsDir string, see observer) error {
	staging := filepath.Join(assetsDir, stagingName)
	// An import that was killed leaves its part here.
	if err := os.RemoveAll(staging); err != nil {
		return unwritable(err)
	}
	defer os.RemoveAll(staging)
	for i, name := range s.set.files() {
		var copied content
		target := filepath.Join(staging, name)
		err := os.MkdirAll(filepath.Dir(target), 0o755)
		if err == nil {
			err = atomicfile.Create(target, 0o644, func(w io.Writer) (err error) {
				copied, err = copyFile(w, s.paths[i], copying, see)
				return err
			})
		}
		if err != nil {
			return unwritable(err)
		}
		if copied != s.files[i] {
			return fmt.Errorf("%q changed while it was copied: let the download finish, then import again", s.paths[i])
		}
	}
	if err := s.publish(staging, assetsDir); err != nil {
		return unwritable(err)
	}
	return nil
}

// publish moves the staged set into place, and any damaged one out of it.
func (s *source) publish(staging, assetsDir string) error {
	staged, final := filepath.Join(staging, s.set.Dir), filepath.Join(assetsDir, s.set.Dir)
	data, err := json.Marshal(manifest{Imported: time.Now().UTC(), Files: s.files})
	if err != nil {
		return err
	}
	if err := atomicfile.Write(filepath.Join(staged, manifestName), append(data, '\n'), 0o644); err != nil {
		return err
	}
	build := filepath.Dir(final)
	if err := os.MkdirAll(build, 0o755); err != nil {
		return err
	}
	if err := os.Rename(final, filepath.Join(staging, "damaged")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(staged, final); err != nil {
		return err
	}
	return errors.Join(atomicfile.SyncDir(build), atomicfile.SyncDir(filepath.Dir(build)), atomicfile.SyncDir(assetsDir))
}

func copyFile(to io.Writer, path, action string, see observer) (content, error) {
	f, err := os.Open(path)
	if err != nil {
		return content{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return content{}, err
	}
	hash, progress := sha256.New(), Progress{Name: filepath.Base(path), Action: action, Total: info.Size()}
	size, err := io.Copy(io.MultiWriter(to, hash), readerFunc(func(p []byte) (int, error) {
		if err := see(progress); err != nil {
			return 0, err
		}
		n, err := f.Read(p)
		progress.Done += int64(n)
		return n, err
	}))
	return content{SizeBytes: size, SHA256: hex.EncodeToString(hash.Sum(nil))}, err
}

// digest names a build that has no name of its own.
func digest(files []content) string {
	hash := sha256.New()
	for _, file := range files {
		hash.Write([]byte(file.SHA256))
	}
	return hex.EncodeToString(hash.Sum(nil)[:6])
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
