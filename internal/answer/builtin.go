package answer

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/rootfs"
)

const (
	builtinDir    = "builtin"
	builtinKernel = "vmlinuz"
	builtinInitrd = "initrd.img"

	// rebuildCheck is how soon a new kernel, or a deleted image, is noticed.
	rebuildCheck = 30 * time.Second
)

// Builtin keeps the built-in discovery image, in the assets directory under
// the fingerprint of its parts.
type Builtin struct {
	assetsDir string
	agent     func(boot.Arch) ([]byte, error)
	log       zerolog.Logger
	tried     chan struct{}
	triedOnce sync.Once

	mu    sync.Mutex
	built builtinImage
	err   error
}

type builtinImage struct {
	// dir is relative to the assets directory.
	dir  string
	arch boot.Arch
}

// Run keeps the image up to date until ctx ends. It may then be run again, with other settings.
func (b *Builtin) Run(ctx context.Context, settings config.Discovery) {
	tried := func() { b.triedOnce.Do(func() { close(b.tried) }) }
	defer tried()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		b.refresh(ctx, settings)
		tried()
	}, rebuildCheck)
}

// image waits for the first build, which takes a few seconds.
func (b *Builtin) image() (builtinImage, error) {
	<-b.tried
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.built, b.err
}

func (b *Builtin) refresh(ctx context.Context, settings config.Discovery) {
	image, err := b.build(ctx, settings)
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case ctx.Err() != nil:
	case err != nil && b.err == nil:
		b.log.Warn().Err(err).Msg("there is no built-in discovery image")
	case err == nil && image != b.built:
		b.log.Info().Str("arch", string(image.arch)).Msg("the built-in discovery image is ready")
		// The image before it stays, as a machine may be half way through it.
		b.prune(image.dir, b.built.dir)
	}
	b.built, b.err = image, err
}

func (b *Builtin) build(ctx context.Context, settings config.Discovery) (builtinImage, error) {
	source, err := rootfs.FindBuiltin(settings.Kernel, settings.Modules)
	if err != nil {
		return builtinImage{}, err
	}
	agent, err := b.agent(source.Arch)
	if err != nil {
		return builtinImage{}, err
	}
	image := builtinImage{dir: path.Join(builtinDir, source.Fingerprint(agent)), arch: source.Arch}
	dir := filepath.Join(b.assetsDir, image.dir)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return builtinImage{}, err
	}
	return image, errors.Join(
		ensure(ctx, filepath.Join(dir, builtinKernel), func(w io.Writer) error { return copyFrom(w, source.Kernel) }),
		ensure(ctx, filepath.Join(dir, builtinInitrd), func(w io.Writer) error { return source.WriteInitrd(w, agent) }))
}

func (b *Builtin) prune(current, previous string) {
	entries, _ := os.ReadDir(filepath.Join(b.assetsDir, builtinDir))
	for _, entry := range entries {
		if dir := path.Join(builtinDir, entry.Name()); dir != current && dir != previous {
			_ = os.RemoveAll(filepath.Join(b.assetsDir, dir))
		}
	}
}

func ensure(ctx context.Context, path string, fill func(io.Writer) error) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	return atomicfile.Create(path, 0o644, func(w io.Writer) error { return fill(cancellable{ctx, w}) })
}

func copyFrom(w io.Writer, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return err
}

// cancellable keeps a build from holding up a shutdown.
type cancellable struct {
	ctx context.Context
	w   io.Writer
}

func (c cancellable) Write(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.w.Write(p)
}
