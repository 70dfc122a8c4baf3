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
			growBuffer(int(fd), syscall.SO_RCVBUFFORCE, syscall.SO_RCVBUF)
			growBuffer(int(fd), syscall.SO_SNDBUFFORCE, syscall.SO_SNDBUF)
		})
		return errors.Join(controlErr, err)
	}}
	conn, err := config.ListenPacket(context.Background(), "udp4", ":"+strconv.Itoa(port))
	if err != nil {
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			err = errno
		}
		return nil, fmt.Errorf("listen on UDP port %d of %s: %w", port, iface, err)
	}
	return conn.(*net.UDPConn), nil
}

// growBuffer settles for the system's limit when it lacks CAP_NET_ADMIN.
func growBuffer(fd, forced, limited int) {
	if syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, forced, socketBuffer) != nil {
		_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, limited, socketBuffer)
	}
}
