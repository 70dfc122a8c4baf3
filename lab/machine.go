package lab

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"syscall"

	"github.com/vishvananda/netlink"

	"github.com/bootd/bootd/lab/child"
	"github.com/bootd/bootd/lab/swtpm"
)

// Firmware is what a machine starts with.
type Firmware string

// The firmwares.
const (
	BIOS Firmware = "bios" // SeaBIOS, with QEMU's iPXE in the NIC's ROM
	UEFI Firmware = "uefi" // OVMF, with its own PXE stack
	// SecureBoot is OVMF that starts only what Microsoft's keys vouch for.
	SecureBoot Firmware = "secure-boot"
	ARM64      Firmware = "arm64" // AAVMF
)

// A platform is what QEMU needs to run a firmware.
type platform struct {
	qemu, machine, cpu string
	// code and vars are the two halves of a UEFI firmware, under /usr/share.
	code, vars string
}

// CPU is x86-64-v2, the least that SCOS runs on. For an AMD, Linux leaves out its
// defence against Meltdown, which is slow to emulate.
const CPU = "Nehalem,vendor=AuthenticAMD"

// FastKernel is a line for bootd.yaml. It turns off the kernel's defences and
// self-tests, which are slow to emulate.
const FastKernel = "kernel_args: [mitigations=off, init_on_alloc=0, cryptomgr.notests]\n"

var platforms = map[Firmware]platform{
	BIOS:       {"qemu-system-x86_64", "q35,sata=off", CPU, "", ""},
	UEFI:       {"qemu-system-x86_64", "q35,sata=off", CPU, "OVMF/OVMF_CODE_4M.fd", "OVMF/OVMF_VARS_4M.fd"},
	SecureBoot: {"qemu-system-x86_64", "q35,sata=off,smm=on", CPU, "OVMF/OVMF_CODE_4M.ms.fd", "OVMF/OVMF_VARS_4M.ms.fd"},
	// AAVMF's plain variables are not formatted, so these stand in, without their keys.
	ARM64: {"qemu-system-aarch64", "virt", "cortex-a57", "AAVMF/AAVMF_CODE.fd", "AAVMF/AAVMF_VARS.ms.fd"},
}

// What every machine says of itself in SMBIOS.
const (
	Vendor  = "bootd lab"
	Product = "QEMU machine"
)

// firstNICSlot is the PCI slot of a machine's first NIC; the others follow it.
const firstNICSlot = 16

// Hardware describes a machine. Its NICs come first in its boot order, unless a disk says otherwise.
type Hardware struct {
	Firmware  Firmware
	Serial    string
	CPUs      int
	MemoryMiB int
	NICs      []NIC
	Disks     []Disk
	// HTTPBoot makes a UEFI machine boot by HTTP instead of PXE.
	HTTPBoot bool
	// TPM gives it a TPM 2.0 with a key of its own.
	TPM bool
}

// A NIC is a network card and the switch that it is plugged into.
type NIC struct {
	MAC     string
	Network *Network
	// NoBoot leaves the NIC out of the boot order.
	NoBoot bool
	// VLAN, unless 0, is the only tag that the port carries. UEFI firmware is set to boot on it.
	VLAN uint16
}

// A Machine is a QEMU virtual machine. Its disks, TPM and firmware variables outlast
// a power cut.
type Machine struct {
	// Console is the first serial port.
	Console *Log

	lab      *Lab
	hardware Hardware
	dir      string
	cables   []*os.File
	ns       *namespace
	qemu     *child.Process
	tpm      *child.Process
	// bmc is the simulator behind the KCS interface, if the machine has one.
	bmc netip.AddrPort
	// networkFirst is a BMC's override of the boot order.
	networkFirst bool
}

// Machine adds a machine, with its power off.
func (l *Lab) Machine(hardware Hardware) (*Machine, error) {
	m := &Machine{Console: l.newLog("console of " + hardware.Serial), lab: l, hardware: hardware}
	var err error
	if m.dir, err = os.MkdirTemp(l.dir, "machine-"); err != nil {
		return nil, err
	}
	// QEMU gets its cables as open files, and needs no network of its own.
	if m.ns, err = l.newNamespace(); err != nil {
		return nil, err
	}
	for _, nic := range hardware.NICs {
		cable, err := l.cable(nic)
		if err != nil {
			return nil, err
		}
		m.cables = append(m.cables, cable)
	}
	for _, disk := range hardware.Disks {
		if err := disk.create(m.diskPath(disk.Serial)); err != nil {
			return nil, err
		}
	}
	if hardware.Firmware != BIOS {
		return m, writeNVRAM(m.varsPath(), hardware)
	}
	return m, nil
}

