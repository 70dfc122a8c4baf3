package hall

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"time"
)

// The opcodes of RFC 1350 and RFC 2347.
const (
	opData    = 3
	opAck     = 4
	opError   = 5
	opOptions = 6

	blockSize = 1468
)

// TFTP fetches a file in lockstep, as firmware does, and gives its size.
func (m *Machine) TFTP(ctx context.Context, name string) (size int, err error) {
	conn, err := m.hall.Host.ListenUDP(netip.AddrPortFrom(m.Address, 0))
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	t := transfer{conn: conn, server: netip.AddrPortFrom(Box.Addr(), 69), in: make([]byte, 4+blockSize)}
	t.out = []byte("\x00\x01" + name + "\x00octet\x00blksize\x00" + strconv.Itoa(blockSize) + "\x00tsize\x000\x00")
	for t.block = 0; ; t.block++ {
		if err := m.hall.persist(ctx, t.next); err != nil {
			return size, fmt.Errorf("TFTP of %s, block %d: %w", name, t.block, err)
		}
		t.out = binary.BigEndian.AppendUint16(append(t.out[:0], 0, opAck), t.block)
		if size += t.length; t.block > 0 && t.length < blockSize {
			_, err := conn.WriteToUDPAddrPort(t.out, t.server)
			return size, err
		}
	}
}

type transfer struct {
	conn    *net.UDPConn
	server  netip.AddrPort
	in, out []byte
	// block is the one that is awaited, where 0 is the answer to the options.
	block  uint16
	length int
}

func (t *transfer) next(wait time.Duration) (again bool, err error) {
	_, _ = t.conn.WriteToUDPAddrPort(t.out, t.server)
	if err := t.conn.SetReadDeadline(time.Now().Add(wait)); err != nil {
		return false, err
	}
	for {
		n, from, err := t.conn.ReadFromUDPAddrPort(t.in)
		switch {
		case err != nil:
			return timedOut(err), err
		case n < 4 || t.block > 0 && from != t.server:
		case t.in[1] == opError:
			return false, fmt.Errorf("the server says %q", t.in[4:n])
		case t.in[1] == opOptions && t.block == 0:
			t.server = from
			return false, nil
		case t.in[1] == opData && binary.BigEndian.Uint16(t.in[2:]) == t.block:
			t.length = n - 4
			return false, nil
		}
	}
}
