package image

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	// KubeletSerial is the serial of the virtio disk in which an installed system looks for [Set.Kubelet].
	KubeletSerial = "KUBELET"
	// Idle is the only container image of such a node. It waits for SIGTERM.
	Idle = "localhost/idle:lab"
)

// Kubelet gives a disk image with Debian's containerd and runc, and the kubelet
// that is on PATH. They are copied here, and run only in a guest.
func (s Set) Kubelet(ctx context.Context) (string, error) {
	kubelet, err := exec.LookPath("kubelet")
	if err != nil {
		return "", fmt.Errorf("%w: `make test-real` installs it", err)
	}
	runtime, err := unpacked(ctx, "containerd", download("containerd runc"))
	if err != nil {
		return "", err
	}
	cache, lock, err := lockCache()
	if err != nil {
		return "", err
	}
	defer lock.Close()

	const name = "kubelet.squashfs"
	b := &builder{ctx: ctx, debian: filepath.Dir(filepath.Dir(s.Kernel))}
	inputs := append(b.read(kubelet), b.sources("kubelet.go", "tree.go", "files/kubelet")...)
	dir, err := cached(cache, "kubelet", inputs, func(dir string) error {
		b.scratch = filepath.Join(dir, "scratch")
		t := tree{b, filepath.Join(b.scratch, "disk")}
		t.overlay("kubelet")
		t.write(t.path("/usr/bin/kubelet"), b.read(kubelet), 0o755)
		for _, program := range []string{"bin/containerd", "bin/containerd-shim-runc-v2", "bin/ctr", "sbin/runc"} {
			t.write(t.path("/usr/bin/"+filepath.Base(program)), b.read(filepath.Join(runtime, "usr", program)), 0o755)
		}
		// The installed system has the other libraries that these need.
		t.take("/usr/lib/x86_64-linux-gnu", "libpthread.so.0 libresolv.so.2")
		b.idleImage(t.path("/idle.tar"))
		t.squash(filepath.Join(dir, name))
		b.try(os.RemoveAll(b.scratch))
		return b.err
	})
	return filepath.Join(dir, name), err
}

// idleImage writes [Idle] in the format of docker save.
func (b *builder) idleImage(to string) {
	const (
		manifest = `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`
		config   = `{"architecture": "amd64", "os": "linux", "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]},
"config": {"Entrypoint": ["/busybox", "sh", "-c", "trap exit TERM; /busybox sleep 1d & wait"]}}`
	)
	t := tree{b, filepath.Join(b.scratch, "idle")}
	t.file("/manifest.json", fmt.Sprintf(manifest, Idle), 0o644)
	b.run("tar", "--create", "--owner=0", "--group=0", "--file", t.path("/layer.tar"), "-C", filepath.Join(b.debian, "usr/bin"), "busybox")
	t.file("/config.json", fmt.Sprintf(config, sha256.Sum256(b.read(t.path("/layer.tar")))), 0o644)
	b.run("tar", "--create", "--file", to, "-C", t.dir, "manifest.json", "config.json", "layer.tar")
}
