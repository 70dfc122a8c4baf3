package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// report is all that the installed system does. It ends the first boot as
// CoreOS does, and on every boot says who it is and shows /etc/motd.d.
func report() error {
	if err := mountBoot("*"); err != nil {
		return err
	}
	write := readLine("/boot/write-id")
	err := errors.Join(os.RemoveAll("/boot/ignition"), os.RemoveAll("/boot/ignition.firstboot"), syscall.Unmount("/boot", 0))
	if err != nil {
		return err
	}
	if err := reportVar(write); err != nil {
		return err
	}
	notes, err := filepath.Glob("/etc/motd.d/*")
	if err != nil {
		return err
	}
	for i, note := range notes {
		notes[i] = readLine(note)
	}
	// The lab may cut the power as soon as it has seen the line.
	syscall.Sync()
	say("booted from disk: hostname=%s write=%s motd=%q", readLine("/etc/hostname"), write, strings.Join(notes, "; "))
	return nil
}

// reportVar leaves the write's ID in /var, as a node leaves its data there. It
// says which device holds /var, and the IDs of all the installs that have used it.
func reportVar(write string) error {
	const path = "/var/lib/lab-writes"
	writes := strings.Fields(readLine(path))
	if !slices.Contains(writes, write) {
		writes = append(writes, write)
	}
	if err := os.WriteFile(path, []byte(strings.Join(writes, " ")), 0o644); err != nil {
		return err
	}
	device := "the root filesystem"
	for mount := range strings.Lines(readLine("/proc/mounts")) {
		if fields := strings.Fields(mount); fields[1] == "/var" {
			device = fields[0]
		}
	}
	say("/var is on %s and has the data of %s", device, strings.Join(writes, " and "))
	return nil
}

// readLine gives "" for a missing file, which is then what the console shows.
func readLine(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}
