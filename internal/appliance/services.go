package appliance

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bootd/bootd/internal/answer"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/services/dns"
	"github.com/bootd/bootd/internal/services/sntp"
	"github.com/bootd/bootd/internal/site/config"
)

const ntpPort = 123

// Services is where a cluster reaches bootd. What the site provides by itself
// is nil or absent.
type Services struct {
	DNS, NTP   *net.UDPConn
	DNSOverTCP net.Listener
	// Balanced has a listener for each of the balancer's ports.
	Balanced map[uint16]net.Listener
}

func (s *Services) open(cfg *config.Config) (err error) {
	if cfg.Cluster == nil {
		return nil
	}
	// A server that nodes are not told of is a courtesy, and may find its port taken.
	if s.DNS, err = listenUDP(cfg.Address, dns.Port); err == nil {
		s.DNSOverTCP, err = listenTCP(cfg.Address, dns.Port)
	}
	if err != nil && slices.Contains(cfg.Network.DNS, cfg.Address) {
		return explain(err, "DNS", dns.Port, "stop the other DNS server (`ss -ulpn` names it), or name the site's own in `network.dns`")
	}
	if s.NTP, err = listenUDP(cfg.Address, ntpPort); err != nil && slices.Contains(cfg.Network.NTP, cfg.Address) {
		return explain(err, "NTP", ntpPort, "stop the other time server, or name it by another address in `network.ntp`")
	}

	s.Balanced = map[uint16]net.Listener{}
	for _, front := range cfg.Cluster.Fronts() {
		if !front.Own {
			continue
		}
		l, err := listenTCP(front.Address.Addr(), front.Address.Port())
		if err != nil {
			return explain(err, "load balancer", front.Address.Port(), "stop the program that has it (`ss -tlpn` names it), or set `"+front.Setting+"` to another address")
		}
		s.Balanced[front.Address.Port()] = l
	}
	return nil
}

func (s *Services) close() {
	for _, conn := range []*net.UDPConn{s.DNS, s.NTP} {
		if conn != nil {
			_ = conn.Close()
		}
	}
	for _, l := range append(slices.Collect(maps.Values(s.Balanced)), s.DNSOverTCP) {
		if l != nil {
			_ = l.Close()
		}
	}
}

func (a Appliance) serviceTasks(answers *answer.Answers, watcher *cluster.Watcher, requests *prometheus.CounterVec) (tasks []task) {
	cfg, s := a.Config, a.Sockets.Services
	if cfg.Cluster == nil {
		return nil
	}
	if s.DNSOverTCP != nil {
		server := &dns.Server{
			Records: countedNames{answer.Names{Answers: answers}, requests}, Zone: cfg.Cluster.Domain(), Upstreams: upstreams(cfg),
			Allowed: append(answers.Networks(), netip.MustParsePrefix("127.0.0.0/8")), Log: a.Log,
		}
		tasks = append(tasks, func(ctx context.Context) error { return server.Serve(ctx, s.DNS, s.DNSOverTCP) })
	}
	if s.NTP != nil {
		tasks = append(tasks, func(ctx context.Context) error { return sntp.Serve(ctx, s.NTP, a.Now) })
	}
	for port, l := range s.Balanced {
		pool := answers.Pool(port, func() bool { yes, _ := watcher.MastersSchedulable(); return yes })
		tasks = append(tasks, func(ctx context.Context) error { return pool.Serve(ctx, l) })
	}
	return tasks
}

func upstreams(cfg *config.Config) []netip.AddrPort {
	if len(cfg.Network.Forwarders) == 0 {
		return dns.SystemUpstreams("/etc/resolv.conf", cfg.Address)
	}
	var servers []netip.AddrPort
	for _, address := range cfg.Network.Forwarders {
		servers = append(servers, netip.AddrPortFrom(address, dns.Port))
	}
	return servers
}
