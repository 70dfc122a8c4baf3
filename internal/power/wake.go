package power

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"

	"github.com/bootd/bootd/boot"
)

// WakePort is where Wake-on-LAN packets go by convention. A NIC takes them on any port.
const WakePort = 9

// Wake broadcasts a Wake-on-LAN packet for each MAC. Nothing answers one, so nil
// does not mean that a machine has woken. Linux sends a broadcast to 255.255.255.255
// only on the interface that has the address from, and no router passes it on.
func Wake(from netip.Addr, port uint16, macs []boot.MAC) error {
	conn, err := net.DialUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(from, 0)), &net.UDPAddr{IP: net.IPv4bcast, Port: int(port)})
	if err != nil {
		return fmt.Errorf("cannot send Wake-on-LAN: %w", err)
	}
	defer conn.Close()
	for _, mac := range macs {
		packet := append(bytes.Repeat([]byte{0xff}, 6), bytes.Repeat(mac[:], 16)...)
		if _, err := conn.Write(packet); err != nil {
			return fmt.Errorf("cannot send Wake-on-LAN: %w", err)
		}
	}
	return nil
}
