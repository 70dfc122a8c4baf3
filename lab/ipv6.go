package lab

import (
	"fmt"
	"net"

	"golang.org/x/net/ipv6"
)

// noIPv6 is a router advertisement with no prefix, flags or lifetime (RFC 4861, 4.2).
var noIPv6 = []byte{byte(ipv6.ICMPTypeRouterAdvertisement), 15: 0}

// denyIPv6 tells each machine that asks that the network has no IPv6. Without
// an answer, iPXE waits 13 seconds on every boot. It runs in the switch's
// namespace, and gives the function that stops it.
func (n *Network) denyIPv6() (func(), error) {
	socket, err := net.ListenPacket("ip6:ipv6-icmp", "::")
	if err != nil {
		return nil, fmt.Errorf("the lab needs a kernel with IPv6: %w", err)
	}
	conn, bridge := ipv6.NewPacketConn(socket), n.bridge.Index
	if err := conn.JoinGroup(&net.Interface{Index: bridge}, &net.IPAddr{IP: net.IPv6linklocalallrouters}); err != nil {
		socket.Close()
		return nil, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		packet := make([]byte, 1500)
		for {
			if _, _, err := socket.ReadFrom(packet); err != nil {
				return
			}
			if ipv6.ICMPType(packet[0]) == ipv6.ICMPTypeRouterSolicitation && !n.MuteIPv6.Load() {
				// A machine that misses this asks again.
				_, _ = conn.WriteTo(noIPv6, &ipv6.ControlMessage{HopLimit: 255, IfIndex: bridge},
					&net.IPAddr{IP: net.IPv6linklocalallnodes})
			}
		}
	}()
	return func() { socket.Close(); <-done }, nil
}
