package hall

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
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

// TFTP fetches a file as EDK II does, and gives its size. It asks for the size and
// aborts, and then asks for the file.
func (m *Machine) TFTP(ctx context.Context, name string) (size int, err error) {
	options := fmt.Sprintf("blksize\x00%d\x00", blockSize)
	if m.hall.Window > 1 {
		options += fmt.Sprintf("windowsize\x00%d\x00", m.hall.Window)
	}
	probe, err := m.startTransfer(ctx, name, "tsize\x000\x00"+options)
	if err != nil {
		return 0, err
	}
	probe.send([]byte("\x00\x05\x00\x08User aborted the transfer\x00"))
	probe.conn.Close()

	t, err := m.startTransfer(ctx, name, options)
	if err != nil {
		return 0, err
	}
	defer t.conn.Close()
	for !t.complete {
		if err := m.hall.persist(ctx, t.readWindow); err != nil {
			return t.size, fmt.Errorf("TFTP of %s, after block %d: %w", name, t.block, err)
		}
	}
	t.acknowledge()
	return t.size, nil
}

type transfer struct {
	conn   *net.UDPConn
	server netip.AddrPort
	// window is the number of blocks for each acknowledgement that the server has granted.
	window  int
	in, out []byte
	// block is the last that has come in order, and size counts the bytes so far.
	block    uint16
	size     int
	complete bool
}

// startTransfer returns when the server has answered the options.
func (m *Machine) startTransfer(ctx context.Context, name, options string) (*transfer, error) {
	conn, err := m.hall.Host.ListenUDP(netip.AddrPortFrom(m.Address, 0))
	if err != nil {
		return nil, err
	}
	t := &transfer{conn: conn, server: netip.AddrPortFrom(Box.Addr(), 69), window: 1, in: make([]byte, 4+blockSize)}
	err = m.hall.persist(ctx, func(wait time.Duration) (bool, error) {
		t.send([]byte("\x00\x01" + name + "\x00octet\x00" + options))
		return t.readOptions(wait)
	})
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("TFTP of %s: %w", name, err)
	}
	return t, nil
}

func (t *transfer) readOptions(wait time.Duration) (again bool, err error) {
	if err := t.conn.SetReadDeadline(time.Now().Add(wait)); err != nil {
		return false, err
	}
	packet, from, err := t.read(opOptions)
	if err != nil {
		return timedOut(err), err
	}
	t.server = from
	if _, rest, granted := strings.Cut(string(packet), "windowsize\x00"); granted {
		value, _, _ := strings.Cut(rest, "\x00")
		t.window, err = strconv.Atoi(value)
	}
	return false, err
}

// readWindow acknowledges the blocks so far, and reads the next window, or as much of
// it as comes in time. Only a wait without any new block uses up the machine's patience.
func (t *transfer) readWindow(wait time.Duration) (again bool, err error) {
	t.acknowledge()
	before := t.block
	if err := t.conn.SetReadDeadline(time.Now().Add(wait)); err != nil {
		return false, err
	}
	for missing := t.window; missing > 0 && !t.complete; {
		packet, from, err := t.read(opData)
		switch {
		case timedOut(err) && t.block != before:
			return false, nil
		case err != nil:
			return timedOut(err), err
		case from != t.server:
		case binary.BigEndian.Uint16(packet[2:]) != t.block+1:
			// EDK II answers each block that is out of order, and counts the window from there.
			t.acknowledge()
			missing = t.window
		default:
			t.block++
			t.size += len(packet) - 4
			t.complete = len(packet) < len(t.in)
			missing--
		}
	}
	return false, nil
}

// read gives the next packet with an opcode, which is good until the next call.
func (t *transfer) read(opcode byte) (packet []byte, from netip.AddrPort, err error) {
	for {
		n, from, err := t.conn.ReadFromUDPAddrPort(t.in)
		switch {
		case err != nil:
			return nil, from, err
		case n < 4:
		case t.in[1] == opError:
			return nil, from, fmt.Errorf("the server says %q", t.in[4:n])
		case t.in[1] == opcode:
			return t.in[:n], from, nil
		}
	}
}

func (t *transfer) acknowledge() {
	t.out = binary.BigEndian.AppendUint16(append(t.out[:0], 0, opAck), t.block)
	t.send(t.out)
}

// send ignores errors: a link that is down loses the packet, as any network may.
func (t *transfer) send(packet []byte) { _, _ = t.conn.WriteToUDPAddrPort(packet, t.server) }
