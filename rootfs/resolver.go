package rootfs

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_2/types"
)

// Resolver is the DNS server of a single node, which answers for the cluster's
// names so that the node needs no other server for them.
type Resolver struct {
	Address netip.Addr
	// Domain is <name>.<base domain>, and AppsDomain may be empty.
	Domain, AppsDomain string
	// Forwarders get all other names.
	Forwarders []netip.Addr
}

const (
	resolverConfig = "/etc/dnsmasq.d/single-node.conf"
	resolverUnit   = `[Unit]
Description=Resolve the cluster's names on its only node
After=network.target
Before=kubelet.service crio.service

[Service]
ExecStart=/usr/sbin/dnsmasq --keep-in-foreground --conf-file=` + resolverConfig + `
Restart=always

[Install]
WantedBy=multi-user.target
`
)

// addTo runs dnsmasq, as the assisted installer does for a single node
// (assisted-service, internal/network/manifests_generator.go). It listens on the
// node's address, since the cluster's DNS pods use the node's resolv.conf.
func (r *Resolver) addTo(config *types.Config) {
	dnsmasq := fmt.Sprintf("listen-address=%s\nbind-dynamic\nno-resolv\n", r.Address)
	names := []string{"api." + r.Domain, "api-int." + r.Domain, "apps." + r.Domain}
	if r.AppsDomain != "" {
		names = append(names, r.AppsDomain)
	}
	for _, name := range names {
		// Without local=, a question for IPv6 would wait for a forwarder.
		dnsmasq += fmt.Sprintf("address=/%[1]s/%[2]s\nlocal=/%[1]s/\n", name, r.Address)
	}
	servers := []string{r.Address.String()}
	for _, forwarder := range r.Forwarders {
		dnsmasq += fmt.Sprintf("server=%s\n", forwarder)
		servers = append(servers, forwarder.String())
	}
	manager := fmt.Sprintf("[global-dns]\nsearches=%s\n\n[global-dns-domain-*]\nservers=%s\n", r.Domain, strings.Join(servers, ","))
	config.Storage.Files = append(config.Storage.Files,
		file(resolverConfig, 0o644, dataURL(dnsmasq)), file("/etc/NetworkManager/conf.d/single-node.conf", 0o644, dataURL(manager)))
	config.Systemd.Units = append(config.Systemd.Units, types.Unit{Name: "dnsmasq.service", Enabled: new(true), Contents: new(resolverUnit)})
}
