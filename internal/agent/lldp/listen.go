package lldp

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/mdlayher/socket"
	"golang.org/x/sys/unix"
)

// nearestBridge is the group that no switch forwards, so what arrives on it is
// from the other end of the cable.
var nearestBridge = [8]byte{0x01, 0x80, 0xc2, 0x00, 0x00, 0x0e}

// Listen fills the table until ctx ends. Every second it asks nics which NICs
// there are, and whether each has a link. [Table.Err] tells of its faults.
func (t *Table) Listen(ctx context.Context, nics func() map[string]bool) {
	// The protocol is in network byte order. A socket that is bound to no NIC hears them all.
	protocol := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_LLDP))
	conn, err := socket.Socket(unix.AF_PACKET, unix.SOCK_DGRAM, int(protocol), "lldp", nil)
	if err != nil {
		t.setErr(fmt.Errorf("cannot listen: %w", err))
		return
	}
	defer conn.Close()
	var before map[string]bool
	for ctx.Err() == nil {
		linked := nics()
		for nic, hadLink := range before {
			// The cable may come back in another port.
			if hadLink && !linked[nic] {
				t.forget(nic)
			}
		}
		before = linked
		names, err := join(conn, slices.Sorted(maps.Keys(linked)))
		t.setErr(err)
		t.readForASecond(ctx, conn, names)
	}
}

// join opens each NIC's filter, which drops the groups that nobody asked for.
// Joining again does no harm. It gives the NICs' names by index, and the first fault.
func join(conn *socket.Conn, nics []string) (names map[int]string, failure error) {
	names = map[int]string{}
	for _, nic := range nics {
		link, err := net.InterfaceByName(nic)
		if err == nil {
			names[link.Index] = nic
			group := unix.PacketMreq{Ifindex: int32(link.Index), Type: unix.PACKET_MR_MULTICAST, Alen: 6, Address: nearestBridge}
			err = conn.SetsockoptPacketMreq(unix.SOL_PACKET, unix.PACKET_ADD_MEMBERSHIP, &group)
		}
		if err != nil {
			failure = cmp.Or(failure, fmt.Errorf("cannot listen on %s: %w", nic, err))
		}
	}
	return names, failure
}

// readForASecond takes in the announcements that arrive on the named NICs.
func (t *Table) readForASecond(ctx context.Context, conn *socket.Conn, names map[int]string) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	payload := make([]byte, 16<<10)
	for ctx.Err() == nil {
		// A read that fails, as at the deadline, has no sender.
		n, from, _ := conn.Recvfrom(ctx, payload, 0)
		link, ok := from.(*unix.SockaddrLinklayer)
		if ok && names[link.Ifindex] != "" {
			t.hear(names[link.Ifindex], payload[:n], time.Now())
		}
	}
}
