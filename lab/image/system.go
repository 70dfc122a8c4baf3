package image

import (
	"os"
	"path/filepath"
)

// drivers are for the devices that a lab machine can have.
const drivers = "virtio_pci virtio_net virtio_blk virtio-rng nvme ahci sd_mod xhci-pci usb-storage"

func (t tree) packInitramfs(to string) {
	t.try(os.MkdirAll(filepath.Dir(to), 0o755))
	t.shell(`cd "$1" && find . | cpio --quiet --create --format newc --owner 0:0 | zstd --quiet -o "$2"`, t.dir, to)
}

// system starts a root filesystem with systemd, udev's disk rules and the
// tools that both SCOS and Anaconda's image have.
func (b *builder) system(name string) tree {
	t := b.newTree(name)
	t.guestProgram()
	t.overlay("system")
	t.overlay("console")
	t.take("/usr/bin", `bash cat chmod chown cp curl cut date dd echo env false grep head id ip journalctl ln ls lsblk
		mkdir mktemp mount mv readlink rm sed sha256sum sleep sync systemctl systemd-run tail tee test touch tr true
		udevadm umount uname`)
	t.link("/usr/bin/sh", "bash")
	t.link("/usr/sbin/reboot", "../bin/systemctl")
	t.take("/usr/lib/systemd", "systemd systemd-journald systemd-shutdown systemd-udevd")
	t.take("/usr/lib/systemd/system", `basic.target emergency.target final.target local-fs.target multi-user.target
		network.target network-online.target reboot.target shutdown.target sockets.target sysinit.target umount.target
		systemd-reboot.service systemd-journald.socket systemd-udevd-control.socket systemd-udevd-kernel.socket`)
	t.take("/usr/lib/udev", "ata_id scsi_id rules.d/60-block.rules rules.d/60-persistent-storage.rules")
	t.enable("sysinit.target", "systemd-journald.service")
	t.enable("sysinit.target", "systemd-udev-trigger.service")
	t.enable("sysinit.target", "lab-jobs.timer")
	return t
}

func (t tree) enable(target, unit string) {
	t.link("/usr/lib/systemd/system/"+target+".wants/"+unit, "../"+unit)
}

func (t tree) require(target string, units ...string) {
	for _, unit := range units {
		t.link("/usr/lib/systemd/system/"+target+".requires/"+unit, "../"+unit)
	}
}
