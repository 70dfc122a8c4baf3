package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// mountBoot mounts the one filesystem labelled boot on the disks that match a pattern.
func mountBoot(disks string) error {
	devices := labelled("boot", disks)
	if len(devices) != 1 {
		return fmt.Errorf("want one filesystem labelled boot, found %v", devices)
	}
	if err := syscall.Mount(devices[0], "/boot", "ext4", 0, ""); err != nil {
		return fmt.Errorf("mount %s: %w", devices[0], err)
	}
	return nil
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
