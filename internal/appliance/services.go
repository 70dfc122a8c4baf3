package appliance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/http"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/answer"
	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/internal/services/dns"
	"github.com/bootd/bootd/internal/services/sntp"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/tftp"
)

const (
	dhcpPort = 67
	tftpPort = 69
	ntpPort  = 123
	pxePort  = 4011

	capabilities = "run bootd as root, or give it the capabilities with `setcap cap_net_bind_service,cap_net_raw+ep` on its binary"
)

// machineServices gives what machines use. bootd does not start without them.
func (s *server) machineServices(now state) (all []service) {
	cfg := now.cfg
	if cfg.DHCP.Mode != config.ModeOff {
		all = append(all, s.dhcp(now, "DHCP", dhcpPort, (*dhcp.Server).Serve), s.dhcp(now, "PXE", pxePort, (*dhcp.Server).ServePXE))
	}
	if now.probes() {
		all = append(all, s.prober(now))
	}
	all = append(all, s.tftp(cfg, now.link.MTU), s.http(cfg))
	if cfg.Cluster == nil {
		return all
	}
	all = append(all, s.dns(cfg), s.ntp(cfg))
	for _, front := range cfg.Cluster.Fronts() {
		if front.Own {
			all = append(all, s.balancer(cfg, front))
		}
	}
	return all
}

// ownServices gives the rest. A cluster needs bootd to start on a full disk too,
// and when another program has the dashboard's port.
func (s *server) ownServices(now state) []service {
	cfg := now.cfg
	all := []service{{"the admin socket", "", listener(func() (net.Listener, error) { return admin.Listen(s.Dir) }, s.api.ServeSocket)}}
	if cfg.Admin.IsValid() {
		// bootd's own address is in the dashboard's URL or certificate only in these cases.
		var address netip.Addr
		if cfg.Admin.Addr().IsUnspecified() || cfg.AdminTLS.SelfSigned {
			address = cfg.Address
		}
		all = append(all,
			service{"the admin token", "", func() (*instance, error) { return loop(idle), s.access.SaveToken() }},
			service{"the admin address", key(address), listener(func() (net.Listener, error) { return s.api.ListenTCP(*s.access) }, s.api.ServeTCP)})
	}
	if d := cfg.Discovery; d.Image != config.ImageKickstart {
		build := func(ctx context.Context) { s.answers.Builtin.Run(ctx, d) }
		all = append(all, service{"the built-in image", key(d.Kernel, d.Modules), func() (*instance, error) { return loop(build), nil }})
	}
	return all
}

func (s *server) dhcp(now state, name string, port uint16, serve func(*dhcp.Server, context.Context, dhcp.Conn) error) service {
	const cure = "stop the DHCP server on this box, or set `dhcp.mode: off` and let it point machines at bootd"
	cfg := now.cfg
	open := func() (*net.UDPConn, error) {
		conn, err := dhcp.Listen(cfg.Interface, int(s.Port(port)))
		return conn, explain(err, name, port, cure)
	}
	return service{name, key(cfg.Address, now.generation), listener(open, func(ctx context.Context, conn *net.UDPConn) error {
		handler := answer.DHCP{Answers: s.answers}
		server := &dhcp.Server{Address: cfg.Address, Booter: handler, Log: s.Log}
		if cfg.DHCP.Mode == config.ModeServer {
			server.Leases = handler
		}
		if now.probes() {
			<-s.probed.Done()
		}
		return serve(server, ctx, conn)
	})}
}

// probes reports whether bootd hands out addresses on an Ethernet.
func (s state) probes() bool { return s.cfg.DHCP.Mode == config.ModeServer && s.link.Broadcasts() }

func (s *server) prober(now state) service {
	iface, own := &now.link.Interface, netip.PrefixFrom(now.cfg.Address, now.cfg.Network.CIDR.Bits())
	open := func() (*probe.Addresses, error) {
		sockets, err := probe.Listen(iface, own)
		if err != nil {
			return nil, fmt.Errorf("cannot probe addresses on %s (%w): %s", iface.Name, err, capabilities)
		}
		return sockets, nil
	}
	return service{"the prober", key(own, now.generation, iface.HardwareAddr), listener(open, func(ctx context.Context, sockets *probe.Addresses) error {
		return s.answers.IPAM.Probe(ctx, sockets, iface, s.markProbed)
	})}
}

func (s *server) tftp(cfg *config.Config, mtu int) service {
	open := func() (*net.UDPConn, error) {
		conn, err := tftp.Listen(netip.AddrPortFrom(cfg.Address, s.Port(tftpPort)))
		return conn, explain(err, "TFTP", tftpPort, "stop the other TFTP server (`ss -ulpn` names it)")
	}
	return service{"TFTP", key(cfg.Address, mtu, cfg.TFTPBlockSize), listener(open, func(ctx context.Context, conn *net.UDPConn) error {
		server := &tftp.Server{Files: answer.TFTP{Answers: s.answers}, MTU: mtu, MaxBlockSize: cfg.TFTPBlockSize, Log: s.Log}
		return server.Serve(ctx, conn)
	})}
}

