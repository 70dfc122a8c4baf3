package assets

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bootd/bootd/internal/atomicfile"
)

var (
	errChecksum = errors.New("the file does not have its SHA-256 checksum")
	sha256Text  = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)
)

func newRemote(what string, u *url.URL, sum string) (origin, error) {
	if !sha256Text.MatchString(sum) {
		return origin{}, fmt.Errorf("%s has no SHA-256 checksum of 64 hex digits, and bootd takes nothing unverified", what)
	}
	return origin{url: u, sha256: strings.ToLower(sum)}, nil
}

// Download puts the file at an upstream URL at path, once it has the SHA-256
// checksum sum (in hex). Until then it grows under a hidden name beside path,
// from which a later call resumes. A path that is already right is left alone.
func (f Fetcher) Download(ctx context.Context, upstream, sum, path string) error {
	name := filepath.Base(path)
	u, err := parseURL("the location of "+name, upstream)
	if err == nil {
		u, err = f.mirrored(u)
	}
	if err != nil {
		return err
	}
	file, err := newRemote(name, u, sum)
	if err != nil {
		return err
	}
	lock, err := f.takeTurn(ctx, name, filepath.Dir(path))
	if err != nil {
		return err
	}
	defer lock.Close()
	_, err = f.download(ctx, file, path)
	return err
}

func (f Fetcher) download(ctx context.Context, file origin, path string) (content, error) {
	dir, name := filepath.Dir(path), filepath.Base(path)
	if got, err := f.copyFile(ctx, io.Discard, path, checking); err == nil && got.SHA256 == file.sha256 {
		f.note(name, "already downloaded")
		return got, nil
	}
	p, err := openPartial(filepath.Join(dir, "."+name+".part"))
	if err != nil {
		return content{}, unwritable(err)
	}
	defer p.close()
	t := transfer{Fetcher: f, origin: file, name: name, part: p}
	if p.size > 0 {
		f.note(name, "resuming an earlier download")
	}
	err = t.run(ctx)
	if errors.Is(err, errChecksum) && t.pieced {
		f.note(name, "the part from before was stale or damaged; starting over")
		err = t.run(ctx)
	}
	if err != nil {
		return content{}, err
	}
	if err = p.file.Sync(); err == nil {
		err = os.Rename(p.file.Name(), path)
	}
	if err = errors.Join(err, atomicfile.SyncDir(dir)); err != nil {
		return content{}, unwritable(err)
	}
	f.report(Progress{Name: name, Done: p.size, Total: p.size, Verified: true})
	return content{SizeBytes: p.size, SHA256: file.sha256}, nil
}

// partial is the start of a file, with its hash so far.
type partial struct {
	file *os.File
	hash hash.Hash
	size int64
}

func openPartial(path string) (*partial, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	p := &partial{file: file, hash: sha256.New()}
	if p.size, err = io.Copy(p.hash, file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return p, nil
}

func (p *partial) Write(data []byte) (int, error) {
	n, err := p.file.Write(data)
	p.hash.Write(data[:n])
	p.size += int64(n)
	if err != nil {
		return n, unwritable(err)
	}
	return n, nil
}

func (p *partial) sum() string { return hex.EncodeToString(p.hash.Sum(nil)) }

func (p *partial) discard() error {
	p.hash.Reset()
	p.size = 0
	if err := p.file.Truncate(0); err != nil {
		return unwritable(err)
	}
	return nil
}

// close leaves the file only if there is something to resume from.
func (p *partial) close() {
	if p.size == 0 {
		_ = os.Remove(p.file.Name())
	}
	_ = p.file.Close()
}

// transfer fills one partial file.
type transfer struct {
	Fetcher
	origin
	name string
	part *partial
	// pieced says that the file came in several answers, so that a wrong
	// checksum need not be the fault of what the server has now.
	pieced bool
}

func (t *transfer) whole() bool { return t.part.size > 0 && t.part.sum() == t.sha256 }

func (t *transfer) run(ctx context.Context) error {
	return t.retry(ctx, t.name, t.url, func() (int64, error) {
		if t.whole() {
			return t.part.size, nil
		}
		err := t.get(ctx, t.url, t.part.size, t.receive)
		return t.part.size, err
	})
}

func (t *transfer) receive(response *http.Response, body io.Reader) error {
	total := response.ContentLength
	t.pieced = response.StatusCode != http.StatusOK
	switch response.StatusCode {
	case http.StatusRequestedRangeNotSatisfiable:
		return t.mismatch()
	case http.StatusPartialContent:
		var first, last int64
		// RFC 9110 section 14.4. A total of "*" stops the scan and stays unknown.
		first, total = -1, -1
		_, _ = fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &total)
		if first != t.part.size {
			if err := t.part.discard(); err != nil {
				return err
			}
			return passing{errors.New("the server resumed at the wrong place")}
		}
	default:
		// A server may ignore Range, and then sends the file from its start.
		if err := t.part.discard(); err != nil {
			return err
		}
	}
	_, err := io.Copy(t.part, readerFunc(func(p []byte) (int, error) {
		t.report(Progress{Name: t.name, Done: t.part.size, Total: max(total, 0)})
		return body.Read(p)
	}))
	// An HTTP/1 body with neither a length nor chunks ends as a broken one does.
	unframed := response.ProtoMajor == 1 && len(response.TransferEncoding) == 0
	switch {
	case t.whole():
		return nil
	case err != nil:
		return err
	case t.part.size < total, total < 0 && (unframed || t.pieced):
		return passing{errors.New("the file ended early or is not the right one")}
	}
	return t.mismatch()
}

func (t *transfer) mismatch() error {
	got := t.part.sum()
	if err := t.part.discard(); err != nil {
		return err
	}
	return fmt.Errorf("%w (%.12s, not %.12s): the server's copy is damaged or is being replaced, so try later or use another mirror", errChecksum, got, t.sha256)
}
