package lab

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// everyProtocol is ETH_P_ALL in the network's byte order.
var everyProtocol = binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))

// A Capture has every frame that crosses a switch, once for each port.
type Capture struct{ socket *os.File }

// Capture starts to listen on the switch. The caller closes it.
func (n *Network) Capture() (capture Capture, err error) {
	err = n.ns.do(func() error {
		fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, int(everyProtocol))
		capture.socket = os.NewFile(uintptr(fd), "capture")
		return err
	})
	return capture, err
}

// Await reads up to the next frame that matches, and gives the time at which it was read.
func (c Capture) Await(ctx context.Context, matches func(frame []byte) bool) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { c.socket.Close() })()
	frame := make([]byte, 2048)
	for {
		size, err := c.socket.Read(frame)
		if err != nil {
			return time.Time{}, fmt.Errorf("wait for a frame: %w", err)
		}
		if matches(frame[:size]) {
			return time.Now(), nil
		}
	}
}

// Close ends the capture.
func (c Capture) Close() error { return c.socket.Close() }
