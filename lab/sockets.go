package lab

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"
)

// Dial connects from the host to a literal address.
func (h *Host) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	dialer := net.Dialer{Timeout: 30 * time.Second}
	err = h.ns.do(func() error {
		conn, err = dialer.DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// DialFrom starts a TCP connection from one of the host's addresses. It waits
// for nothing, so that thousands can dial at once: the first read or write has
// any error.
func (h *Host) DialFrom(source netip.Addr, to netip.AddrPort) (net.Conn, error) {
	var fd int
	err := h.ns.do(func() (err error) {
		fd, err = syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return nil, err
	}
	socket := os.NewFile(uintptr(fd), "socket")
	defer socket.Close()
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: source.As4()}); err != nil {
		return nil, err
	}
	err = syscall.Connect(fd, &syscall.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())})
	if err != nil && !errors.Is(err, syscall.EINPROGRESS) {
		return nil, err
	}
	return net.FileConn(socket)
}

// ListenTCP opens a port on the address of the host's eth0.
func (h *Host) ListenTCP(port uint16) (net.Listener, error) {
	return h.ListenAt(netip.AddrPortFrom(h.address, port))
}

// ListenAt opens a TCP port on any of the host's addresses.
func (h *Host) ListenAt(address netip.AddrPort) (listener net.Listener, err error) {
	err = h.ns.do(func() error {
		listener, err = net.Listen("tcp", address.String())
		return err
	})
	return listener, err
}

// ListenUDP opens a UDP port on any of the host's addresses.
func (h *Host) ListenUDP(address netip.AddrPort) (conn *net.UDPConn, err error) {
	err = h.ns.do(func() error {
		conn, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(address))
		return err
	})
	return conn, err
}