// cable plugs a NIC into its switch, and gives QEMU's end.
func (l *Lab) cable(nic NIC) (*os.File, error) {
	tap := &netlink.Tuntap{
		LinkAttrs: netlink.NewLinkAttrs(), Mode: netlink.TUNTAP_MODE_TAP,
		Flags: netlink.TUNTAP_NO_PI, Queues: 1, NonPersist: true,
	}
	if nic.VLAN == 0 {
		tap.Flags |= netlink.TUNTAP_VNET_HDR
	}
	if err := nic.Network.plug(tap); err != nil {
		return nil, fmt.Errorf("%w (this user must be able to open /dev/net/tun)", err)
	}
	l.cleanups = append(l.cleanups, func() { tap.Fds[0].Close() })
	if nic.VLAN != 0 {
		return l.taggedPort(tap.Fds[0], nic.VLAN)
	}
	return tap.Fds[0], nil
}

func (m *Machine) varsPath() string { return filepath.Join(m.dir, "vars.fd") }

func (m *Machine) tpmSocket() string { return filepath.Join(m.dir, "tpm.sock") }

// PowerOn starts the machine, and first cuts its power if it is running.
func (m *Machine) PowerOn() (err error) {
	m.PowerOff()
	if m.hardware.TPM {
		m.tpm, err = swtpm.ForQEMU(m.dir, m.tpmSocket())
		if err != nil {
			return err
		}
		m.lab.cleanups = append(m.lab.cleanups, m.tpm.Kill)
	}
	cmd := exec.Command(platforms[m.hardware.Firmware].qemu, m.arguments()...)
	cmd.ExtraFiles = m.cables
	m.qemu, err = m.lab.start(m.ns, m.Console, cmd)
	return err
}

// PowerOff cuts the power, with no warning to the guest.
func (m *Machine) PowerOff() {
	m.qemu.Kill()
	m.tpm.Kill()
}

// Freeze holds a running machine still while f runs.
func (m *Machine) Freeze(f func()) error {
	if err := m.qemu.Cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	f()
	return m.qemu.Cmd.Process.Signal(syscall.SIGCONT)
}

func (m *Machine) arguments() []string {
	h, p := m.hardware, platforms[m.hardware.Firmware]
	args := []string{
		"-nodefaults", "-no-user-config", "-display", "none", "-serial", "stdio",
		"-machine", p.machine + ",graphics=off", "-cpu", p.cpu, "-m", strconv.Itoa(h.MemoryMiB), "-smp", strconv.Itoa(h.CPUs),
		"-smbios", fmt.Sprintf("type=1,manufacturer=%s,product=%s,serial=%s", Vendor, Product, h.Serial),
		// OVMF's network stack does not start without a source of randomness.
		"-device", "virtio-rng-pci",
	}
	if hasKVM() && h.Firmware != ARM64 {
		// QEMU takes the next accelerator when this one does not start.
		args = append(args, "-accel", "kvm")
	}
	args = append(args, "-accel", "tcg")
	if h.Firmware != BIOS {
		args = append(args,
			"-drive", "if=pflash,format=raw,readonly=on,file=/usr/share/"+p.code,
			"-drive", "if=pflash,format=raw,file="+m.varsPath())
	}
	if h.Firmware == SecureBoot {
		args = append(args, "-global", "driver=cfi.pflash01,property=secure,value=on")
	}
	if h.TPM {
		device := "tpm-tis"
		if h.Firmware == ARM64 {
			device = "tpm-tis-device"
		}
		args = append(args, "-chardev", "socket,id=swtpm,path="+m.tpmSocket(), "-tpmdev", "emulator,id=tpm,chardev=swtpm", "-device", device+",tpmdev=tpm")
	}
	if m.bmc.IsValid() {
		args = append(args,
			"-chardev", fmt.Sprintf("socket,id=ipmi,host=%s,port=%d,reconnect=1", m.bmc.Addr(), m.bmc.Port()),
			"-device", "ipmi-bmc-extern,id=bmc,chardev=ipmi", "-device", "isa-ipmi-kcs,bmc=bmc")
	}
	for i, nic := range h.NICs {
		device := fmt.Sprintf("virtio-net-pci,netdev=nic%d,mac=%s,addr=%x", i, nic.MAC, firstNICSlot+i)
		if h.Firmware == BIOS && !nic.NoBoot {
			device += fmt.Sprintf(",bootindex=%d", 1+i)
		} else {
			device += ",romfile="
		}
		backend := "tap"
		if nic.VLAN != 0 {
			backend = "socket"
		}
		args = append(args, "-netdev", fmt.Sprintf("%s,id=nic%d,fd=%d", backend, i, 3+i), "-device", device)
	}
	return append(args, m.diskArguments()...)
}

// hasKVM asks the processor too, since some sandboxes have a /dev/kvm that hangs guests.
var hasKVM = sync.OnceValue(func() bool {
	cpuinfo, err := os.ReadFile("/proc/cpuinfo")
	const readWrite = 6
	return err == nil && regexp.MustCompile(`\b(vmx|svm)\b`).Match(cpuinfo) && syscall.Access("/dev/kvm", readWrite) == nil
})
