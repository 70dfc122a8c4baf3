package assets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
)

const (
	upstreamTree = "https://mirror.stream.centos.org/9-stream/BaseOS/x86_64/os/"
	// maxComposes bounds how often a fetch follows a tree that keeps changing.
	maxComposes = 3
)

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
	s, err := f.add(ctx, assetsDir, o)
	return s.Set, err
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
		s, err := f.add(ctx, assetsDir, o)
		replaced := errors.Is(err, errChecksum) || errors.Is(err, errNotFound)
		if !replaced || composes == maxComposes {
			return s.Set, err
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
	info := parseTreeinfo(data)
	for _, name := range centosFiles {
		file, err := newRemote(name, below(tree, name), strings.TrimPrefix(strings.ToLower(info["checksums"][name]), "sha256:"))
		if err != nil {
			return offer{}, fmt.Errorf("%s: %w: %s", shown(u), err, cure)
		}
		o.files = append(o.files, file)
	}
	arch, err := boot.ParseArch(info.first("arch", "tree", "general"))
	if err != nil {
		return offer{}, fmt.Errorf("%s: %w", shown(u), err)
	}
	if want != "" && arch != want {
		return offer{}, fmt.Errorf("%s is a tree for %s: name one for %s", shown(tree), arch.Linux(), want.Linux())
	}
	o.set = layout(CentOS, info.build(o.files), arch)
	return o, nil
}
