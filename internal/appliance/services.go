package appliance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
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

const capabilities = "run bootd as root, or give it the capabilities with `setcap cap_net_bind_service,cap_net_raw+ep` on its binary"

// machineServices gives what machines use. bootd does not start without them.
func (s *server) machineServices(now state) (all []service) {
	servers := map[string]func(state, config.Port) service{
		"DHCP": s.dhcp, "PXE": s.dhcp, "TFTP": s.tftp, "HTTP": s.http, "DNS": s.dns, "NTP": s.ntp, "load balancer": s.balancer,
	}
	for _, port := range now.cfg.Ports() {
		all = append(all, onPort(port, servers[port.Service](now, port)))
	}
	if now.link.Broadcasts() {
		all = append(all, s.prober(now))
	}
	return all
}

// onPort names a service for its port. If svc has a name, that is its cluster's, and is
// added. It also adds the cure to a failure to open the port.
//
// A spare port that is taken is no problem and is not tried again, or bootd would
// take it while the site's own server restarts.
func onPort(port config.Port, svc service) service {
	name := fmt.Sprintf("%s port %d", port.Service, port.Address.Port())
	if svc.name != "" {
		name += " of " + svc.name
	}
	return service{name: name, key: key(svc.key, port.Address, port.Spare), separable: svc.separable, open: func() (*instance, error) {
		in, err := svc.open()
		switch {
		case err == nil:
			return in, nil
		case port.Spare:
			return loop(idle), nil
		case errors.Is(err, syscall.EADDRINUSE) && port.Otherwise == "":
			return nil, fmt.Errorf("%s is in use: stop the other %s server (`ss -tulpn` names it)", name, port.Service)
		case errors.Is(err, syscall.EADDRINUSE):
			return nil, fmt.Errorf("%s is in use: stop the program that has it (`ss -tulpn` names it), or %s", name, port.Otherwise)
		case errors.Is(err, fs.ErrPermission):
			return nil, fmt.Errorf("no permission to open %s: %s", name, capabilities)
		}
		return nil, fmt.Errorf("cannot open %s: %w", name, err)
	}}
}

// address gives where a port is opened.
func (s *server) address(port config.Port) netip.AddrPort {
	return netip.AddrPortFrom(port.Address.Addr(), s.Port(port.Address.Port()))
}

// ownServices gives the rest. A cluster needs bootd to start on a full disk too,
// and when another program has the dashboard's port.
func (s *server) ownServices(now state) []service {
	cfg := now.cfg
	all := []service{{name: "the admin socket", open: listener(func() (net.Listener, error) { return admin.Listen(s.Dir) }, s.api.ServeSocket)}}
	if cfg.Admin.IsValid() {
		// bootd's own address is in the dashboard's URL or certificate only in these cases.
		var address netip.Addr
		if cfg.Admin.Addr().IsUnspecified() || cfg.AdminTLS.SelfSigned {
			address = cfg.Address
		}
		all = append(all,
			service{name: "the admin token", open: func() (*instance, error) { return loop(idle), s.access.SaveToken() }},
			service{name: "the admin address", key: key(address), open: listener(func() (net.Listener, error) { return s.api.ListenTCP(*s.access) }, s.api.ServeTCP)})
	}
	if d := cfg.Discovery; d.Image != config.ImageKickstart {
		build := func(ctx context.Context) { s.answers.Builtin.Run(ctx, d) }
		all = append(all, service{name: "the built-in image", key: key(d.Kernel, d.Modules), open: func() (*instance, error) { return loop(build), nil }})
	}
	return all
}

func (s *server) dhcp(now state, port config.Port) service {
	open := func() (*net.UDPConn, error) { return dhcp.Listen(now.cfg.Interface, int(s.address(port).Port())) }
	return service{key: key(now.cfg.Address, now.generation, now.holdsAddress), open: listener(open, func(ctx context.Context, conn *net.UDPConn) error {
		if !now.holdsAddress {
			idle(ctx) // Broadcasts reach a standby too, which only keeps the port.
			return nil
		}
		handler := answer.DHCP{Answers: s.answers}
		server := &dhcp.Server{Address: now.cfg.Address, Booter: handler, Log: s.Log}
		if now.cfg.DHCP.Mode == config.ModeServer {
			server.Leases = handler
		}
		if now.probes() {
			<-s.probed.Done()
		}
		if port.Address.Port() == config.PXEPort {
			return server.ServePXE(ctx, conn)
		}
		return server.Serve(ctx, conn)
	})}
}

// probes reports whether bootd hands out addresses on an Ethernet.
func (s state) probes() bool {
	return s.cfg.DHCP.Mode == config.ModeServer && s.link.Broadcasts()
}

