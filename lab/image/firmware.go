package image

import (
	"context"
	"fmt"
	"path/filepath"
)

// ARM64 gives Debian's arm64 kernel for virtual machines, and its modules.
func ARM64(ctx context.Context) (kernel, modules string, err error) {
	// Package lists of its own leave this machine's architectures as they are.
	dir, err := unpacked(ctx, "arm64", `
mkdir -p apt/partial
options=(-o Dir::State::lists="$PWD/apt" -o Dir::Cache="$PWD/apt" -o Dir::State::status=/dev/null
	-o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User=root)
apt-get -qq "${options[@]}" update
kernel=$(LC_ALL=C apt-cache "${options[@]}" depends linux-image-cloud-arm64 | sed -n 's/^ *Depends: //p')
apt-get -qq "${options[@]}" download "$kernel"
dpkg-deb -x ./*.deb .
rm -r apt ./*.deb
depmod --basedir . "${kernel#linux-image-}"
`)
	if err != nil {
		return "", "", err
	}
	release, err := kernelRelease(dir)
	return filepath.Join(dir, "boot", "vmlinuz-"+release), filepath.Join(dir, "lib/modules", release), err
}

// SecureBoot gives a directory with Debian's signed shim and GRUB, laid out as in their packages.
func SecureBoot(ctx context.Context) (string, error) {
	return unpacked(ctx, "secure-boot", download("shim-signed grub-efi-amd64-signed"))
}

// Relay gives ISC's dhcrelay, whose package would start a service if it were installed.
func Relay(ctx context.Context) (string, error) {
	dir, err := unpacked(ctx, "relay", download("isc-dhcp-relay"))
	return filepath.Join(dir, "usr/sbin/dhcrelay"), err
}

func download(packages string) string {
	return fmt.Sprintf(`
apt-get -qq -o APT::Sandbox::User=root download %s
for deb in *.deb; do dpkg-deb -x "$deb" .; done
rm ./*.deb
`, packages)
}

// unpacked gives the directory that a script fills.
func unpacked(ctx context.Context, name, script string) (string, error) {
	cache, lock, err := lockCache()
	if err != nil {
		return "", err
	}
	defer lock.Close()
	return cached(cache, name, []byte(script), func(dir string) error {
		b := builder{ctx: ctx}
		b.shell(`cd "$1"`+script, dir)
		return b.err
	})
}
