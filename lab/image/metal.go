package image

import (
	"encoding/binary"
	"path/filepath"
	"unicode/utf16"
)

// metal writes the disk image that gets installed. It has SCOS's four
// partitions, and GRUB for both kinds of firmware.
func (b *builder) metal(to string) {
	root := b.coreOS("disk-root")
	root.overlay("installed")
	root.mkdir("/var/lib")
	root.take("/usr/lib/systemd", "systemd-fsck system/systemd-fsck@.service")
	root.link("/usr/lib/systemd/system/default.target", "multi-user.target")
	root.enable("multi-user.target", "lab-report.service")
	root.enable("multi-user.target", "lab-kubelet.service")

	boot := tree{b, filepath.Join(b.scratch, "boot")}
	boot.overlay("boot")
	boot.file("/ignition.firstboot", "", 0o644)
	b.write(boot.path("/vmlinuz"), b.read(b.kernel()), 0o644)
	b.write(boot.path("/initramfs.img"), b.read(b.initramfs), 0o644)

	const script = `
disk=$1 esp=$2 boot=$3 root=$4
truncate --size 131M "$disk"
sfdisk --quiet "$disk" <<TABLE
label: gpt
label-id: 00000000-0000-4000-a000-000000000001
start=1MiB, size=1MiB, name=BIOS-BOOT, type=21686148-6449-6E6F-744E-656564454649
start=2MiB, size=16MiB, name=EFI-SYSTEM, type=uefi
start=18MiB, size=48MiB, name=boot, type=linux
start=66MiB, size=64MiB, name=root, type=linux
TABLE
mkfs.vfat -C -n EFI-SYSTEM -h 4096 "$esp.fat" 16384
mcopy -s -i "$esp.fat" "$esp"/* ::
dd if="$esp.fat" of="$disk" bs=1M seek=2 conv=notrunc
mke2fs -q -F -t ext4 -L boot -d "$boot" -b 4096 -N 64 -O ^has_journal -E offset=$((18 << 20)),nodiscard "$disk" 48M
mke2fs -q -F -t ext4 -L root -d "$root" -b 4096 -N 1024 -O ^has_journal -E offset=$((66 << 20)),nodiscard "$disk" 64M
`
	b.shell(script, to, b.esp(), boot.dir, root.dir)
	b.biosGRUB(to)
}

// esp fills a directory as CoreOS fills its EFI system partition. Firmware that
// has no entry for the disk starts BOOTX64.EFI. That shim finds the fallback
// beside it, which makes the entry that BOOTX64.CSV names and puts it first.
func (b *builder) esp() string {
	esp := tree{b, filepath.Join(b.scratch, "esp")}
	esp.overlay("esp")
	for name, from := range map[string]string{
		"/EFI/BOOT/BOOTX64.EFI":   "shim/shimx64.efi.signed",
		"/EFI/BOOT/fbx64.efi":     "shim/fbx64.efi.signed",
		"/EFI/centos/shimx64.efi": "shim/shimx64.efi.signed",
		"/EFI/centos/mmx64.efi":   "shim/mmx64.efi.signed",
		"/EFI/centos/grubx64.efi": "grub/x86_64-efi-signed/grubx64.efi.signed",
	} {
		b.write(esp.path(name), b.read(filepath.Join(b.debian, "usr/lib", from)), 0o644)
	}
	const entry = "\ufeffshimx64.efi,CentOS Stream,,This is the boot entry for CentOS Stream\n"
	csv, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(entry)))
	b.try(err)
	b.write(esp.path("/EFI/centos/BOOTX64.CSV"), csv, 0o644)
	return esp.dir
}

// biosGRUB does to a file what grub-bios-setup does only to a device. It puts
// GRUB's core in the first partition, and the code that loads it in the MBR.
func (b *builder) biosGRUB(disk string) {
	const (
		coreSector = 2048
		// Where the MBR has the core's first sector, and where that sector has the next.
		mbrPointer, corePointer = 0x5c, 0x1f4
	)
	modules, corePath := filepath.Join(b.debian, "usr/lib/grub/i386-pc"), filepath.Join(b.scratch, "core.img")
	b.shell(`LD_LIBRARY_PATH="$1/usr/lib/x86_64-linux-gnu" "$1/usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" \
		"$1/usr/bin/grub-mkimage" --format i386-pc --directory "$2" --output "$3" --prefix '(,gpt3)/grub2' \
		biosdisk part_gpt ext2 normal configfile test linux`, b.debian, modules, corePath)
	mbr, core := b.read(filepath.Join(modules, "boot.img")), b.read(corePath)
	if b.err != nil {
		return
	}
	binary.LittleEndian.PutUint64(mbr[mbrPointer:], coreSector)
	binary.LittleEndian.PutUint64(core[corePointer:], coreSector+1)
	b.writeAt(disk, mbr[:440], 0)
	b.writeAt(disk, core, coreSector*512)
}
