package boot

import (
	"slices"
	"strconv"
)

// InstallDevice is the disk that coreos-installer is told to write. It is a
// symlink that only the guard creates, so without a guard there is no write.
const InstallDevice = "/dev/bootd-install-target"

// ServerArg is the kernel argument that gives the agent bootd's base URL.
const ServerArg = "bootd.url"

// EraseArg is the kernel argument that makes a discovery image erase first. It gives
// the signed URL at which the agent asks for leave.
const EraseArg = "bootd.erase"

// VLANArg is the kernel argument that gives the built-in image the VLAN to tag.
const VLANArg = "bootd.vlan"

// rebootOnFailure makes a dracut initramfs that fails, as when a download is cut
// off, restart the machine for another try. It would otherwise wait at a prompt
// for ever, and with rd.shell=0 alone it would power off. A later rd.shell=1
// brings the prompt back.
var rebootOnFailure = []string{"rd.shell=0", "rd.emergency=reboot"}

// blacklistArg names modules that the kernel refuses to load, whoever asks.
const blacklistArg = "module_blacklist"

// noStorageStacks keeps Anaconda's system from starting what it finds on the
// disks, since an array resyncs, and a thin pool or a cache writes its metadata.
// The rd. arguments hold only in the initramfs. The udev rules of the system
// that follows know no such switch, so there the drivers are withheld.
var noStorageStacks = []string{
	"rd.lvm=0", "rd.md=0", "rd.dm=0", "rd.luks=0",
	blacklistArg + "=raid0,raid1,raid10,raid456,linear,dm_raid,dm_mirror,dm_thin_pool,dm_cache,dm_writecache,dm_integrity,dm_vdo,kvdo,bcache",
}

// Linux is a kernel to start. Its paths are on bootd's boot port.
type Linux struct {
	Kernel string
	Initrd string
	Args   []string
}

// Machine is the asking machine, and where it reaches bootd.
type Machine struct {
	MAC  MAC
	Arch Arch
	// Server is bootd's base URL, such as http://198.18.0.1:8080.
	Server string
	// VLAN is the tag of the network that it boots from, or 0 for an untagged port.
	VLAN int
}

// BuiltinDiscovery starts the image that has the agent as init.
func BuiltinDiscovery(m Machine, kernel, initrd string) Linux {
	args := append(m.args(), bootif(m.MAC), ServerArg+"="+m.Server, "quiet")
	if m.VLAN != 0 {
		args = append(args, VLANArg+"="+strconv.Itoa(m.VLAN))
	}
	return Linux{Kernel: kernel, Initrd: initrd, Args: args}
}

// KickstartDiscovery starts Anaconda from a CentOS Stream tree, with the
// Kickstart that runs the agent and never returns. With ssh it runs sshd too.
func KickstartDiscovery(m Machine, tree string, ssh bool) Linux {
	args := slices.Concat(m.args(), rebootOnFailure, noStorageStacks, Network{VLAN: m.VLAN}.args(m))
	args = append(args, ServerArg+"="+m.Server,
		"inst.stage2="+m.Server+tree, "inst.ks="+m.Server+"/discovery.ks", "inst.text")
	if ssh {
		args = append(args, "inst.sshd")
	}
	return Linux{Kernel: tree + "/images/pxeboot/vmlinuz", Initrd: tree + "/images/pxeboot/initrd.img", Args: args}
}

// LiveImage is the paths of one SCOS build's three files.
type LiveImage struct {
	Kernel, Initramfs, Rootfs string
}

// Installer starts SCOS live. installURL is the install's signed URL.
func Installer(m Machine, image LiveImage, installURL string, network Network) Linux {
	return InstallerWithConfig(m, image, installURL, installURL+"/config.ign", network)
}

// InstallerWithConfig is Installer for a host whose disk gets its config from another URL.
func InstallerWithConfig(m Machine, image LiveImage, installURL, configURL string, network Network) Linux {
	args := slices.Concat(m.args(), rebootOnFailure, network.args(m))
	args = append(args,
		"coreos.live.rootfs_url="+m.Server+image.Rootfs,
		"coreos.inst.install_dev="+InstallDevice,
		"coreos.inst.ignition_url="+configURL,
		"ignition.firstboot", "ignition.platform.id=metal",
		"ignition.config.url="+installURL+"/live.ign")
	return Linux{Kernel: image.Kernel, Initrd: image.Initramfs, Args: args}
}

func (m Machine) args() []string {
	// The kernel writes to every console, but programs only to the last. An x86
	// server nearly always has a screen, and an arm one a serial port.
	args := []string{"console=ttyS0,115200n8", "console=tty0"}
	if m.Arch == ARM64 {
		args = []string{"console=tty0", "console=ttyAMA0,115200n8"}
	}
	// A port without portfast forwards only after 30 to 50 seconds.
	return append(args, "rd.net.timeout.carrier=60")
}
