package image

import (
	"os"
	"path/filepath"
)

const dracutImage = "initramfs.img"

// filesystems are what CoreOS's initramfs and root need from the kernel, beside [drivers].
const filesystems = "loop squashfs ext4 xfs vfat nls_ascii nls_cp437 nls_utf8 crc32c_generic efivarfs"

// dracut writes the initramfs that the live and the installed system share.
// dracut's, NetworkManager's and Ignition's modules are the real ones, and
// files/dracut plays the scripts that CoreOS adds to them.
func (b *builder) dracut(dir string) error {
	b.scratch = filepath.Join(dir, "scratch")

	// dracut builds from the system that it runs on, so it gets the unpacked
	// packages as its root. Their files are linked here, and must not be changed.
	host := tree{b, b.scratch}
	b.run("cp", "--archive", "--link", b.debian, host.dir)
	host.overlay("dracut-host")
	host.link("/usr/bin/awk", "mawk")
	host.link("/dev/fd", "/proc/self/fd")
	host.file("/dev/null", "", 0o644)
	host.file("/dev/urandom", "", 0o644)
	// SCOS has neither of these, and each would cost time in every boot.
	for _, name := range []string{"/usr/sbin/dhclient", "/etc/dracut.conf.d/11-ifcfg.conf"} {
		b.try(os.Remove(host.path(name)))
	}
	host.mkdir("/proc", "/run", "/sys", "/var/tmp")

	extra := tree{b, host.path("/extra")}
	extra.overlay("dracut")
	extra.overlay("console")
	extra.link("/init", "usr/sbin/lab-init")
	extra.link("/lib", "usr/lib") // for depmod
	extra.modules(drivers + " " + filesystems + " bonding 8021q")
	extra.require("ignition-complete.target", "coreos-enable-network.service", "coreos-populate-var.service")
	extra.require("ignition-diskful.target", "coreos-first-boot.service", "coreos-grow-root.service", "coreos-report-network.service")
	extra.enable("sysinit.target", "lab-jobs.timer")
	extra.enable("emergency.target", "coreos-report-failure.service")

	// This only copies files. None of the hooks runs before a guest boots.
	const script = `
mount --bind /dev/null "$1/dev/null"
mount --bind /dev/urandom "$1/dev/urandom"
mount --rbind /proc "$1/proc"
exec env -i PATH=/usr/sbin:/usr/bin chroot "$1" bash -ec 'ldconfig; dracut "$@"' dracut \
	--no-hostonly --no-kernel --no-early-microcode --no-compress --nostrip --nohardlink \
	--modules "systemd dracut-systemd base udev-rules network-manager ignition" \
	--install "blkid chown cksum dd flock partx sfdisk" --include /extra / /initramfs.cpio "$2"
`
	b.run("unshare", "--map-root-user", "--mount", "--net", "bash", "-euc", script, "bash", host.dir, b.release)
	b.run("zstd", "--quiet", "-o", filepath.Join(dir, dracutImage), host.path("/initramfs.cpio"))
	b.run("rm", "-rf", b.scratch)
	return b.err
}
