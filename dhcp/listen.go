package dhcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
)

// socketBuffer holds the packets of a few racks that power on together.
const socketBuffer = 4 << 20

// Listen opens a UDP port on one interface. It binds the wildcard address,
// since no other gets broadcasts, and shares the port with nobody: the error
// for a port in use wraps syscall.EADDRINUSE.
func Listen(iface string, port int) (*net.UDPConn, error) {
	if iface == "" {
		// The kernel would take that to mean every interface.
		return nil, fmt.Errorf("listen on UDP port %d: no interface was named", port)
	}
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		var err error
		controlErr := raw.Control(func(fd uintptr) {
			err = syscall.BindToDevice(int(fd), iface)
			// The last two go past the system's limit, and fail without CAP_NET_ADMIN.
			for _, option := range []int{syscall.SO_RCVBUF, syscall.SO_SNDBUF, syscall.SO_RCVBUFFORCE, syscall.SO_SNDBUFFORCE} {
				_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, option, socketBuffer)
			}
		})
		return errors.Join(controlErr, err)
	}}
	conn, err := config.ListenPacket(context.Background(), "udp4", ":"+strconv.Itoa(port))
	if err != nil {
		return nil, fmt.Errorf("interface %s: %w", iface, err)
	}
	return conn.(*net.UDPConn), nil
}