func (s *server) http(cfg *config.Config) service {
	open := func() (net.Listener, error) {
		l, err := listenTCP(cfg.Address, cfg.HTTPPort)
		return l, explain(err, "HTTP", cfg.HTTPPort, "stop the program that has it (`ss -tlpn` names it), or set `http.port` in bootd.yaml")
	}
	return service{"HTTP", key(cfg.Address), listener(open, func(ctx context.Context, l net.Listener) error {
		server := &http.Server{Backend: answer.HTTP{Answers: s.answers}, URL: s.answers.URL(), Log: s.Log}
		return server.Serve(ctx, l)
	})}
}

func (s *server) dns(cfg *config.Config) service {
	const cure = "stop the other DNS server (`ss -ulpn` names it), or name the site's own in `network.dns`"
	open := func() (*instance, error) {
		udp, err := listenUDP(cfg.Address, s.Port(dns.Port))
		if err != nil {
			return nil, explain(err, "DNS", dns.Port, cure)
		}
		tcp, err := listenTCP(cfg.Address, s.Port(dns.Port))
		if err != nil {
			_ = udp.Close()
			return nil, explain(err, "DNS", dns.Port, cure)
		}
		return &instance{sockets: []io.Closer{udp, tcp}, serve: func(ctx context.Context) error {
			server := &dns.Server{
				Records: answer.Names{Answers: s.answers}, Zone: cfg.Cluster.Domain(), Upstreams: upstreams(cfg),
				Allowed: append(cfg.Networks(), netip.MustParsePrefix("127.0.0.0/8")), Log: s.Log,
			}
			return server.Serve(ctx, udp, tcp)
		}}, nil
	}
	svc := service{"DNS", key(cfg.Address, cfg.Cluster.Domain(), cfg.Network.Forwarders, cfg.Networks()), open}
	return svc.spareUnless(slices.Contains(cfg.Network.DNS, cfg.Address))
}

func upstreams(cfg *config.Config) (servers []netip.AddrPort) {
	if len(cfg.Network.Forwarders) == 0 {
		return dns.SystemUpstreams("/etc/resolv.conf", cfg.Address)
	}
	for _, address := range cfg.Network.Forwarders {
		servers = append(servers, netip.AddrPortFrom(address, dns.Port))
	}
	return servers
}

func (s *server) ntp(cfg *config.Config) service {
	open := func() (*net.UDPConn, error) {
		conn, err := listenUDP(cfg.Address, s.Port(ntpPort))
		return conn, explain(err, "NTP", ntpPort, "stop the other time server, or name it by another address in `network.ntp`")
	}
	svc := service{"NTP", key(cfg.Address), listener(open, func(ctx context.Context, conn *net.UDPConn) error { return sntp.Serve(ctx, conn, s.Now) })}
	return svc.spareUnless(slices.Contains(cfg.Network.NTP, cfg.Address))
}

// spareUnless is for a server that nodes may not be told of. If its port is then
// taken, that is no problem and it is not tried again, or bootd would take the
// port while the site's own server restarts.
func (svc service) spareUnless(used bool) service {
	if used {
		return svc
	}
	return service{svc.name, key(svc.key, "spare"), func() (*instance, error) {
		if in, err := svc.open(); err == nil {
			return in, nil
		}
		return loop(idle), nil
	}}
}

func (s *server) balancer(cfg *config.Config, front config.Front) service {
	address, port := front.Address.Addr(), front.Address.Port()
	open := func() (net.Listener, error) {
		l, err := listenTCP(address, s.Port(port))
		return l, explain(err, "load balancer", port, "stop the program that has it (`ss -tlpn` names it), or set `"+front.Setting+"` to another address")
	}
	var allowed []netip.Prefix
	if port == config.MachineConfigPort {
		allowed = cfg.Networks()
	}
	return service{fmt.Sprint("the balancer on port ", port), key(address, allowed), listener(open, func(ctx context.Context, l net.Listener) error {
		pool := s.answers.Pool(port, func() bool { yes, _ := s.api.Cluster.MastersSchedulable(); return yes })
		pool.Source = address
		return pool.Serve(ctx, l)
	})}
}

func listenUDP(address netip.Addr, port uint16) (*net.UDPConn, error) {
	return net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(address, port)))
}

func listenTCP(address netip.Addr, port uint16) (net.Listener, error) {
	return net.Listen("tcp4", netip.AddrPortFrom(address, port).String())
}

// explain adds the cure to the error of opening a port, which may be nil.
func explain(err error, service string, port uint16, ifBusy string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%s port %d is in use: %s", service, port, ifBusy)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("no permission to open %s port %d: %s", service, port, capabilities)
	}
	return fmt.Errorf("cannot open %s port %d: %w", service, port, err)
}
