package image

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// packages are unpacked with all that they depend on.
var packages = []string{
	"bash", "busybox-static", "coreutils", "curl", "grep", "ignition", "iproute2", "mount",
	"openssh-server", "passwd", "sed", "systemd", "udev", "util-linux",
}

// barePackages are unpacked alone, as their dependencies only serve to install them.
const barePackages = "grub-efi-amd64-bin syslinux-common"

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
