package rootfs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
)

const bondName = "bond0"

// connection is a NetworkManager profile. Each list holds a section's lines.
type connection struct {
	id, kind string
	general  []string
	ethernet []string
	// own is the section that is named after the kind, for a bond or a VLAN.
	own        []string
	ipv4, ipv6 []string
	// host makes the UUID differ between hosts.
	host boot.MAC
}

// connections gives a host's profiles from the NICs up; the last has the
// address. NICs are bound by MAC, since their names vary by kernel.
func connections(booted boot.MAC, network boot.Network) ([]connection, error) {
	if network.Bond == nil && network.VLAN == 0 && network.MTU == 0 && !network.Address.IsValid() && len(network.DNS) == 0 {
		return nil, nil
	}
	list := []connection{nic("bootd", booted)}
	if network.Bond != nil {
		var err error
		if list, err = bonded(booted, *network.Bond); err != nil {
			return nil, err
		}
	}
	if network.VLAN != 0 {
		list = append(list, tagged(list[len(list)-1], network.VLAN))
	}
	// No link can have a larger MTU than the one under it.
	for i := range list {
		if network.MTU != 0 {
			list[i].ethernet = append(list[i].ethernet, fmt.Sprintf("mtu=%d", network.MTU))
		}
	}
	list[len(list)-1].address(network)
	if network.Bond != nil && !slices.ContainsFunc(network.Bond.Members, func(p boot.Port) bool { return p.MAC == booted }) {
		// Left alone, this NIC would ask DHCP with the MAC that the bond has taken.
		list = slices.Insert(list, 0, nic("bootd-pxe", booted))
	}
	return list, nil
}

var noAddress = []string{"method=disabled"}

func nic(id string, mac boot.MAC) connection {
	return connection{
		id: id, kind: "ethernet", host: mac,
		ethernet: []string{"mac-address=" + mac.String()}, ipv4: noAddress, ipv6: noAddress,
	}
}

// bonded gives the members and then the bond. NetworkManager makes no automatic
// DHCP profile for a NIC that has one, and OKD's configure-ovs finds members by
// the bond's name in master.
func bonded(booted boot.MAC, bond boot.Bond) ([]connection, error) {
	if len(bond.Members) == 0 {
		return nil, errors.New("the bond has no members: name them in the host's profile")
	}
	var list []connection
	for i, port := range bond.Members {
		if !port.MAC.IsUnicast() {
			return nil, fmt.Errorf("the bond's member %q has no known MAC: name it by its MAC", port.Name)
		}
		member := nic(fmt.Sprintf("bootd-port%d", i), port.MAC)
		member.general = []string{"master=" + bondName, "slave-type=bond"}
		member.ipv4, member.ipv6 = nil, nil
		list = append(list, member)
	}
	if err := checkOptions(bond); err != nil {
		return nil, err
	}
	return append(list, connection{
		id: "bootd-bond", kind: "bond", host: booted,
		general: []string{"interface-name=" + bondName, "autoconnect-slaves=1"},
		// Otherwise the bond takes the MAC of whichever member comes up first.
		ethernet: []string{"cloned-mac-address=" + booted.String()},
		own:      bond.DriverOptions(), ipv4: noAddress, ipv6: noAddress,
	}), nil
}

// tagged always names a parent, since configure-ovs fails on a VLAN that finds
// its parent by MAC. It does resolve a profile's UUID.
func tagged(parent connection, id int) connection {
	name, parentName := fmt.Sprintf("vlan%d", id), parent.uuid()
	if parent.kind == "bond" {
		name, parentName = fmt.Sprintf("%s.%d", bondName, id), bondName
	}
	return connection{
		id: "bootd-vlan", kind: "vlan", host: parent.host,
		general: []string{"interface-name=" + name},
		own:     []string{fmt.Sprintf("id=%d", id), "parent=" + parentName},
	}
}

func (c *connection) address(network boot.Network) {
	if !network.Address.IsValid() {
		// This is the client ID of CoreOS's initramfs, so the lease is the same.
		c.ipv4, c.ipv6 = []string{"method=auto", "may-fail=false", "dhcp-client-id=mac"}, []string{"method=auto"}
		if len(network.DNS) > 0 {
			c.ipv4 = append(c.ipv4, "ignore-auto-dns=true")
		}
	} else {
		address := "address1=" + network.Address.String()
		if network.Gateway.IsValid() {
			address += "," + network.Gateway.String()
		}
		c.ipv4, c.ipv6 = []string{"method=manual", "may-fail=false", address}, noAddress
	}
	if len(network.DNS) > 0 {
		dns := "dns="
		for _, server := range network.DNS {
			dns += server.String() + ";"
		}
		c.ipv4 = append(c.ipv4, dns)
	}
}

// uuid is of version 8 (RFC 9562), and the same each time.
func (c connection) uuid() string {
	sum := sha256.Sum256([]byte(c.host.String() + c.id))
	sum[6], sum[8] = sum[6]&0x0f|0x80, sum[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

func (c connection) path() string {
	return "/etc/NetworkManager/system-connections/" + c.id + ".nmconnection"
}

func (c connection) keyfile() string {
	var sections []string
	add := func(name string, lines []string) {
		if len(lines) > 0 {
			sections = append(sections, "["+name+"]\n"+strings.Join(lines, "\n")+"\n")
		}
	}
	add("connection", append([]string{"id=" + c.id, "uuid=" + c.uuid(), "type=" + c.kind}, c.general...))
	add("ethernet", c.ethernet)
	add(c.kind, c.own)
	add("ipv4", c.ipv4)
	add("ipv6", c.ipv6)
	return strings.Join(sections, "\n")
}
