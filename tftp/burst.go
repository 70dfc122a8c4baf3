package tftp

import (
	"errors"
	"net"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

// A burst writes packets of one size to a client. Where it can, it hands the kernel
// all of them at once (UDP_SEGMENT), which costs little more than one.
type burst struct {
	socket     *net.UDPConn
	client     netip.AddrPort
	packetSize int
	// atOnce is true while the kernel cuts a write into packets.
	atOnce bool
}

func newBurst(socket *net.UDPConn, client netip.AddrPort, packetSize int) burst {
	atOnce := setSegmentSize(socket, packetSize) == nil
	return burst{socket: socket, client: client, packetSize: packetSize, atOnce: atOnce}
}

// write sends packets that lie end to end. Only the last may be short.
func (b *burst) write(packets []byte) error {
	if b.atOnce && len(packets) > 0 {
		if _, err := b.socket.WriteToUDPAddrPort(packets, b.client); err == nil {
			return nil
		}
		// The kernel refuses if a packet would need fragments, and on some devices.
		b.atOnce = false
		if err := setSegmentSize(b.socket, 0); err != nil {
			return err
		}
	}
	for packet := range slices.Chunk(packets, b.packetSize) {
		if _, err := b.socket.WriteToUDPAddrPort(packet, b.client); err != nil {
			return err
		}
	}
	return nil
}

func setSegmentSize(socket *net.UDPConn, size int) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	controlErr := raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.IPPROTO_UDP, unix.UDP_SEGMENT, size) })
	return errors.Join(controlErr, err)
}
