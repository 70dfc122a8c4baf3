package image

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
)

const scosBuild = "9.0.20250510-0"

// scos writes the live image's three files to dir.
func (b *builder) scos(dir string) {
	prefix := filepath.Join(dir, "scos-"+scosBuild+"-live-")
	b.write(prefix+"kernel.x86_64", b.read(b.kernel()), 0o644)

	root := b.system("live-root")
	root.coreOS()
	root.overlay("live")
	root.link("/usr/lib/systemd/system/default.target", "coreos-installer-post.target")
	b.metal(root.path("/usr/lib/metal.raw"))
	root.squash(filepath.Join(b.scratch, "root.squashfs"))
	rootfs := prefix + "rootfs.x86_64.img"
	b.shell(`cd "$1" && echo root.squashfs | cpio --quiet --create --format newc --owner 0:0 >"$2"`, b.scratch, rootfs)

	initramfs := b.initramfs("live-init", "loop squashfs ext4 crc32c_generic")
	initramfs.file("/etc/coreos-live-want-rootfs", fmt.Sprintf("%x", sha256.Sum256(b.read(rootfs))), 0o644)
	initramfs.packInitramfs(prefix + "initramfs.x86_64.img")
}

// coreOS adds Ignition, the core user, and OSTree's links into /var.
func (t tree) coreOS() {
	t.overlay("coreos")
	t.take("/usr/lib/dracut/modules.d/30ignition", "ignition")
	t.take("/usr/sbin", "groupadd useradd usermod")
	t.mkdir("/boot", "/etc/systemd/system")
	for name, target := range map[string]string{
		"/home": "var/home", "/mnt": "var/mnt", "/opt": "var/opt", "/root": "var/roothome", "/srv": "var/srv",
		"/usr/local": "../var/usrlocal",
	} {
		t.link(name, target)
	}
}

// metal writes the disk image that gets installed. It has SCOS's four
// partitions; both loaders find the kernel on the EFI one.
func (b *builder) metal(to string) {
	root := b.newTree("disk-root")
	root.coreOS()

	esp := tree{b, filepath.Join(b.scratch, "esp")}
	esp.overlay("esp")
	b.write(esp.path("/vmlinuz"), b.read(b.kernel()), 0o644)
	b.write(esp.path("/EFI/BOOT/BOOTX64.EFI"),
		b.read(filepath.Join(b.debian, "usr/lib/grub/x86_64-efi/monolithic/grubx64.efi")), 0o644)
	b.initramfs("disk-init", "ext4 crc32c_generic").packInitramfs(esp.path("/initrd"))

	boot := tree{b, filepath.Join(b.scratch, "boot")}
	boot.file("/ignition.firstboot", "", 0o644)

	const script = `
disk=$1 esp=$2 boot=$3 root=$4 mbr=$5
truncate --size 67M "$disk"
sfdisk --quiet "$disk" <<TABLE
label: gpt
start=1MiB, size=1MiB, name=BIOS-BOOT, type=21686148-6449-6E6F-744E-656564454649
start=2MiB, size=24MiB, name=EFI-SYSTEM, type=uefi, attrs=LegacyBIOSBootable
start=26MiB, size=4MiB, name=boot, type=linux
start=30MiB, size=36MiB, name=root, type=linux
TABLE
dd if="$mbr" of="$disk" bs=440 count=1 conv=notrunc
mkfs.vfat -C -n EFI-SYSTEM -h 4096 "$esp.fat" 24576
mcopy -s -i "$esp.fat" "$esp"/* ::
syslinux --install "$esp.fat"
dd if="$esp.fat" of="$disk" bs=1M seek=2 conv=notrunc
mke2fs -q -F -t ext4 -L boot -d "$boot" -E offset=$((26 << 20)),nodiscard "$disk" 4M
mke2fs -q -F -t ext4 -L root -d "$root" -b 4096 -N 1024 -O ^has_journal -E offset=$((30 << 20)),nodiscard "$disk" 36M
`
	b.shell(script, to, esp.dir, boot.dir, root.dir, filepath.Join(b.debian, "usr/lib/syslinux/mbr/gptmbr.bin"))
}
