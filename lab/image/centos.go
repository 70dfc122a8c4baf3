package image

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
)

const treeinfo = `[header]
type = productmd.treeinfo
version = 1.2

[release]
name = CentOS Stream
short = CentOS
version = 9

[tree]
arch = x86_64
build_timestamp = 1746835200
platforms = x86_64
variants = BaseOS

[images-x86_64]
initrd = images/pxeboot/initrd.img
kernel = images/pxeboot/vmlinuz

[stage2]
mainimage = images/install.img

[checksums]
`

// centos writes an install tree to dir. Like Anaconda's own image, it has no
// base64, nohup, timeout, install, nproc or sha512sum.
func (b *builder) centos(dir string) {
	const kernel, initrd, stage2 = "images/pxeboot/vmlinuz", "images/pxeboot/initrd.img", "images/install.img"
	b.write(filepath.Join(dir, kernel), b.read(b.kernel()), 0o644)
	b.anacondaInitramfs().packInitramfs(filepath.Join(dir, initrd))

	root := b.system("anaconda-root")
	root.overlay("anaconda")
	root.take("/usr/sbin", "sshd")
	root.take("/usr/bin", "ssh-keygen")
	root.mkdir("/root", "/usr/local/bin", "/var/log", "/var/tmp")
	root.link("/usr/lib/systemd/system/default.target", "anaconda.target")
	root.squash(filepath.Join(dir, stage2))

	info := []byte(treeinfo)
	for _, name := range []string{stage2, initrd, kernel} {
		info = fmt.Appendf(info, "%s = sha256:%x\n", name, sha256.Sum256(b.read(filepath.Join(dir, name))))
	}
	b.write(filepath.Join(dir, ".treeinfo"), info, 0o644)
}

// anacondaInitramfs starts an initramfs whose init is the guest program.
func (b *builder) anacondaInitramfs() tree {
	t := b.newTree("anaconda-init")
	t.guestProgram()
	t.file("/init", "#!/usr/bin/lab-guest anaconda-init\n", 0o755)
	t.take("/usr/bin", "busybox")
	t.overlay("anaconda-init")
	t.modules(drivers + " loop squashfs overlay")
	t.mkdir("/sysroot")
	return t
}
