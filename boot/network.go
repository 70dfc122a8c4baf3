package boot

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Network is how a host is connected. The zero value is DHCP on the NIC that
// booted.
type Network struct {
	// Address is zero when DHCP gives it.
	Address netip.Prefix
	Gateway netip.Addr
	// DNS and NTP, unless empty, take the place of what DHCP says.
	DNS, NTP []netip.Addr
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

// DriverOptions gives the mode and then the other options, each as name=value.
func (b Bond) DriverOptions() []string {
	options := []string{"mode=" + b.Mode}
	for _, name := range slices.Sorted(maps.Keys(b.Options)) {
		options = append(options, name+"="+b.Options[name])
	}
	return options
}

func bootif(mac MAC) string { return "BOOTIF=01-" + mac.Dashes() }

// OfInstaller gives the part of the network that the installer uses, on a machine
// that boots from a VLAN. Another VLAN's address is of no use on that one.
func (n Network) OfInstaller(vlan int) Network {
	if n.VLAN == vlan || n.Bond != nil && n.Bond.Early {
		return n
	}
	return Network{VLAN: vlan}
}

// args gives the installer's network, which coreos-installer passes on to the
// first boot's initramfs.
func (n Network) args(m Machine) []string {
	n = n.OfInstaller(m.VLAN)
	if n.Bond != nil && n.Bond.Early {
		return n.bondedArgs(m.MAC)
	}
	args := []string{bootif(m.MAC)}
	switch {
	case m.VLAN != 0:
		// vlan= needs a name for the NIC. BOOTIF stays for the agent alone, as
		// NetworkManager would do untagged DHCP on that NIC.
		vlan := fmt.Sprintf("vlan%d", m.VLAN)
		args = append(args, "rd.bootif=0", "ifname=pxe0:"+m.MAC.String(), "ip=pxe0:none", "vlan="+vlan+":pxe0", n.ip(vlan))
	case n.Address.IsValid():
		// With no interface in ip=, BOOTIF picks it.
		args = append(args, n.ip(""))
	default:
		args = append(args, "ip=dhcp")
	}
	return append(args, n.nameservers()...)
}

// InitramfsArgs gives the kernel arguments that bring the whole of this network
// up in the installed system's initramfs, or none if plain DHCP does. It gives
// false for a network that the installer does not use: the first boot gets the
// installer's arguments too, and the two sets would clash.
func (n Network) InitramfsArgs(m Machine) (args []string, ok bool) {
	switch {
	case n.Bond != nil && n.Bond.Early:
	case n.Bond != nil || n.VLAN != m.VLAN:
		return nil, false
	case n.VLAN == 0 && !n.Address.IsValid():
		return nil, true
	}
	return n.args(m), true
}

// bondedArgs has no BOOTIF, which would give that NIC a profile of its own.
func (n Network) bondedArgs(booted MAC) []string {
	mtu := ""
	if n.MTU != 0 {
		mtu = strconv.Itoa(n.MTU)
	}
	args := n.Bond.args(booted)
	link := ":" + mtu + ":" + booted.String()
	if n.VLAN == 0 {
		args = append(args, n.ip("bond0")+link)
	} else {
		vlan := fmt.Sprintf("bond0.%d", n.VLAN)
		args = append(args, "ip=bond0:none"+link, "vlan="+vlan+":bond0", n.ip(vlan)+link)
	}
	return append(args, n.nameservers()...)
}

// What bond= can carry. Colons and commas separate its parts.
var (
	argName   = regexp.MustCompile(`^[\w.-]+$`)
	argOption = regexp.MustCompile(`^\w+=[\w.+-]+$`)
)

func (b Bond) args(booted MAC) []string {
	var args, names []string
	outside := true
	for i, port := range b.Members {
		// A member without a MAC may be the NIC that booted.
		outside = outside && port.MAC.IsUnicast() && port.MAC != booted
		if port.MAC.IsUnicast() {
			port.Name = fmt.Sprintf("bondport%d", i)
			args = append(args, fmt.Sprintf("ifname=%s:%s", port.Name, port.MAC))
		}
		if argName.MatchString(port.Name) {
			names = append(names, port.Name)
		}
	}
	options := slices.DeleteFunc(b.DriverOptions(), func(option string) bool { return !argOption.MatchString(option) })
	args = append(args, "bond=bond0:"+strings.Join(names, ",")+":"+strings.Join(options, ","))
	if outside {
		// The bond has taken this NIC's MAC.
		args = append(args, "ip="+booted.Dashes()+":none")
	}
	return args
}

func (n Network) ip(device string) string {
	if !n.Address.IsValid() {
		return "ip=" + device + ":dhcp"
	}
	gateway := ""
	if n.Gateway.IsValid() {
		gateway = n.Gateway.String()
	}
	mask := net.IP(net.CIDRMask(n.Address.Bits(), 32))
	return fmt.Sprintf("ip=%s::%s:%s:%s:%s:none", n.Address.Addr(), gateway, mask, n.Hostname, device)
}

func (n Network) nameservers() []string {
	var args []string
	if !n.Address.IsValid() && len(n.DNS) > 0 {
		args = append(args, "rd.peerdns=0")
	}
	for _, server := range n.DNS {
		args = append(args, "nameserver="+server.String())
	}
	return args
}

// ProbeMessage marks a DHCP request that a box of the site on an address sends to find other
// servers. The site's active box takes it for no machine's.
func ProbeMessage(site netip.Addr) string {
	return "bootd on " + site.String() + " looks for other servers"
}
