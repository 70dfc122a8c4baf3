package assets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
)

const (
	upstreamTree = "https://mirror.stream.centos.org/9-stream/BaseOS/x86_64/os/"
	// fetchName holds unfinished sets. It is inside the assets directory so
	// that a finished one can be renamed into place.
	fetchName = ".fetch"
	// maxComposes bounds how often a fetch follows a tree that keeps changing.
	maxComposes = 3
)

// offer is a set's files on a server, in the order of [Set.files].
type offer struct {
	set   Set
	files []remote
}

// SCOS downloads the build that the installer's stream JSON lists for an
// architecture. The set appears in assetsDir whole or not at all, and one that
// is already there and undamaged is not downloaded again.
func (f Fetcher) SCOS(ctx context.Context, assetsDir string, streamJSON []byte, arch boot.Arch) (Set, error) {
	o, err := parseStream(streamJSON, arch)
	if err != nil {
		return Set{}, err
	}
	for i, file := range o.files {
		if o.files[i].url, err = f.mirrored(file.url); err != nil {
			return Set{}, err
		}
	}
	return f.fetch(ctx, assetsDir, o)
}

// CentOS does as [Fetcher.SCOS] for the current compose of an install tree. An
// empty tree means upstream's, or the mirror's copy of it. An empty arch means
// the tree's own; any other replaces the one in the tree's path.
func (f Fetcher) CentOS(ctx context.Context, assetsDir, tree string, arch boot.Arch) (Set, error) {
	base, err := f.treeURL(tree, arch)
	if err != nil {
		return Set{}, err
	}
	o, err := f.compose(ctx, base, arch)
	if err != nil {
		return Set{}, err
	}
	for composes := 1; ; composes++ {
		set, err := f.fetch(ctx, assetsDir, o)
		replaced := errors.Is(err, errChecksum) || errors.Is(err, errNotFound)
		if !replaced || composes == maxComposes {
			return set, err
		}
		// Every compose has the same paths, so a new one looks like damage.
		next, again := f.compose(ctx, base, arch)
		if again != nil || slices.Equal(next.sums(), o.sums()) {
			return Set{}, err
		}
		f.note(o.set.Dir, "the tree has changed; fetching its new compose")
		o = next
	}
}

func (f Fetcher) treeURL(tree string, arch boot.Arch) (*url.URL, error) {
	u, err := parseURL("the tree", cmp.Or(tree, upstreamTree))
	if err != nil {
		return nil, err
	}
	elements := strings.Split(u.EscapedPath(), "/")
	for i, element := range slices.Backward(elements) {
		if arch != "" && (element == boot.AMD64.Linux() || element == boot.ARM64.Linux()) {
			elements[i] = arch.Linux()
			break
		}
	}
	u.Path, u.RawPath = "", ""
	if u = below(u, elements...); tree != "" {
		return u, nil
	}
	return f.mirrored(u)
}

// compose reads what a tree offers now. One .treeinfo gives all the checksums,
// so files that pass them are of one compose.
func (f Fetcher) compose(ctx context.Context, tree *url.URL, want boot.Arch) (offer, error) {
	const cure = "name the directory of a CentOS Stream tree, which ends in BaseOS/<arch>/os/"
	u := below(tree, ".treeinfo")
	data, err := f.document(ctx, ".treeinfo", u)
	if errors.Is(err, errNotFound) {
		return offer{}, fmt.Errorf("%s: %w: %s", shown(u), errNotFound, cure)
	} else if err != nil {
		return offer{}, err
	}
	var o offer
	var sums []content
	info := parseTreeinfo(data)
	for _, name := range centosFiles {
		file, err := newRemote(name, below(tree, name), strings.TrimPrefix(strings.ToLower(info["checksums"][name]), "sha256:"))
		if err != nil {
			return offer{}, fmt.Errorf("%s: %w: %s", shown(u), err, cure)
		}
		o.files, sums = append(o.files, file), append(sums, content{SHA256: file.sha256})
	}
	arch, err := boot.ParseArch(info.first("arch", "tree", "general"))
	if err != nil {
		return offer{}, fmt.Errorf("%s: %w", shown(u), err)
	}
	if want != "" && arch != want {
		return offer{}, fmt.Errorf("%s is a tree for %s: name one for %s", shown(tree), arch.Linux(), want.Linux())
	}
	o.set = layout(CentOS, info.build(sums), arch)
	return o, nil
}

func (o offer) sums() (sums []string) {
	for _, file := range o.files {
		sums = append(sums, file.sha256)
	}
	return sums
}

// isIn reports whether the set is there and undamaged. The same build with
// other contents is an error.
func (o offer) isIn(assetsDir string) (bool, error) {
	old, _ := open(assetsDir, o.set)
	if old.Files == nil {
		return false, nil
	}
	if !slices.EqualFunc(old.Files, o.sums(), func(c content, sum string) bool { return c.SHA256 == sum }) {
		return false, otherContents(assetsDir, o.set)
	}
	return (&source{set: o.set, files: old.Files}).isIn(assetsDir, unobserved), nil
}

func (f Fetcher) fetch(ctx context.Context, assetsDir string, o offer) (Set, error) {
	// A site that has the set needs no lock, and so need not be writable.
	there, err := o.isIn(assetsDir)
	if there {
		f.note(o.set.Dir, "already there")
	} else if err == nil {
		err = f.install(ctx, assetsDir, o)
	}
	if err != nil {
		return Set{}, err
	}
	s, _ := open(assetsDir, o.set)
	return s.Set, nil
}

func (f Fetcher) install(ctx context.Context, assetsDir string, o offer) error {
	staging := filepath.Join(assetsDir, fetchName, string(o.set.Kind)+"-"+o.set.Arch.Linux())
	turn, err := f.takeTurn(ctx, o.set.Dir, staging)
	if err != nil {
		return err
	}
	defer turn.Close()
	// The fetch that had the turn before may have been of this very set.
	if there, err := o.isIn(assetsDir); there || err != nil {
		return err
	}
	// Only the latest unfinished build is kept, or abandoned ones would pile up.
	builds := filepath.Join(staging, string(o.set.Kind))
	if err := errors.Join(empty(staging, string(o.set.Kind)), empty(builds, o.set.Build)); err != nil {
		return unwritable(err)
	}
	src := source{set: o.set, files: make([]content, len(o.files))}
	for i, name := range o.set.files() {
		if src.files[i], err = f.download(ctx, o.files[i], filepath.Join(staging, name)); err != nil {
			return err
		}
	}
	// Imports are kept waiting for this last step only.
	lock, err := f.takeTurn(ctx, o.set.Dir, assetsDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if there, err := o.isIn(assetsDir); err != nil {
		return err
	} else if !there {
		if err := src.publish(staging, assetsDir); err != nil {
			return unwritable(err)
		}
	}
	if err := empty(staging, ""); err != nil {
		return unwritable(err)
	}
	return nil
}

// empty removes all but keep from dir, and leaves dir, on which others may wait.
func empty(dir, keep string) (err error) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != keep {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
