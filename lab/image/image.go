// Package image builds the lab's stand-ins for SCOS and for the CentOS Stream
// installer out of Debian packages and the program in lab/guest.
package image

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// A change to this package's own source changes the images, so it is part of
// the cache key.
//
//go:embed *.go files
var source embed.FS

// Set is the paths of all that guests boot.
type Set struct {
	// Kernel and Modules are a Debian kernel, laid out as if it were installed.
	Kernel, Modules string
	// SCOS holds the live image's three files, under their upstream names.
	SCOS string
	// CentOS is an install tree.
	CentOS string
}

// Build gives the images, from the user's cache when their inputs are unchanged.
func Build(ctx context.Context) (Set, error) {
	cache, lock, err := lockCache()
	if err != nil {
		return Set{}, err
	}
	defer lock.Close()

	debian, err := cached(cache, "debian", []byte(strings.Join(packages, " ")+barePackages), func(dir string) error {
		return unpackDebian(ctx, dir, packages)
	})
	if err != nil {
		return Set{}, err
	}
	b := &builder{ctx: ctx, debian: debian, guest: filepath.Join(cache, "lab-guest")}
	if b.release, err = kernelRelease(debian); err != nil {
		return Set{}, err
	}
	// dracut is slow, so what it makes outlasts a change to the guest program.
	recipe := b.sources("dracut.go", "system.go", "tree.go", "files/console", "files/dracut", "files/dracut-host")
	initramfs, err := cached(cache, "dracut", recipe, b.dracut)
	if err != nil {
		return Set{}, err
	}
	b.initramfs = filepath.Join(initramfs, dracutImage)
	inputs, err := b.inputs()
	if err != nil {
		return Set{}, err
	}
	dir, err := cached(cache, "images", inputs, b.buildAll)
	return Set{
		Kernel:  b.kernel(),
		Modules: filepath.Join(debian, "lib/modules", b.release),
		SCOS:    filepath.Join(dir, "scos"),
		CentOS:  filepath.Join(dir, "centos"),
	}, err
}

// A builder keeps its first error and does nothing after it, so that a recipe
// reads as a list of steps.
type builder struct {
	ctx       context.Context
	debian    string // the unpacked packages
	release   string // the kernel's
	guest     string // lab/guest, compiled
	initramfs string // what dracut made
	scratch   string
	err       error
}

func (b *builder) kernel() string { return filepath.Join(b.debian, "boot", "vmlinuz-"+b.release) }

// inputs compiles the guest program and gives all that the images depend on.
func (b *builder) inputs() ([]byte, error) {
	b.run("env", "CGO_ENABLED=0", "GOOS=linux", "GOARCH=amd64", "go", "build", "-trimpath", "-buildvcs=false",
		"-ldflags=-s -w", "-o", b.guest, "github.com/bootd/bootd/lab/guest")
	inputs := append(b.read(b.guest), b.sources(".")...)
	return inputs, b.err
}

// sources gives a cache key for the unpacked packages and for some of this package's files and directories.
func (b *builder) sources(roots ...string) []byte {
	key := []byte(b.debian + b.release)
	for _, root := range roots {
		b.try(fs.WalkDir(source, root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := source.ReadFile(name)
			key = append(append(key, name...), data...)
			return err
		}))
	}
	return key
}

func (b *builder) buildAll(dir string) error {
	b.scratch = filepath.Join(dir, "scratch")
	b.scos(filepath.Join(dir, "scos"))
	b.centos(filepath.Join(dir, "centos"))
	b.try(os.RemoveAll(b.scratch))
	return b.err
}

func (b *builder) try(err error) {
	if b.err == nil {
		b.err = err
	}
}

func (b *builder) run(name string, args ...string) {
	if b.err == nil {
		b.err = run(b.ctx, name, args...)
	}
}

// shell runs a pipeline, which finds args in $1, $2 and so on.
func (b *builder) shell(script string, args ...string) {
	b.run("bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...)
}

func (b *builder) read(path string) []byte {
	data, err := os.ReadFile(path)
	b.try(err)
	return data
}

func (b *builder) write(path string, data []byte, perm fs.FileMode) {
	if b.err == nil {
		b.try(os.MkdirAll(filepath.Dir(path), 0o755))
		b.try(os.WriteFile(path, data, perm))
	}
}

func (b *builder) writeAt(path string, data []byte, offset int64) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil {
		_, err = file.WriteAt(data, offset)
		err = errors.Join(err, file.Close())
	}
	b.try(err)
}

func run(ctx context.Context, name string, args ...string) error {
	cmd := exec.CommandContext(ctx, name, args...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w (has lab/setup.sh run?)\n%s", cmd, err, bytes.TrimSpace(out))
	}
	return nil
}

func lockCache() (dir string, lock *os.File, err error) {
	if dir, err = os.UserCacheDir(); err != nil {
		return "", nil, err
	}
	dir = filepath.Join(dir, "bootd-lab")
	lock, err = lockDir(dir)
	return dir, lock, err
}

// lockDir keeps two labs from building at once, until the file is closed.
func lockDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		file.Close()
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return file, nil
}

// cached gives the directory that build makes from inputs. It is whole or absent.
func cached(cache, name string, inputs []byte, build func(dir string) error) (string, error) {
	sum := sha256.Sum256(inputs)
	dir := filepath.Join(cache, fmt.Sprintf("%s-%x", name, sum[:8]))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	partial := filepath.Join(cache, name+".partial")
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	if err := os.Mkdir(partial, 0o755); err != nil {
		return "", err
	}
	if err := build(partial); err != nil {
		return "", fmt.Errorf("build the lab's %s: %w", name, err)
	}
	return dir, os.Rename(partial, dir)
}
