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

	"github.com/jaypipes/ghw/pkg/cpu"
	"github.com/jaypipes/ghw/pkg/option"
	"github.com/jaypipes/ghw/pkg/product"
	"github.com/jaypipes/ghw/pkg/util"
	"golang.org/x/sync/singleflight"
	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

// Machine is the hardware that a /sys, /proc and /dev show.
type Machine struct {
	// Root is the directory that holds those three.
	Root string

	// reads keeps a hung disk to one stuck thread, however often it is asked.
	reads singleflight.Group
}

// Path gives the place of an absolute path under the machine's root.
func (m *Machine) Path(elem ...string) string {
	return filepath.Join(m.Root, filepath.Join(elem...))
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
	inv.Interfaces, err = m.Interfaces()
	note("interfaces", err)
	names, err := m.DiskNames()
	note("disks", err)
	var errs []error
	inv.Disks, errs = m.disks(ctx, names)
	for i, err := range errs {
		note("disk "+names[i], err)
	}
	return inv
}

func (m *Machine) system() (inventory.System, error) {
	if !exists(m.Path("/sys/class/dmi/id")) && !exists(m.Path("/sys/firmware/devicetree/base")) {
		return inventory.System{}, errors.New("the firmware has no SMBIOS tables")
	}
	info, err := product.New(option.WithChroot(m.Root))
	if err != nil {
		return inventory.System{}, err
	}
	known := func(s string) string {
		if s == util.UNKNOWN {
			return ""
		}
		return s
	}
	return inventory.System{Vendor: known(info.Vendor), Product: known(info.Name), Serial: known(info.SerialNumber), UUID: known(info.UUID)}, nil
}

func (m *Machine) cpu() (inventory.CPU, error) {
	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		return inventory.CPU{}, err
	}
	result := inventory.CPU{Architecture: unix.ByteSliceToString(name.Machine[:])}
	info, err := cpu.New(option.WithChroot(m.Root))
	if err != nil {
		return result, err
	}
	if len(info.Processors) == 0 {
		return result, errors.New("the kernel lists no processor")
	}
	result.Model, result.Threads = info.Processors[0].Model, int(info.TotalHardwareThreads)
	return result, nil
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

// Interfaces lists the Ethernet ports. bootd joins hosts by these addresses,
// so it leaves out those that are made up anew on each boot, and the USB link
// to a BMC, whose address is the same in every server of some makes.
func (m *Machine) Interfaces() ([]inventory.Interface, error) {
	const ethernet, random, locallyAdministered = "1", "1", 2
	interfaces := []inventory.Interface{}
	entries, err := os.ReadDir(m.Path("/sys/class/net"))
	booted, _ := m.BootMAC()
	for _, entry := range entries {
		dir := m.Path("/sys/class/net", entry.Name())
		if attr(dir, "type") != ethernet || !exists(dir+"/device") || exists(dir+"/phy80211") || exists(dir+"/device/physfn") {
			continue
		}
		address := attr(dir, "bonding_slave/perm_hwaddr")
		if address == "" {
			address = attr(dir, "address")
		}
		mac, err := boot.ParseMAC(address)
		if err != nil || !mac.IsUnicast() {
			continue
		}
		shared := mac[0]&locallyAdministered != 0 && subsystem(dir+"/device") == "usb"
		if mac == booted || !shared && attr(dir, "addr_assign_type") != random {
			interfaces = append(interfaces, inventory.Interface{Name: entry.Name(), MAC: mac.String()})
		}
	}
	return interfaces, err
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

func subsystem(dir string) string {
	target, err := os.Readlink(dir + "/subsystem")
	if err != nil {
		return ""
	}
	return filepath.Base(target)
}
