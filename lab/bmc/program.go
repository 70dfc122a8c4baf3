package bmc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Program gives the path of a file in a Debian package, which it unpacks into
// the user's cache. It is for packages that would set up a service if they
// were installed. lab/setup.sh installs their libraries.
func Program(ctx context.Context, debianPackage, path string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "bootd-lab-programs", debianPackage)
	program := filepath.Join(dir, path)
	if _, err := os.Stat(program); err == nil {
		return program, nil
	}
	const script = `
mkdir -p "${1%/*}"
work=$(mktemp -d "$1.XXXXXX")
trap 'rm -r "$work"' EXIT
cd "$work"
apt-get -qq -o APT::Sandbox::User=root download "$2"
dpkg-deb -x ./*.deb tree
mv -T tree "$1" || test -d "$1"
`
	if output, err := exec.CommandContext(ctx, "sh", "-ec", script, "sh", dir, debianPackage).CombinedOutput(); err != nil {
		return "", fmt.Errorf("unpack %s (has lab/setup.sh run?): %w: %s", debianPackage, err, output)
	}
	return program, nil
}
