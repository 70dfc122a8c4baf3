// Package probe asks the network what else is on it: devices that use an
// address, and other DHCP servers.
package probe

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/mdlayher/packet"
	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/boot"
)

const (
	arpSize    = 28
	arpRequest = 1
	// burst packets go out at a time, so that no switch or socket drops answers.
	burst      = 64
	burstPause = 5 * time.Millisecond
)

// arpHeader says Ethernet and IPv4, with their address lengths (RFC 826).
var arpHeader = []byte{0, 1, 8, 0, 6, 4}

var broadcast = &packet.Addr{HardwareAddr: net.HardwareAddr{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}}

// Sighting is a device that uses an address.
type Sighting struct {
	Address netip.Addr
	// MAC is zero for a device behind a router.
	MAC boot.MAC
}

// Addresses finds out which addresses are in use: by ARP on its own link,
// which no firewall hides from, and by ping behind routers.
type Addresses struct {
	own  netip.Prefix
	mac  net.HardwareAddr
	arp  *packet.Conn
	ping *icmp.PacketConn
}

// Listen opens the raw sockets on an Ethernet interface. own is its address,
// with the length of its network.
func Listen(iface *net.Interface, own netip.Prefix) (*Addresses, error) {
	arp, err := packet.Listen(iface, packet.Datagram, unix.ETH_P_ARP, nil)
	if err != nil {
		return nil, err
	}
	ping, err := icmp.ListenPacket("ip4:icmp", own.Addr().String())
	if err != nil {
		return nil, errors.Join(err, arp.Close())
	}
	return &Addresses{own: own, mac: iface.HardwareAddr, arp: arp, ping: ping}, nil
}

// Close ends Watch.
func (a *Addresses) Close() error { return errors.Join(a.arp.Close(), a.ping.Close()) }

// Ask sends one probe to each address, and does not wait for answers.
func (a *Addresses) Ask(ctx context.Context, addresses []netip.Addr) (err error) {
	for some := range slices.Chunk(addresses, burst) {
		for _, address := range some {
			if failed := a.ask(address); failed != nil {
				err = fmt.Errorf("probe %s: %w", address, failed)
			}
		}
		select {
		case <-time.After(burstPause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

func (a *Addresses) ask(address netip.Addr) error {
	if a.own.Contains(address) {
		request := slices.Concat(arpHeader, []byte{0, arpRequest}, a.mac, a.own.Addr().AsSlice(), make([]byte, len(a.mac)), address.AsSlice())
		_, err := a.arp.WriteTo(request, broadcast)
		return err
	}
	echo, err := (&icmp.Message{Type: ipv4.ICMPTypeEcho, Body: &icmp.Echo{ID: os.Getpid()}}).Marshal(nil)
	if err == nil {
		_, err = a.ping.WriteTo(echo, &net.IPAddr{IP: address.AsSlice()})
	}
	return err
}

// Watch tells of every device that answers a probe or sends ARP of its own,
// until ctx ends. Then it closes the sockets.
func (a *Addresses) Watch(ctx context.Context, seen func(Sighting)) error {
	defer context.AfterFunc(ctx, func() { _ = a.Close() })()
	var g errgroup.Group
	g.Go(func() error { read(ctx, a.arp, parseARP, seen); return nil })
	g.Go(func() error { read(ctx, a.ping, parseEchoReply, seen); return nil })
	return g.Wait()
}

func read(ctx context.Context, conn net.PacketConn, parse func([]byte, net.Addr) (Sighting, bool), seen func(Sighting)) {
	buffer := make([]byte, 128)
	for ctx.Err() == nil {
		n, from, err := conn.ReadFrom(buffer)
		if err != nil {
			time.Sleep(burstPause) // a link that goes down comes up again
		} else if sighting, ok := parse(buffer[:n], from); ok {
			seen(sighting)
		}
	}
}

func parseARP(data []byte, _ net.Addr) (Sighting, bool) {
	if len(data) < arpSize || !slices.Equal(data[:len(arpHeader)], arpHeader) {
		return Sighting{}, false
	}
	sender := data[len(arpHeader)+2:]
	s := Sighting{MAC: boot.MAC(sender), Address: netip.AddrFrom4([4]byte(sender[len(boot.MAC{}):]))}
	return s, s.MAC.IsUnicast() && !s.Address.IsUnspecified()
}

func parseEchoReply(data []byte, from net.Addr) (Sighting, bool) {
	source, _ := from.(*net.IPAddr)
	if len(data) < 8 || source == nil || data[0] != byte(ipv4.ICMPTypeEchoReply) || binary.BigEndian.Uint16(data[4:]) != uint16(os.Getpid()) {
		return Sighting{}, false
	}
	address, ok := netip.AddrFromSlice(source.IP.To4())
	return Sighting{Address: address}, ok
}
