package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/internal/account"
	"github.com/bootd/bootd/internal/site/config"
)

const dashboard = "dashboard"

// ports leaves out the spare ones, as serve does without them.
func (e *exam) ports() (ports []config.Port) {
	for _, p := range e.cfg.Ports() {
		if p.Spare {
			continue
		}
		ports = append(ports, p)
		if p.Service == "DNS" {
			p.Protocol = "tcp"
			ports = append(ports, p)
		}
	}
	if e.cfg.Admin.Port() != 0 {
		ports = append(ports, config.Port{Service: dashboard, Protocol: "tcp", Address: e.cfg.Admin, Otherwise: "change `admin.listen`"})
	}
	return ports
}

func (e *exam) checkPorts(_ context.Context, c *Check) {
	sockets, err := listeners()
	if err != nil {
		c.add(Warning, "the kernel does not list its sockets: "+err.Error(), "load the modules udp_diag and tcp_diag, or look with `ss -tulpn`")
		return
	}
	owners := socketOwners()
	taken := map[string][]config.Port{}
	var names []string
	var closed []config.Port
	for _, p := range e.ports() {
		names = append(names, fmt.Sprintf("%d/%s", p.Address.Port(), p.Protocol))
		candidates := slices.DeleteFunc(slices.Clone(sockets[p.Protocol]), func(s *netlink.Socket) bool { return !e.overlaps(s, p) })
		switch {
		case slices.ContainsFunc(candidates, func(s *netlink.Socket) bool { return e.owns(s, owners[s.INode]) }):
		case len(candidates) > 0 && !e.opens(p):
			holder := describeHolder(candidates[0], owners[candidates[0].INode])
			taken[holder] = append(taken[holder], p)
			e.dhcpPortTaken = e.dhcpPortTaken || p.Address.Port() == config.DHCPPort
		case e.report.Running:
			closed = append(closed, p)
		}
	}
	for _, holder := range slices.Sorted(maps.Keys(taken)) {
		cure := "stop it"
		if otherwise := taken[holder][0].Otherwise; otherwise != "" && !slices.ContainsFunc(taken[holder], func(p config.Port) bool { return p.Otherwise != otherwise }) {
			cure += ", or " + otherwise
		}
		c.add(Failed, fmt.Sprintf("%s has %s", holder, all(taken[holder])), cure)
	}
	if closed != nil {
		c.add(Warning, "bootd runs, and does not listen on "+all(closed), "restart it if that is due, or see the problems that `bootd hosts` lists")
	}
	switch {
	case c.State != Passed:
	case e.report.Running:
		c.describe("bootd listens on %s", strings.Join(names, " "))
	default:
		c.describe("free: %s", strings.Join(names, " "))
	}
}

// listeners gives the sockets that hold a port, by protocol.
func listeners() (map[string][]*netlink.Socket, error) {
	sockets := map[string][]*netlink.Socket{}
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		udp, errUDP := netlink.SocketDiagUDP(family)
		tcp, errTCP := netlink.SocketDiagTCP(family)
		// A box may have no IPv6.
		if err := errors.Join(errUDP, errTCP); err != nil && family == unix.AF_INET {
			return nil, err
		}
		sockets["udp"] = append(sockets["udp"], udp...)
		sockets["tcp"] = append(sockets["tcp"], slices.DeleteFunc(tcp, func(s *netlink.Socket) bool { return s.State != netlink.TCP_LISTEN })...)
	}
	return sockets, nil
}

func (e *exam) overlaps(s *netlink.Socket, p config.Port) bool {
	address, _ := netip.AddrFromSlice(s.ID.Source)
	address = address.Unmap()
	// libvirt's dnsmasq has port 67 on its own bridge, which does not conflict.
	elsewhere := p.Service != dashboard && p.Address.Addr().IsUnspecified() && s.ID.Interface != 0 && int(s.ID.Interface) != e.link.Index
	return s.ID.SourcePort == p.Address.Port() && !elsewhere &&
		(address.IsUnspecified() || p.Address.Addr().IsUnspecified() || address == p.Address.Addr())
}

// owns goes by the user when the process is hidden, as another user's is.
func (e *exam) owns(s *netlink.Socket, pid int) bool {
	if pid != 0 && e.pid != 0 {
		return pid == e.pid
	}
	return e.report.Running && (e.pid == 0 || int(s.UID) == e.server.UID)
}

// opens lets the kernel decide, as a socket of IPv6 may or may not take IPv4 too.
func (e *exam) opens(p config.Port) bool {
	var socket io.Closer
	var err error
	switch {
	case p.Protocol == "tcp":
		socket, err = net.ListenTCP(map[bool]string{true: "tcp4", false: "tcp"}[p.Address.Addr().Is4()], net.TCPAddrFromAddrPort(p.Address))
	case p.Address.Addr().IsUnspecified():
		socket, err = dhcp.Listen(e.link.Name, int(p.Address.Port()))
	default:
		socket, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(p.Address))
	}
	return err == nil && socket.Close() == nil
}

// socketOwners gives the pid behind each socket's inode, as far as this user may see.
func socketOwners() map[uint32]int {
	owners := map[uint32]int{}
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*") // the pattern is valid
	for _, path := range descriptors {
		var inode uint32
		target, _ := os.Readlink(path)
		if _, err := fmt.Sscanf(target, "socket:[%d]", &inode); err != nil {
			continue
		}
		// systemd holds the sockets of the services that it activates too.
		if owners[inode] <= 1 {
			owners[inode] = numbers(strings.Split(path, "/"))[2]
		}
	}
	return owners
}

func describeHolder(s *netlink.Socket, pid int) string {
	name, err := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	if err != nil {
		return fmt.Sprintf("a process of user %s (only root on the host sees which)", account.Name(int(s.UID)))
	}
	return fmt.Sprintf("%s (pid %d)", strings.TrimSpace(string(name)), pid)
}
