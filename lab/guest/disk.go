package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// diskInit is the installed system. It applies its config on the first boot,
// and on every boot says who it is and shows /etc/motd.d.
func diskInit() error {
	if _, err := startInit("crc32c_generic", "ext4"); err != nil {
		return err
	}
	if err := mountOnly("root", "/sysroot"); err != nil {
		return err
	}
	if err := mountOnly("boot", "/sysroot/boot"); err != nil {
		return err
	}
	if err := firstBoot(); err != nil {
		return err
	}
	notes, err := filepath.Glob("/sysroot/etc/motd.d/*")
	if err != nil {
		return err
	}
	for i, note := range notes {
		notes[i] = readLine(note)
	}
	// The lab may cut the power as soon as it has seen the line.
	syscall.Sync()
	say("booted from disk: hostname=%s write=%s motd=%q",
		readLine("/sysroot/etc/hostname"), readLine("/sysroot/boot/write-id"), strings.Join(notes, "; "))
	return nil
}

func firstBoot() error {
	const flag = "/sysroot/boot/ignition.firstboot"
	args, err := os.ReadFile(flag)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	address, err := startNetwork(strings.Fields(string(args)))
	if err != nil {
		return err
	}
	say("first boot: address=%s", address)
	if err := shell("mkdir /usr/lib/ignition; cp /sysroot/boot/ignition/config.ign /usr/lib/ignition/user.ign"); err != nil {
		return err
	}
	if err := runIgnition("metal"); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll("/sysroot/boot/ignition"), os.Remove(flag))
}

// mountOnly fails when two filesystems have the label, as SCOS's first boot does.
func mountOnly(label, dir string) error {
	devices := labelled(label, "*")
	// NVMe, SATA and USB disks appear some time after their driver has loaded.
	for try := 0; len(devices) == 0 && try < 300; try++ {
		time.Sleep(200 * time.Millisecond)
		if err := loadDrivers(); err != nil {
			return err
		}
		devices = labelled(label, "*")
	}
	if len(devices) != 1 {
		return fmt.Errorf("want one filesystem labelled %s, found %v", label, devices)
	}
	return syscall.Mount(devices[0], dir, "ext4", 0, "")
}

// labelled gives the ext4 partitions with a label, on the disks that match a pattern.
func labelled(label, disks string) []string {
	var devices []string
	partitions, _ := filepath.Glob("/sys/block/" + disks + "/*/partition") // The pattern is well formed.
	for _, partition := range partitions {
		device := "/dev/" + filepath.Base(filepath.Dir(partition))
		if ext4Label(device) == label {
			devices = append(devices, device)
		}
	}
	return devices
}

func ext4Label(device string) string {
	file, err := os.Open(device)
	if err != nil {
		return ""
	}
	defer file.Close()
	super := make([]byte, 1024)
	if _, err := file.ReadAt(super, 1024); err != nil || super[0x38] != 0x53 || super[0x39] != 0xef {
		return ""
	}
	return string(bytes.TrimRight(super[0x78:0x88], "\x00"))
}

// readLine gives "" for a missing file, which is then what the console shows.
func readLine(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}