func (s *server) prober(now state) service {
	iface, own := &now.link.Interface, netip.PrefixFrom(now.cfg.Box, now.cfg.Network.CIDR.Bits())
	open := func() (*probe.Addresses, error) {
		sockets, err := probe.Listen(iface, own)
		if err != nil {
			return nil, fmt.Errorf("cannot probe addresses on %s (%w): %s", iface.Name, err, capabilities)
		}
		return sockets, nil
	}
	start := listener(open, func(ctx context.Context, sockets *probe.Addresses) error {
		if !now.holdsAddress {
			idle(ctx)
			return nil
		}
		return s.answers.IPAM.Probe(ctx, sockets, iface, s.markProbed)
	})
	return service{name: "the prober", key: key(own, now.generation, iface.HardwareAddr, now.holdsAddress), open: func() (*instance, error) {
		in, err := start()
		// Only a DHCP server cannot do without it.
		if err != nil && !now.probes() {
			s.Log.Warn().Err(err).Msg("a device that uses a profile's address will not be noticed")
			return loop(idle), nil
		}
		return in, err
	}}
}

func (s *server) tftp(now state, port config.Port) service {
	open := func() (*net.UDPConn, error) { return tftp.Listen(listening(now.cfg), s.address(port)) }
	return service{key: key(now.link.MTU, now.cfg.TFTPBlockSize), open: listener(open, func(ctx context.Context, conn *net.UDPConn) error {
		server := &tftp.Server{Files: answer.TFTP{Answers: s.answers}, MTU: now.link.MTU, MaxBlockSize: now.cfg.TFTPBlockSize, Log: s.Log}
		return server.Serve(ctx, conn)
	})}
}

func (s *server) http(now state, port config.Port) service {
	return service{open: listener(listenTCP(now.cfg, port.Address), func(ctx context.Context, l net.Listener) error {
		server := &http.Server{Backend: answer.HTTP{Answers: s.answers}, URL: s.answers.URL(), Log: s.Log}
		return server.Serve(ctx, l)
	})}
}

func (s *server) dns(now state, port config.Port) service {
	cfg := now.cfg
	var zones []string
	for _, k := range cfg.Clusters() {
		zones = append(zones, k.Domain())
	}
	return service{key: key(zones, cfg.Network.Forwarders, cfg.Networks()), open: func() (*instance, error) {
		udp, err := listenUDP(now.cfg, s.address(port))()
		if err != nil {
			return nil, err
		}
		tcp, err := listenTCP(now.cfg, s.address(port))()
		if err != nil {
			return nil, errors.Join(err, udp.Close())
		}
		return &instance{sockets: []io.Closer{udp, tcp}, serve: func(ctx context.Context) error {
			server := &dns.Server{
				Records: answer.Names{Answers: s.answers}, Zones: zones, Upstreams: dns.Upstreams(cfg.Network.Forwarders, cfg.Address),
				Allowed: append(cfg.Networks(), netip.MustParsePrefix("127.0.0.0/8")), Log: s.Log,
			}
			return server.Serve(ctx, udp, tcp)
		}}, nil
	}}
}

func (s *server) ntp(now state, port config.Port) service {
	return service{open: listener(listenUDP(now.cfg, s.address(port)), func(ctx context.Context, conn *net.UDPConn) error { return sntp.Serve(ctx, conn, s.Now) })}
}

func (s *server) balancer(now state, port config.Port) service {
	k := now.cfg.ClusterAt(port.Address.Addr())
	var name string
	if k.Listed() {
		name = k.Name
	}
	return service{name: name, separable: now.cfg.Several(), open: listener(listenTCP(now.cfg, s.address(port)), func(ctx context.Context, l net.Listener) error {
		return s.answers.Balance(ctx, k.Dir(), port.Address, l)
	})}
}

// listening may bind an address that is another box's for now. So a standby has every
// port open, and knows of one that is taken before it is needed.
func listening(cfg *config.Config) *net.ListenConfig {
	if !cfg.Failover.On() {
		return &net.ListenConfig{}
	}
	return &net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		controlErr := raw.Control(func(fd uintptr) { err = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_IP, syscall.IP_FREEBIND, 1) })
		return errors.Join(controlErr, err)
	}}
}

func listenUDP(cfg *config.Config, address netip.AddrPort) func() (*net.UDPConn, error) {
	return func() (*net.UDPConn, error) {
		conn, err := listening(cfg).ListenPacket(context.Background(), "udp4", address.String())
		if err != nil {
			return nil, err
		}
		return conn.(*net.UDPConn), nil
	}
}

// listenTCP spares each connection the four calls that set Go's default keep-alive.
// HTTP and DNS have timeouts, and the balancer sets its own.
func listenTCP(cfg *config.Config, address netip.AddrPort) func() (net.Listener, error) {
	return func() (net.Listener, error) {
		options := listening(cfg)
		options.KeepAlive = -1
		return options.Listen(context.Background(), "tcp4", address.String())
	}
}
