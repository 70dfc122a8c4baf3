package boot

import (
	"fmt"
	"net"
	"net/netip"
)

// InstallDevice is the disk that coreos-installer is told to write. It is a
// symlink that only the guard creates, so without a guard there is no write.
const InstallDevice = "/dev/bootd-install-target"

// ServerArg is the kernel argument that gives the agent bootd's base URL.
const ServerArg = "bootd.url"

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
	// Server is bootd's base URL, such as http://192.0.2.1:8080.
	Server string
}

// Network is how a host is connected. The zero value is DHCP on the NIC that
// booted.
type Network struct {
	// Address is zero when DHCP gives it.
	Address  netip.Prefix
	Gateway  netip.Addr
	DNS      []netip.Addr
	Hostname string
	// VLAN is 0 for an untagged port, and MTU for the default.
	VLAN, MTU int
	// Bond is nil without one.
	Bond *Bond
}

// Bond joins several NICs into one link, which keeps the MAC that booted.
type Bond struct {
	// Members starts with the NIC that booted, if that is one of them.
	Members []Port
	Mode    string
	Options map[string]string
	// Early bonds the installer too.
	Early bool
}

// Port is a NIC. Its MAC is zero when only its name is known yet.
type Port struct {
	Name string
	MAC  MAC
}

// BuiltinDiscovery starts the image that has the agent as init.
func BuiltinDiscovery(m Machine, kernel, initrd string) Linux {
	return Linux{Kernel: kernel, Initrd: initrd, Args: append(m.args(), ServerArg+"="+m.Server, "quiet")}
}

// KickstartDiscovery starts Anaconda from a CentOS Stream tree, with the
// Kickstart that runs the agent and never returns. With ssh it runs sshd too.
func KickstartDiscovery(m Machine, tree string, ssh bool) Linux {
	args := append(m.args(), ServerArg+"="+m.Server, "ip=dhcp",
		"inst.stage2="+m.Server+tree, "inst.ks="+m.Server+"/discovery.ks", "inst.text",
		// Assembling an array or a volume group can write to its disks.
		"rd.lvm=0", "rd.md=0", "rd.dm=0", "rd.luks=0")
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
	args := append(m.args(), network.args()...)
	args = append(args,
		"coreos.live.rootfs_url="+m.Server+image.Rootfs,
		"coreos.inst.install_dev="+InstallDevice,
		"coreos.inst.ignition_url="+installURL+"/config.ign",
		"ignition.firstboot", "ignition.platform.id=metal",
		"ignition.config.url="+installURL+"/live.ign")
	return Linux{Kernel: image.Kernel, Initrd: image.Initramfs, Args: args}
}

func (m Machine) args() []string {
	serial := "ttyS0"
	if m.Arch == ARM64 {
		serial = "ttyAMA0"
	}
	return []string{
		"console=tty0", "console=" + serial + ",115200n8",
		"BOOTIF=01-" + m.MAC.Dashes(),
		// A port without portfast forwards only after 30 to 50 seconds.
		"rd.net.timeout.carrier=60",
	}
}

// args leaves the interface out of ip=, so that BOOTIF picks it.
func (n Network) args() []string {
	if !n.Address.IsValid() {
		return []string{"ip=dhcp"}
	}
	gateway := ""
	if n.Gateway.IsValid() {
		gateway = n.Gateway.String()
	}
	mask := net.IP(net.CIDRMask(n.Address.Bits(), 32))
	args := []string{fmt.Sprintf("ip=%s::%s:%s:%s::none", n.Address.Addr(), gateway, mask, n.Hostname)}
	for _, server := range n.DNS {
		args = append(args, "nameserver="+server.String())
	}
	return args
}
