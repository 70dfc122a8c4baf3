// Package hardware takes a machine's inventory. It asks only the kernel, so a
// machine reads the same in every image, with udev or without.
package hardware

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

// Machine is the hardware that a /sys, /proc and /dev show.
type Machine struct {
	// Root is the directory that holds those three.
	Root string

	// reads keeps a hung device to one stuck thread, however often it is asked.
	reads singleflight.Group
	bmc   bmcCache
	// tpmKey is used only inside a call of reads.
	tpmKey []byte
}

// Path gives the place of an absolute path under the machine's root.
func (m *Machine) Path(elem ...string) string {
	return filepath.Join(m.Root, filepath.Join(elem...))
}

// glob gives the places of the absolute paths that match a pattern.
func (m *Machine) glob(pattern string) []string {
	matches, _ := filepath.Glob(m.Path(pattern))
	return matches
}

// BootID names this boot. It is empty if the kernel does not say.
func (m *Machine) BootID() string { return attr(m.Path("/proc/sys/kernel/random"), "boot_id") }

// KernelArg gives the last value of a kernel argument, or "".
func (m *Machine) KernelArg(name string) string {
	for _, arg := range slices.Backward(strings.Fields(attr(m.Path("/proc"), "cmdline"))) {
		if value, ok := strings.CutPrefix(arg, name+"="); ok {
			return value
		}
	}
	return ""
}

// BootMAC gives the address of the NIC that the machine booted from.
func (m *Machine) BootMAC() (boot.MAC, error) {
	value := m.KernelArg("BOOTIF")
	// The hardware type comes first, but a MAC alone may start with 01 too.
	if len(value) > len(boot.MAC{}.Dashes()) {
		value = strings.TrimPrefix(value, "01-")
	}
	mac, err := boot.ParseMAC(value)
	if err != nil {
		return mac, errors.New("the kernel argument BOOTIF names no MAC address: boot this machine with bootd's script")
	}
	return mac, nil
}

// devicePatience is how long the firmware, a NIC or the BMC may take to answer.
const devicePatience = 6 * time.Second

// Inventory reads the machine afresh. A disk that has not answered when ctx
// ends counts as unknown.
func (m *Machine) Inventory(ctx context.Context) inventory.Inventory {
	inv := inventory.Inventory{SchemaVersion: inventory.SchemaVersion, BootID: m.BootID()}
	note := func(part string, err error) {
		if err != nil {
			inv.Errors = append(inv.Errors, part+": "+err.Error())
		}
	}
	if inv.BootID == "" {
		note("boot_id", errors.New("the kernel gives none"))
	}
	var err error
	inv.System, err = m.system()
	note("system", err)
	inv.CPU, err = m.cpu()
	note("cpu", err)
	inv.MemoryBytes, err = m.memory()
	note("memory", err)
	inv.Board = m.board()
	inv.GPUs, err = m.gpus()
	note("gpus", err)
	inv.TPM, err = m.tpmVersion()
	note("tpm", err)
	inv.Interfaces, err = m.Interfaces()
	note("interfaces", err)
	names, err := m.DiskNames()
	note("disks", err)

	// The rest asks devices, of which any may hang.
	brief, cancel := context.WithTimeout(ctx, devicePatience)
	defer cancel()
	var readers sync.WaitGroup
	var firmwareErr, bmcErr, tpmErr error
	inv.Disks = make([]inventory.Disk, len(names))
	diskErrs := make([]error, len(names))
	nicErrs := make([]error, len(inv.Interfaces))
	readers.Go(func() { inv.Firmware, firmwareErr = m.firmware(brief) })
	readers.Go(func() { inv.BMCAddress, bmcErr = await(brief, &m.reads, "bmc", m.bmcAddress) })
	readers.Go(func() { inv.TPMKey, tpmErr = m.TPMKey(brief) })
	for i, name := range names {
		readers.Go(func() { inv.Disks[i], diskErrs[i] = m.Disk(ctx, name) })
	}
	for i := range inv.Interfaces {
		readers.Go(func() { nicErrs[i] = m.readLink(brief, &inv.Interfaces[i]) })
	}
	readers.Wait()
	note("secure_boot", firmwareErr)
	note("bmc", bmcErr)
	if tpmErr != nil {
		inv.TPMError = tpmErr.Error()
	}
	for i, err := range nicErrs {
		note("interface "+inv.Interfaces[i].Name, err)
	}
	for i, err := range diskErrs {
		note("disk "+names[i], err)
	}
	return inv
}

func (m *Machine) memory() (uint64, error) {
	for line := range strings.Lines(attr(m.Path("/proc"), "meminfo")) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[0] == "MemTotal:" {
			kib, err := strconv.ParseUint(fields[1], 10, 54)
			if err != nil {
				return 0, fmt.Errorf("MemTotal: %w", err)
			}
			return kib << 10, nil
		}
	}
	return 0, errors.New("/proc/meminfo has no MemTotal")
}

// await stops waiting for read when ctx ends. Nothing can stop the read itself.
func await[T any](ctx context.Context, reads *singleflight.Group, key string, read func() (T, error)) (T, error) {
	select {
	case result := <-reads.DoChan(key, func() (any, error) { return read() }):
		return result.Val.(T), result.Err
	case <-ctx.Done():
		var none T
		return none, errors.New("it does not answer")
	}
}

// attr reads a text attribute. One that a device lacks is "".
func attr(dir, name string) string { return trim(raw(dir, name)) }

func raw(dir, name string) []byte {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return data
}

// trim takes off the padding of a device's text, and makes it survive JSON.
func trim(text []byte) string {
	return strings.ToValidUTF8(strings.Trim(string(text), " \t\r\n\x00"), "?")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func subsystem(dir string) string { return linkName(dir + "/subsystem") }

// linkName gives the last element of a symlink's target, or "".
func linkName(path string) string {
	target, err := os.Readlink(path)
	if err != nil {
		return ""
	}
	return filepath.Base(target)
}
