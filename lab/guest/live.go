package main

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"
)

// liveInit is the initramfs of SCOS live.
func liveInit() error {
	args, err := startInit("loop", "squashfs", "crc32c_generic", "ext4")
	if err != nil {
		return err
	}
	address, err := startNetwork(args)
	if err != nil {
		return err
	}
	say("live system: address=%s", address)
	if err := fetchRootfs(args.get("coreos.live.rootfs_url")); err != nil {
		return err
	}
	// The rootfs is a cpio archive, whose only file starts at byte 124.
	// Only /etc, /var and /tmp can be written.
	if err := shell(`
losetup -r -o 124 /dev/loop0 /rootfs.img
mount -t squashfs -o ro /dev/loop0 /sysroot
cp -a /sysroot/etc /live-etc
for dir in etc var tmp; do mount -t tmpfs -o mode=755 tmpfs /sysroot/$dir; done
chmod 1777 /sysroot/tmp
cp -a /live-etc/. /etc/resolv.conf /sysroot/etc`); err != nil {
		return err
	}
	// Without ignition.firstboot, SCOS ignores ignition.config.url in silence.
	if args.has("ignition.firstboot") {
		if err := runIgnition(args.get("ignition.platform.id")); err != nil {
			return err
		}
	}
	say("starting systemd")
	return startSystemd()
}

func fetchRootfs(url string) error {
	if url == "" {
		return errors.New("no coreos.live.rootfs_url")
	}
	// Any answer at all ends the first wait.
	for {
		err := request(http.MethodHead, url, io.Discard)
		if _, answered := errors.AsType[statusError](err); answered || err == nil {
			break
		}
		say("no answer for the rootfs: %v", err)
		time.Sleep(5 * time.Second)
	}
	if err := curl(http.MethodHead, url, 5, io.Discard); err != nil {
		return err
	}
	hash := sha256.New()
	if err := curlFile(url, 5, "/rootfs.img", hash); err != nil {
		return err
	}
	want, err := os.ReadFile("/etc/coreos-live-want-rootfs")
	if err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != string(want) {
		return fmt.Errorf("%s is not this initramfs's rootfs", url)
	}
	return nil
}

// runIgnition applies a config to /sysroot. To keep the initramfs small,
// Ignition and its libraries are borrowed from there.
func runIgnition(platform string) error {
	if platform != "metal" {
		return fmt.Errorf("ignition.platform.id is %q, not metal", platform)
	}
	say("running Ignition")
	if err := shell(`
ln -s /sysroot/usr/lib/x86_64-linux-gnu /usr/lib
ln -s /sysroot/usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2 /usr/lib64
ln -s /sysroot/usr/sbin/* /usr/sbin
cd /sysroot/var
mkdir -p home/core log mnt opt roothome srv tmp usrlocal/bin usrlocal/sbin
chown 1000:1000 home/core`); err != nil {
		return err
	}
	for _, stage := range []string{"fetch", "disks", "files"} {
		err := run("/sysroot/usr/lib/dracut/modules.d/30ignition/ignition",
			"--root=/sysroot", "--platform="+platform, "--stage="+stage, "--log-to-stdout")
		if err != nil {
			return err
		}
	}
	return nil
}
