package lldp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/mdlayher/packet"
	"golang.org/x/sys/unix"
)

// nearestBridge is the group that no switch forwards, so what arrives on it is
// from the other end of the cable.
var nearestBridge = [8]byte{0x01, 0x80, 0xc2, 0x00, 0x00, 0x0e}

// Listen fills the table until ctx ends. Every second it asks nics which NICs
// there are, and whether each has a link.
func (t *Table) Listen(ctx context.Context, nics func() map[string]bool) {
	ports := map[string]*port{}
	defer func() {
		for _, p := range ports {
			p.close()
		}
	}()
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for linked := map[string]bool{}; ; {
		before := linked
		linked = nics()
		for nic, p := range ports {
			if _, present := linked[nic]; !present || p.ended() {
				p.close()
				delete(ports, nic)
			}
			// The cable may come back in another port.
			if before[nic] && !linked[nic] {
				t.forget(nic)
			}
		}
		var failure error
		for _, nic := range slices.Sorted(maps.Keys(linked)) {
			if ports[nic] != nil {
				continue
			}
			if p, err := t.open(nic); err != nil {
				failure = cmp.Or(failure, fmt.Errorf("cannot listen on %s: %w", nic, err))
			} else {
				ports[nic] = p
			}
		}
		t.setErr(failure)
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// port is the socket on one NIC, and its reader.
type port struct {
	conn *packet.Conn
	done chan struct{}
}

func (t *Table) open(nic string) (*port, error) {
	link, err := net.InterfaceByName(nic)
	if err != nil {
		return nil, err
	}
	conn, err := packet.Listen(link, packet.Datagram, unix.ETH_P_LLDP, nil)
	if err != nil {
		return nil, err
	}
	if err := join(conn, link); err != nil {
		conn.Close()
		return nil, err
	}
	p := &port{conn, make(chan struct{})}
	go func() {
		defer close(p.done)
		payload := make([]byte, 16<<10)
		for {
			n, _, err := conn.ReadFrom(payload)
			switch {
			case err == nil:
				t.hear(nic, payload[:n], time.Now())
			// The socket says once that its NIC is down, and works when it is up.
			case !errors.Is(err, unix.ENETDOWN):
				return
			}
		}
	}()
	return p, nil
}

// join opens the NIC's filter, which drops the groups that nobody asked for.
func join(conn *packet.Conn, link *net.Interface) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	request := unix.PacketMreq{Ifindex: int32(link.Index), Type: unix.PACKET_MR_MULTICAST, Alen: 6, Address: nearestBridge}
	control := raw.Control(func(fd uintptr) {
		err = unix.SetsockoptPacketMreq(int(fd), unix.SOL_PACKET, unix.PACKET_ADD_MEMBERSHIP, &request)
	})
	return cmp.Or(control, err)
}

func (p *port) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *port) close() {
	p.conn.Close()
	<-p.done
}
