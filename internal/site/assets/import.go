package assets

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

const (
	checking = "checking"
	copying  = "copying"
)

// ErrKind is a kind of image that cannot be imported.
var ErrKind = errors.New("unknown kind of image")

// Import copies every set in the directory from into assetsDir, and lists those
// sets. All are checked before any is copied, and each appears whole or not at
// all. A set that is already there is left alone, or restored if it is damaged.
func (f Fetcher) Import(ctx context.Context, assetsDir string, kind Kind, from string) (Catalog, error) {
	imported, err := f.importSets(ctx, assetsDir, kind, from)
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err() // No file or directory is to blame.
	}
	return imported, err
}

func (f Fetcher) importSets(ctx context.Context, assetsDir string, kind Kind, from string) (Catalog, error) {
	if info, err := os.Stat(from); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%q is not a directory that bootd can read: name the directory that holds the files", from)
	}
	find, ok := map[Kind]func(context.Context, string) ([]offer, error){SCOS: f.findSCOS, CentOS: f.findCentOS, SecureBoot: f.findSigned}[kind]
	if !ok {
		return nil, fmt.Errorf("%w %q: use scos, centos or secure-boot", ErrKind, kind)
	}
	offers, err := find(ctx, from)
	if err != nil {
		return nil, err
	}
	for _, o := range offers {
		if err := o.conflict(assetsDir); err != nil {
			return nil, err
		}
	}
	var imported []stored
	for _, o := range offers {
		s, err := f.add(ctx, assetsDir, o)
		if err != nil {
			return nil, err
		}
		imported = append(imported, s)
	}
	return catalog(imported), nil
}

// measure reads local files to learn their checksums.
func (f Fetcher) measure(ctx context.Context, paths ...string) (files []origin, err error) {
	for _, path := range paths {
		got, err := f.copyFile(ctx, io.Discard, path, checking)
		if err != nil {
			return nil, fmt.Errorf("%w: check that the file is readable", err)
		}
		if got.SizeBytes == 0 {
			return nil, fmt.Errorf("%q is empty: download it again", path)
		}
		files = append(files, origin{path: path, sha256: got.SHA256})
	}
	return files, nil
}

// copyIn is download for a local file.
func (f Fetcher) copyIn(ctx context.Context, file origin, target string) (content, error) {
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return content{}, unwritable(err)
	}
	out, err := os.Create(target)
	if err != nil {
		return content{}, unwritable(err)
	}
	copied, err := f.copyFile(ctx, out, file.path, copying)
	if err := errors.Join(err, out.Chmod(0o644), out.Sync(), out.Close()); err != nil {
		return content{}, unwritable(err)
	}
	if copied.SHA256 != file.sha256 {
		return content{}, fmt.Errorf("%q changed while it was copied: let the download finish, then import again", file.path)
	}
	return copied, nil
}

// copyFile reports its progress under the name action, and stops once ctx ends.
func (f Fetcher) copyFile(ctx context.Context, to io.Writer, path, action string) (content, error) {
	file, err := os.Open(path)
	if err != nil {
		return content{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return content{}, err
	}
	hash, progress := sha256.New(), Progress{Name: filepath.Base(path), Action: action, Total: info.Size()}
	size, err := io.Copy(io.MultiWriter(to, hash), readerFunc(func(p []byte) (int, error) {
		f.report(progress)
		n, err := file.Read(p)
		progress.Done += int64(n)
		return n, cmp.Or(ctx.Err(), err)
	}))
	return content{SizeBytes: size, SHA256: hex.EncodeToString(hash.Sum(nil))}, err
}

// digest names a build that has no name of its own.
func digest(files []origin) string {
	hash := sha256.New()
	for _, file := range files {
		hash.Write([]byte(file.sha256))
	}
	return hex.EncodeToString(hash.Sum(nil)[:6])
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
