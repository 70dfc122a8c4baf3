package site

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site/config"
)

// maxCheckoutSize keeps a checkout within one request to the API.
const maxCheckoutSize = 10 << 20

// trackedNames are the parts of a site that a checkout decides. All else stays the running site's.
var trackedNames = []string{".gitignore", config.FileName, profilesDir, manifestsDir}

// Checkout is another copy of a site's own files.
type Checkout struct {
	Files []CheckoutFile `json:"files"`
}

// CheckoutFile is one file of a [Checkout].
type CheckoutFile struct {
	// Path is from the top of the checkout.
	Path string `json:"path"`
	Data []byte `json:"data"`
	// Executable matters to a tree that Butane embeds.
	Executable bool `json:"executable,omitempty"`
}

// ReadCheckout reads the checkout in dir. It follows no link that leads out of dir.
func ReadCheckout(dir string) (c Checkout, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return c, fmt.Errorf("cannot read the checkout: %w", err)
	}
	defer root.Close()
	size := 0
	err = eachTracked(root.FS(), func(file string, info fs.FileInfo) error {
		size += int(info.Size())
		if size > maxCheckoutSize {
			return fmt.Errorf("with %s it has more than %d MB in profiles/ and manifests/", file, maxCheckoutSize>>20)
		}
		data, err := root.ReadFile(file)
		c.Files = append(c.Files, CheckoutFile{file, append([]byte{}, data...), info.Mode()&0o100 != 0})
		return err
	})
	if err != nil {
		return c, fmt.Errorf("cannot read the checkout in %s: %w", dir, err)
	}
	if !slices.ContainsFunc(c.Files, func(f CheckoutFile) bool { return f.Path != ".gitignore" }) {
		return c, fmt.Errorf("%s has neither %s nor profiles: name the top of a site's checkout", dir, config.FileName)
	}
	return c, nil
}

// eachTracked visits the regular files under trackedNames, through links too.
func eachTracked(tree fs.FS, visit func(file string, info fs.FileInfo) error) error {
	var walk func(name string) error
	walk = func(name string) error {
		info, err := fs.Stat(tree, name)
		switch {
		// An editor's lock is a hidden link that leads nowhere.
		case errors.Is(err, fs.ErrNotExist) && (slices.Contains(trackedNames, name) || strings.HasPrefix(path.Base(name), ".")):
			return nil
		case err != nil:
			return err
		case info.Mode().IsRegular():
			return visit(name, info)
		case !info.IsDir() || info.Name() == ".git":
			return nil
		}
		entries, err := fs.ReadDir(tree, name)
		for _, entry := range entries {
			if err := walk(name + "/" + entry.Name()); err != nil {
				return err
			}
		}
		return err
	}
	for _, name := range trackedNames {
		if err := walk(name); err != nil {
			return err
		}
	}
	return nil
}

// Check refuses a path that [ReadCheckout] would not give.
func (c Checkout) Check() error {
	for _, f := range c.Files {
		top, _, _ := strings.Cut(f.Path, "/")
		if !fs.ValidPath(f.Path) || !slices.Contains(trackedNames, top) {
			return fmt.Errorf("%q is no file of a checkout: send only %s", f.Path, strings.Join(trackedNames, ", "))
		}
	}
	return nil
}

// Stage makes a new directory into what the site in dir would be with a checked
// checkout. It gives the files of trackedNames that it has taken from the site, as
// .gitignore keeps them out of Git.
func (c Checkout) Stage(dir, stage string) (kept []string, err error) {
	dir, err = filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	write := func(f CheckoutFile) error {
		mode := fs.FileMode(0o600)
		if f.Executable {
			mode = 0o700
		}
		to := filepath.Join(stage, f.Path)
		return errors.Join(os.MkdirAll(filepath.Dir(to), 0o700), os.WriteFile(to, f.Data, mode))
	}
	if err := os.MkdirAll(filepath.Join(stage, profilesDir), 0o700); err != nil {
		return nil, err
	}
	sent := map[string]bool{".gitignore": true}
	for _, f := range c.Files {
		sent[f.Path] = true
		if err := write(f); err != nil {
			return nil, err
		}
	}
	// The site's own file counts too, as the lines that bootd adds may not be committed yet.
	ignored := readIgnoreRules(filepath.Join(dir, ".gitignore"), filepath.Join(stage, ".gitignore"))
	err = eachTracked(os.DirFS(dir), func(file string, info fs.FileInfo) error {
		if sent[file] || !ignored.match(file) {
			return nil
		}
		data, err := os.ReadFile(filepath.Join(dir, file))
		kept = append(kept, file)
		return errors.Join(err, write(CheckoutFile{file, data, info.Mode()&0o100 != 0}))
	})
	entries, listErr := os.ReadDir(dir)
	for _, entry := range entries {
		// No file of a site is read from state/, and the stage may lie in it.
		if !slices.Contains(trackedNames, entry.Name()) && entry.Name() != "state" {
			err = errors.Join(err, os.Symlink(filepath.Join(dir, entry.Name()), filepath.Join(stage, entry.Name())))
		}
	}
	return kept, errors.Join(err, listErr)
}

// PreviewStaged is [Watcher.Preview] for a site whose files were those in stage,
// and whose settings were cfg. A broken file leaves its last good version in force.
func (w *Watcher) PreviewStaged(stage string, cfg *config.Config) *Snapshot {
	w.mu.Lock()
	defer w.mu.Unlock()
	l := w.loader.scratchCopy()
	l.dir, l.cfg = stage, cfg
	l.reserve = func(requests ipam.Requests) []ipam.Reservation {
		requests.Config = cfg
		return w.opts.IPAM.Preview(requests)
	}
	clear(l.renderings)
	over := grace{end: time.Now()}
	for _, s := range l.sources {
		// A read may update a version's warnings, which the running site must not see.
		if s.latest != nil {
			own := new(*s.latest)
			if s.kept == s.latest {
				s.kept = own
			}
			s.latest = own
		}
		// The sum of a file that is still loading is not that of its latest version.
		if s.loading != nil {
			s.loading, s.sum = nil, [sha256.Size]byte{}
		}
		s.inputs, s.missing, s.empty = nil, over, over
		l.touch(s)
	}
	l.scan(time.Now())
	snap, running := l.build(w.opts.Now()), w.Snapshot()
	for _, p := range snap.Profiles {
		if old := running.ByMAC[p.MACs[0]]; old != nil && old != p && old.Hash == p.Hash {
			p.Changed = old.Changed
		}
	}
	return snap
}
