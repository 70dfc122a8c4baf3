package export

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/services/balancer"
	"github.com/bootd/bootd/internal/site/config"
)

var portNames = map[uint16]string{
	config.APIPort: "api", config.MachineConfigPort: "machine-config", config.IngressHTTPPort: "ingress-http", config.IngressHTTPSPort: "ingress-https",
}

const haproxyDefaults = `global
  log /dev/log local0

defaults
  mode tcp
  log global
  option tcplog
  option dontlognull
  option redispatch
  retries 3
  timeout connect 5s
  # Watches and shells are quiet for long.
  timeout client 1h
  timeout server 1h`

func (e *exporter) haproxy() error {
	if e.Config.Cluster == nil {
		return errNoCluster
	}
	if !slices.ContainsFunc(e.Config.Clusters(), func(k *config.Cluster) bool { return !k.BareMetal }) {
		return errors.New("on platform baremetal the nodes balance for themselves, so there is nothing to export: use `cluster.platform: none` with a balancer of your own")
	}
	for _, k := range e.Config.Clusters() {
		if k.BareMetal {
			e.note("%s is left out, as its nodes balance for themselves", k.Name)
		}
	}
	hosts := map[netip.Addr]Host{}
	for _, h := range e.Hosts {
		hosts[h.IP] = h
	}
	t := newText("#", "haproxy")
	t.line(haproxyDefaults)
	for _, p := range e.Ports {
		e.haproxyPort(t, p, hosts)
	}
	e.file("haproxy.cfg", t)
	return nil
}

func (e *exporter) haproxyPort(t *text, p Port, hosts map[netip.Addr]Host) {
	port, listen := p.Address.Port(), p.Address.String()
	if p.Own {
		// Among several clusters, only its address tells a port's cluster.
		if !e.Config.Several() {
			listen = fmt.Sprint(":", port)
		}
		e.note("bootd still balances %s itself: set `%s` in %s to HAProxy's address", p.Address.Addr(), p.Setting, config.FileName)
	}
	t.line("\nlisten %s-%s\n  bind %s", p.Cluster, portNames[port], listen)
	if port == config.MachineConfigPort {
		e.haproxyAdmitNodes(t, p.Cluster)
	}
	if p.Pool.Sticky {
		t.line("  balance source\n  hash-type consistent")
	} else {
		t.line("  balance roundrobin")
	}
	if p.Pool.Check == balancer.Readyz {
		// OKD's own HAProxy gives a check as long.
		t.line("  option httpchk GET /readyz\n  http-check expect status 200\n  timeout check 10s")
		t.line("  default-server check check-ssl verify none inter 5s fastinter 2s rise 2 fall 3")
	} else {
		t.line("  default-server check inter 1s rise 2 fall 3")
	}
	backends := p.Pool.Backends()
	for _, backend := range backends {
		h := hosts[backend.Addr()]
		name := cmp.Or(h.Hostname, backend.Addr().String())
		t.line("  server %s %s", name, backend)
		if h.Role == boot.RoleBootstrap && h.Profile != nil && h.Profile.Then == boot.RoleControlPlane {
			e.note("%s is lent as the bootstrap host: export again once `bootd cluster wait` ends, to have it serve routes too", name)
		} else if h.Role == boot.RoleBootstrap {
			e.note("%s is the bootstrap host: export again once `bootd cluster wait bootstrap-complete` ends, to take it out", name)
		}
	}
	if len(backends) == 0 {
		e.note("port %d has no backend: give hosts their roles and addresses, and export again", port)
	}
}

// haproxyAdmitNodes refuses every address that bootd's own port 22623 would.
func (e *exporter) haproxyAdmitNodes(t *text, cluster string) {
	for _, h := range e.Hosts {
		if h.Cluster != cluster {
			continue
		}
		if len(h.NodeAddresses) > 0 {
			t.line("  tcp-request connection accept if { src %s }", join(h.NodeAddresses, " "))
		}
		switch name := cmp.Or(h.Hostname, h.MACs[0].String()); {
		case !h.Node:
		case len(h.NodeAddresses) == 0:
			e.note("port %d will refuse %s, whose address is not known: give it an `ip`, and export again", config.MachineConfigPort, name)
		case h.OnAnotherVLAN && h.State != boot.StateJoined:
			e.note("%s may ask port %d from a lease on the PXE VLAN: export again once it is installing", name, config.MachineConfigPort)
		}
	}
	t.line("  tcp-request connection reject")
}
