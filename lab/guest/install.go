package main

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const mib = 1 << 20

// forwarded are the kernel arguments that the installed system's first boot gets too.
var forwarded = strings.Fields(`ip ifname rd.route bootdev BOOTIF rd.bootif nameserver rd.peerdns biosdevname
	vlan bond team bridge rd.net.timeout.carrier`)

// install takes coreos-installer's steps, in its order.
func install() error {
	args, err := readKargs()
	if err != nil {
		return err
	}
	if err := run("udevadm", "settle"); err != nil {
		return err
	}
	config, err := fetchConfig(args.get("coreos.inst.ignition_url"))
	if err != nil {
		return err
	}
	device, err := filepath.EvalSymlinks(args.get("coreos.inst.install_dev"))
	if err != nil {
		return err
	}
	disk, err := openIdleDisk(device)
	if err != nil {
		return err
	}
	defer disk.Close()

	id := strings.ToLower(rand.Text()[:8])
	say("writing: disk=%s write=%s", device, id)
	if err := writeDisk(disk, id, config, args); err != nil {
		return errors.Join(err, clearPartitionTable(disk))
	}
	say("install complete: write=%s", id)
	return nil
}

func fetchConfig(url string) ([]byte, error) {
	if !strings.HasPrefix(url, "http://") && !strings.HasPrefix(url, "https://") {
		return nil, errors.New("coreos.inst.ignition_url is not an HTTP URL")
	}
	for delay := time.Second; ; delay = min(2*delay, 10*time.Minute) {
		var config bytes.Buffer
		err := request(url, &config)
		status, answered := errors.AsType[statusError](err)
		switch {
		case err == nil && json.Valid(config.Bytes()):
			return config.Bytes(), nil
		case err == nil:
			return nil, errors.New("the Ignition config is not JSON")
		case answered && !status.transient(), config.Len() > 0:
			return nil, fmt.Errorf("download the Ignition config: %w", err)
		}
		say("no Ignition config yet; trying again in %s", delay)
		time.Sleep(delay)
	}
}

func openIdleDisk(device string) (*os.File, error) {
	if _, err := os.Stat(filepath.Join("/sys/block", filepath.Base(device))); err != nil {
		return nil, fmt.Errorf("%s is not a whole disk", device)
	}
	// The kernel refuses O_EXCL while the disk or a partition is mounted or held.
	probe, err := os.OpenFile(device, os.O_RDONLY|os.O_EXCL, 0)
	if err != nil {
		return nil, err
	}
	probe.Close()
	return os.OpenFile(device, os.O_RDWR, 0)
}

// writeDisk writes the first MiB last, so that half an image never boots.
func writeDisk(disk *os.File, id string, config []byte, args kargs) error {
	image, err := os.Open("/usr/lib/metal.raw")
	if err != nil {
		return err
	}
	defer image.Close()
	first := make([]byte, mib)
	if _, err := io.ReadFull(image, first); err != nil {
		return err
	}
	if err := writeAt(disk, make([]byte, mib), 0); err != nil {
		return err
	}
	// Hiding the file's WriteTo makes the copy use the large buffer.
	if _, err := io.CopyBuffer(io.NewOffsetWriter(disk, mib), struct{ io.Reader }{image}, make([]byte, mib)); err != nil {
		return err
	}
	if err := disk.Sync(); err != nil {
		return err
	}
	if err := writeAt(disk, first, 0); err != nil {
		return err
	}
	if err := rereadPartitions(disk); err != nil {
		return err
	}
	return writeBootFiles(filepath.Base(disk.Name()), id, config, args)
}

func writeBootFiles(disk, id string, config []byte, args kargs) error {
	if err := mountBoot(disk); err != nil {
		return err
	}
	firstBoot := slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return !slices.Contains(forwarded, name)
	})
	// The installed GRUB reads this file as a script.
	script := ""
	if len(firstBoot) > 0 {
		script = fmt.Sprintf("set ignition_network_kcmdline=\"rd.neednet=1 %s\"\n", strings.Join(firstBoot, " "))
	}
	return errors.Join(
		os.Mkdir("/boot/ignition", 0o700),
		os.WriteFile("/boot/ignition/config.ign", config, 0o600),
		os.WriteFile("/boot/ignition.firstboot", []byte(script), 0o644),
		os.WriteFile("/boot/write-id", []byte(id), 0o644),
		syscall.Unmount("/boot", 0))
}

func clearPartitionTable(disk *os.File) error {
	size, err := disk.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	zeros := make([]byte, mib)
	return errors.Join(writeAt(disk, zeros, 0), writeAt(disk, zeros, size-mib), rereadPartitions(disk))
}

func writeAt(disk *os.File, data []byte, offset int64) error {
	if _, err := disk.WriteAt(data, offset); err != nil {
		return err
	}
	return disk.Sync()
}

// rereadPartitions tries for a while, since udev may have a partition open.
func rereadPartitions(disk *os.File) error {
	var err error
	for range 20 {
		if err = unix.IoctlSetInt(int(disk.Fd()), unix.BLKRRPART, 0); err == nil {
			return run("udevadm", "settle")
		}
		time.Sleep(100 * time.Millisecond)
	}
	return fmt.Errorf("reread the partitions of %s: %w", disk.Name(), err)
}
