package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// kargs is a kernel command line.
type kargs []string

func readKargs() (kargs, error) {
	line, err := os.ReadFile("/proc/cmdline")
	return strings.Fields(string(line)), err
}

func (k kargs) all(name string) []string {
	var values []string
	for _, arg := range k {
		if key, value, _ := strings.Cut(arg, "="); key == name {
			values = append(values, value)
		}
	}
	return values
}

func (k kargs) has(name string) bool { return len(k.all(name)) > 0 }

// get gives the last value, which is the one that counts.
func (k kargs) get(name string) string {
	values := k.all(name)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// startInit mounts the kernel's filesystems and loads the drivers.
func startInit(filesystems ...string) (kargs, error) {
	if err := os.Setenv("PATH", "/usr/sbin:/usr/bin"); err != nil {
		return nil, err
	}
	for dir, kind := range map[string]string{"/dev": "devtmpfs", "/proc": "proc", "/sys": "sysfs"} {
		if err := syscall.Mount(kind, dir, kind, 0, ""); err != nil {
			return nil, fmt.Errorf("mount %s: %w", dir, err)
		}
	}
	// The lab reads the serial port, whichever console the kernel was given last.
	serial, err := os.OpenFile("/dev/ttyS0", os.O_WRONLY|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	os.Stdout = serial
	// The kernel's chatter is slow to emulate, and would break into the lines that tests read.
	if err := os.WriteFile("/proc/sys/kernel/printk", []byte("4"), 0); err != nil {
		return nil, err
	}
	if err := run(busybox, append([]string{"modprobe", "-a"}, filesystems...)...); err != nil {
		return nil, err
	}
	if err := loadDrivers(); err != nil {
		return nil, err
	}
	return readKargs()
}

// loadDrivers goes round until no device is new, since a driver can reveal a bus.
func loadDrivers() error {
	var seen []string
	for {
		files, err := filepath.Glob("/sys/bus/*/devices/*/modalias")
		if err != nil {
			return err
		}
		before := len(seen)
		for _, file := range files {
			data, _ := os.ReadFile(file) // A device may have no alias to give.
			alias := strings.TrimSpace(string(data))
			bus, _, _ := strings.Cut(alias, ":")
			if slices.Contains([]string{"pci", "virtio", "usb", "scsi"}, bus) && !slices.Contains(seen, alias) {
				seen = append(seen, alias)
			}
		}
		if len(seen) == before {
			return nil
		}
		// This fails for the devices that need no driver, such as bridges.
		_ = run(busybox, append([]string{"modprobe", "-a", "-q"}, seen[before:]...)...)
	}
}

// startSystemd hands the machine over to the system at /sysroot.
func startSystemd() error {
	return syscall.Exec(busybox, []string{"switch_root", "/sysroot", "/usr/lib/systemd/systemd"}, []string{"TERM=dumb"})
}
