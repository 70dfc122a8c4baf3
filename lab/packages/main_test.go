//go:build real

// Package packages tries what `make dist` and `go install` give. It needs root.
package packages

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/image"
)

const (
	repository = "../.."
	// serviceUser stands in for the user bootd, which this machine does not get.
	serviceUser = 867
)

var (
	images image.Set
	// ctx ends on Ctrl-C, which fails every wait and so runs every cleanup.
	ctx context.Context
	// dist has what make dist left, and unpacked has the files of the .deb.
	dist, unpacked string
)

func TestMain(m *testing.M) {
	ctx, _ = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	dir, err := os.MkdirTemp("", "bootd-packages-")
	if err == nil {
		if err = prepare(dir); err == nil {
			m.Run()
		}
		err = errors.Join(err, os.RemoveAll(dir))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func prepare(dir string) (err error) {
	if os.Geteuid() != 0 {
		return errors.New("these tests change users: run them as root")
	}
	if err := lab.Enter(); err != nil {
		return err
	}
	dist, unpacked = filepath.Join(dir, "dist"), filepath.Join(dir, "unpacked")
	// A build for arm64 would share nothing with those before it, and take minutes.
	if _, err := shell(`make -C "$1" dist ARCHES=amd64 DIST="$2" && dpkg-deb -x "$2"/*.deb "$3"`, repository, dist, unpacked); err != nil {
		return err
	}
	images, err = image.Build(ctx)
	return err
}

// shell runs a script, which finds args in $1, $2 and so on, and gives all of its output.
func shell(script string, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, "bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out)), err
}

func sh(t *testing.T, script string, args ...string) string {
	t.Helper()
	out, err := shell(script, args...)
	must(t, err)
	return out
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.2000s", part, text)
		}
	}
}

func built(t *testing.T, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dist, pattern))
	if err != nil || len(paths) != 1 {
		t.Fatalf("%s matches %v: %v", pattern, paths, err)
	}
	return paths[0]
}

// newBox gives a lab with one network, and a host on it.
func newBox(t *testing.T) (*lab.Lab, *lab.Network, *lab.Host) {
	l, err := lab.New(images)
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n" + l.Tails(80))
		}
		must(t, l.Close())
	})
	network, err := l.Network()
	must(t, err)
	host, err := l.Host(network, netip.MustParsePrefix("198.18.0.1/24"))
	must(t, err)
	return l, network, host
}
