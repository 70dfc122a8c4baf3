package image

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// packages are unpacked with all that they depend on.
var packages = []string{
	"base-files", "bash", "busybox-static", "coreutils", "curl", "dash", "dbus", "dosfstools", "dracut-core",
	"dracut-network", "fdisk", "findutils", "gdisk", "grep", "gzip", "ignition", "iproute2", "libc-bin", "mawk", "mount",
	"network-manager", "openssh-server", "passwd", "procps", "sed", "systemd", "systemd-sysv", "udev", "util-linux",
}

// barePackages are unpacked alone, as the lab uses nothing that needs their other dependencies.
const barePackages = "grub-common grub-efi-amd64-signed grub-pc-bin libinih1 liburcu8 shim-helpers-amd64-signed shim-signed xfsprogs"

// unpackDebian fills dir with the packages' files, /usr merged, and runs none
// of their scripts. An empty status file makes apt fetch every dependency.
func unpackDebian(ctx context.Context, dir string, packages []string) error {
	const script = `
cd "$1"
shift
mkdir -p debs/partial usr/{bin,sbin,lib,lib64}
ln -s usr/{bin,sbin,lib,lib64} .
apt=(apt-get -qq -o Dir::State::status=/dev/null -o Dir::Cache="$PWD/debs" -o Dir::Cache::archives="$PWD/debs"
	-o Debug::NoLocking=true -o APT::Sandbox::User=root)
"${apt[@]}" install --download-only --no-install-recommends "$@"
kernel=$(LC_ALL=C apt-cache depends linux-image-amd64 | sed -n 's/^ *Depends: //p')
(cd debs && "${apt[@]}" download "$kernel" ` + barePackages + `)
for deb in debs/*.deb; do
	dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink --no-same-owner
done
rm -r debs usr/share/{doc,locale,man}
depmod --basedir . "${kernel#linux-image-}"
`
	b := builder{ctx: ctx}
	b.shell(script, append([]string{dir}, packages...)...)
	if b.err != nil {
		return fmt.Errorf("%w\nif a package was not found, run apt-get update", b.err)
	}
	return nil
}

func kernelRelease(debian string) (string, error) {
	releases, err := os.ReadDir(filepath.Join(debian, "lib/modules"))
	if err != nil || len(releases) != 1 {
		return "", fmt.Errorf("%s does not hold exactly one kernel: delete it", debian)
	}
	return releases[0].Name(), nil
}
