package gather

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
)

// limits bound an archive that a machine made, in unpacked bytes and entries.
type limits struct {
	file, total int64
	entries     int
}

var bundleLimits = limits{file: 128 << 20, total: 2 << 30, entries: 20000}

// maxComplaints keeps a bad archive from flooding the manifest.
const maxComplaints = 20

// A live system's kernel command line, and so its journal, has its install URL.
var installURL = regexp.MustCompile(`/install/[\w.~-]{20,}`)

func hideInstallURLs(data []byte) []byte {
	return installURL.ReplaceAllLiteral(data, []byte("/install/HIDDEN"))
}

// An archive holds regular files only, each inside a folder.
type archive struct {
	time time.Time

	mu   sync.Mutex
	gzip *gzip.Writer
	tar  *tar.Writer
	err  error
}

func newArchive(w io.Writer, at time.Time) *archive {
	compressor := gzip.NewWriter(w)
	return &archive{time: at, gzip: compressor, tar: tar.NewWriter(compressor)}
}

// add leaves any error for close.
func (a *archive) add(folder, name string, data []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.err == nil {
		a.err = a.tar.WriteHeader(&tar.Header{Name: folder + path.Clean("/"+name), Mode: 0o600, Size: int64(len(data)), ModTime: a.time.Truncate(time.Second)})
	}
	if a.err == nil {
		_, a.err = a.tar.Write(data)
	}
}

func (a *archive) close() error { return cmp.Or(a.err, a.tar.Close(), a.gzip.Close()) }

// merge copies the files of a .tar.gz, putting folder in place of their own top
// folder. It keeps what came before an error.
func (a *archive) merge(folder string, from io.Reader, most limits, miss func(string, error)) error {
	unpacked, err := gzip.NewReader(from)
	if err != nil {
		return fmt.Errorf("no archive came: %w", err)
	}
	budget := &io.LimitedReader{R: unpacked, N: most.total}
	complaints := 0
	err = a.copyFiles(folder, tar.NewReader(budget), most, func(name string, why error) {
		complaints++
		if complaints <= maxComplaints {
			miss(folder+"/"+name, why)
		}
	})
	if complaints > maxComplaints {
		miss(fmt.Sprintf("%d more files in %s", complaints-maxComplaints, folder), errors.New("left out or cut short, like those named"))
	}
	if err == nil {
		_, err = io.Copy(io.Discard, budget) // The checksum comes last.
	}
	if budget.N == 0 {
		err = fmt.Errorf("it unpacks to over %d MiB", most.total>>20)
	}
	if err != nil {
		return fmt.Errorf("only a part is kept: %w", err)
	}
	return nil
}

func (a *archive) copyFiles(folder string, from *tar.Reader, most limits, miss func(string, error)) error {
	var data bytes.Buffer
	var copied int64
	for entries := 0; ; entries++ {
		header, err := from.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case entries == most.entries:
			return fmt.Errorf("it has over %d entries", most.entries)
		case copied > most.total: // Sparse files are larger than their entries.
			return fmt.Errorf("its files hold over %d MiB", most.total>>20)
		}
		name, safe := inside(header.Name)
		switch {
		case header.Typeflag == tar.TypeDir:
		case !safe:
			miss(header.Name, errors.New("its name is not a plain path inside the bundle"))
		case header.Typeflag != tar.TypeReg:
			miss(name, errors.New("it is a link or a special file"))
		default:
			data.Reset()
			n, err := data.ReadFrom(io.LimitReader(from, most.file))
			copied += n
			a.add(folder, name, data.Bytes())
			if n < header.Size {
				miss(name, fmt.Errorf("only the first %d of %d bytes are kept", n, header.Size))
			}
			if err != nil {
				return err
			}
		}
	}
}

// inside gives a name without its top folder.
func inside(name string) (string, bool) {
	// Windows takes a backslash for a separator.
	odd := func(r rune) bool { return r == '\\' || unicode.IsControl(r) }
	if len(name) > 1024 || path.IsAbs(name) || strings.ContainsFunc(name, odd) || slices.Contains(strings.Split(name, "/"), "..") {
		return "", false
	}
	name = path.Clean(name)
	if _, rest, found := strings.Cut(name, "/"); found {
		return rest, true
	}
	return name, name != "."
}
