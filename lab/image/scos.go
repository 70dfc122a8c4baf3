package image

import "path/filepath"

const scosBuild = "9.0.20250510-0"

// scos writes the live image's three files to dir.
func (b *builder) scos(dir string) {
	prefix := filepath.Join(dir, "scos-"+scosBuild+"-live-")
	b.write(prefix+"kernel.x86_64", b.read(b.kernel()), 0o644)

	root := b.coreOS("live-root")
	root.overlay("live")
	root.link("/usr/bin/update-ca-trust", "true")
	root.link("/usr/lib/systemd/system/default.target", "coreos-installer-post.target")
	b.metal(root.path("/usr/lib/metal.raw"))
	root.squash(filepath.Join(b.scratch, "root.squashfs"))
	rootfs := prefix + "rootfs.x86_64.img"
	b.shell(`cd "$1" && echo root.squashfs | cpio --quiet --create --format newc --owner 0:0 >"$2"`, b.scratch, rootfs)

	// As on CoreOS, a second archive makes the installed system's initramfs the live one.
	live := tree{b, filepath.Join(b.scratch, "live-init")}
	live.mkdir("/etc")
	b.shell(`cksum <"$1" >"$2"`, rootfs, live.path("/etc/coreos-live-want-rootfs"))
	live.packInitramfs(live.dir + ".img")
	b.write(prefix+"initramfs.x86_64.img", append(b.read(b.initramfs), b.read(live.dir+".img")...), 0o644)
}

// coreOS starts a root filesystem with the core user, and OSTree's links into /var.
func (b *builder) coreOS(name string) tree {
	t := b.system(name)
	t.overlay("coreos")
	t.take("/usr/lib/udev/rules.d", "99-systemd.rules")
	t.take("/usr/bin", "kmod")
	t.link("/usr/sbin/modprobe", "../bin/kmod")
	t.modules(filesystems)
	t.mkdir("/boot", "/etc/systemd/system")
	for name, target := range map[string]string{
		"/home": "var/home", "/mnt": "var/mnt", "/opt": "var/opt", "/root": "var/roothome", "/srv": "var/srv",
		"/usr/local": "../var/usrlocal",
	} {
		t.link(name, target)
	}
	return t
}
