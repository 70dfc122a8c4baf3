package main

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
)

// startNetwork follows the ip=, BOOTIF= and nameserver= arguments, and gives
// the address. It refuses the forms that it does not know.
func startNetwork(args kargs) (string, error) {
	for _, name := range []string{"bond", "vlan", "bridge", "team", "ifname"} {
		if args.has(name) {
			return "", fmt.Errorf("the stand-in does not know %s=", name)
		}
	}
	if len(args.all("ip")) > 1 {
		return "", fmt.Errorf("more than one ip= in %q", args)
	}
	nic, err := bootNIC(args.get("BOOTIF"))
	if err != nil {
		return "", err
	}
	resolvers := ""
	for _, server := range args.all("nameserver") {
		if _, err := netip.ParseAddr(server); err != nil {
			return "", fmt.Errorf("nameserver=: %w", err)
		}
		resolvers += "nameserver " + server + "\n"
	}
	if err := os.WriteFile("/etc/resolv.conf", []byte(resolvers), 0o644); err != nil {
		return "", err
	}
	if err := shell(`ip link set lo up; ip link set "$1" up`, nic.Name); err != nil {
		return "", err
	}
	if ip := args.get("ip"); ip == "" || ip == "dhcp" {
		err = run(busybox, "udhcpc", "-i", nic.Name, "-s", "/etc/udhcpc.script", "-f", "-q", "-n", "-t", "90", "-T", "1")
	} else {
		err = setStatic(nic.Name, ip)
	}
	if err != nil {
		return "", err
	}
	addresses, err := nic.Addrs()
	if err != nil {
		return "", err
	}
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().Is4() {
			return prefix.String(), nil
		}
	}
	return "", fmt.Errorf("%s got no address", nic.Name)
}

func bootNIC(bootif string) (net.Interface, error) {
	nics, err := net.Interfaces()
	if err != nil {
		return net.Interface{}, err
	}
	for _, nic := range nics {
		if strings.EqualFold(bootif, "01-"+strings.ReplaceAll(nic.HardwareAddr.String(), ":", "-")) {
			return nic, nil
		}
	}
	return net.Interface{}, fmt.Errorf("BOOTIF=%s names no NIC", bootif)
}

func setStatic(nic, ip string) error {
	fields := strings.Split(ip, ":")
	if len(fields) != 7 || fields[1] != "" || fields[5] != "" || fields[6] != "none" {
		return fmt.Errorf("ip=%s is not ADDRESS::GATEWAY:MASK:HOSTNAME::none", ip)
	}
	return shell(`ip address add "$2/$4" dev "$1"; [ -z "$3" ] || ip route add default via "$3"`,
		nic, fields[0], fields[2], fields[3])
}
