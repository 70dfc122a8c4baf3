package lab

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// taggedPort carries a switch's tap as one VLAN, with no help from the kernel's
// 8021q. It gives the machine's end of the cable, a socket with a frame in each
// datagram.
func (l *Lab) taggedPort(tap *os.File, vlan uint16) (*os.File, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	port, cable := os.NewFile(uintptr(ends[0]), "port"), os.NewFile(uintptr(ends[1]), "cable")
	// The tag follows the two addresses (IEEE 802.1Q, clause 9).
	const at, end, priority = 12, 16, 0xf0
	tag := binary.BigEndian.AppendUint16([]byte{0x81, 0}, vlan)
	var forwarding sync.WaitGroup
	forwarding.Go(func() {
		forward(port, tap, func(frame []byte) []byte { return slices.Concat(frame[:at], tag, frame[at:]) })
	})
	forwarding.Go(func() {
		forward(tap, port, func(frame []byte) []byte {
			if len(frame) < end || !bytes.Equal(tag, []byte{frame[at], frame[at+1], frame[at+2] &^ priority, frame[at+3]}) {
				return nil
			}
			return slices.Delete(frame, at, end)
		})
	})
	l.cleanups = append(l.cleanups, func() {
		tap.Close()
		port.Close()
		cable.Close()
		forwarding.Wait()
	})
	return cable, nil
}

// forward copies frames until from is closed, and drops those that edit makes nil.
func forward(to io.Writer, from io.Reader, edit func(frame []byte) []byte) {
	buffer := make([]byte, 1<<16)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if frame := edit(buffer[:n]); frame != nil {
			// A switch may lose a frame.
			_, _ = to.Write(frame)
		}
	}
}
