package image

import (
	"context"
	"path/filepath"
)

// Box writes, into the empty directory dir, the initramfs of a small Debian
// with dpkg and systemd, for [Set.Kernel], and gives its path. It has files in
// /srv, and runs /srv/script.sh as root, to the console. Its one interface,
// eth0, is 198.18.0.1/24 and leads nowhere.
func (s Set) Box(ctx context.Context, dir string, files ...string) (string, error) {
	cache, lock, err := lockCache()
	if err != nil {
		return "", err
	}
	defer lock.Close()
	b := &builder{
		ctx: ctx, debian: filepath.Dir(filepath.Dir(s.Kernel)), release: filepath.Base(s.Modules),
		guest: filepath.Join(cache, "lab-guest"), scratch: dir,
	}
	t := b.system("box")
	t.overlay("box")
	t.take("/usr/bin", "busybox chgrp dpkg dpkg-deb dpkg-split install stat systemd-sysusers tar")
	t.take("/usr/share/dpkg", "abitable cputable ostable tupletable")
	t.take("/boot", filepath.Base(s.Kernel))
	t.modules(drivers + " dummy")
	t.mkdir("/root", "/var/tmp", "/var/log", "/var/lib/dpkg/info", "/var/lib/dpkg/updates")
	t.link("/usr/lib/systemd/system/default.target", "multi-user.target")
	t.enable("multi-user.target", "script.service")
	for _, file := range files {
		t.write(t.path("/srv/"+filepath.Base(file)), t.read(file), 0o644)
	}
	// It is not compressed, as unpacking is slow to emulate.
	initramfs := filepath.Join(dir, "box.img")
	t.shell(`cd "$1" && find . | cpio --quiet --create --format newc --owner 0:0 >"$2"`, t.dir, initramfs)
	return initramfs, b.err
}
