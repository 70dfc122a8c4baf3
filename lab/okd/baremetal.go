package okd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strings"

	"github.com/beevik/ntp"
	"github.com/coreos/ignition/v2/config/util"
	"sigs.k8s.io/yaml"
)

// onPremFiles are the manifests from which the machine config operator makes each
// node's keepalived and CoreDNS. Here the nodes get the manifests themselves.
var onPremFiles = [2]string{"/opt/openshift/manifests/cluster-infrastructure-02-config.yml", "/opt/openshift/manifests/cluster-dns-02-config.yml"}

// VRRP priorities, as in manifests/on-prem and templates/master of
// openshift/machine-config-operator, for a node whose checks all pass.
const (
	bootstrapPriority = 70
	masterPriority    = 68
	routerPriority    = 80
)

// onPrem is what a node of platform baremetal knows of its cluster. It is zero on any other.
type onPrem struct {
	domain       string
	api, ingress netip.Addr
}

func readOnPrem(files map[string][]byte) (onPrem, error) {
	var manifests struct {
		Spec   struct{ BaseDomain string }
		Status struct {
			PlatformStatus struct {
				BareMetal struct{ APIServerInternalIPs, IngressIPs [1]netip.Addr }
			}
		}
	}
	err := errors.Join(yaml.Unmarshal(files[onPremFiles[0]], &manifests), yaml.Unmarshal(files[onPremFiles[1]], &manifests))
	vips := manifests.Status.PlatformStatus.BareMetal
	if err != nil || !vips.APIServerInternalIPs[0].IsValid() {
		return onPrem{}, err
	}
	return onPrem{manifests.Spec.BaseDomain, vips.APIServerInternalIPs[0], vips.IngressIPs[0]}, nil
}

// lookup is the node's CoreDNS. It gives no address for a name that it would forward.
func (o onPrem) lookup(name string) netip.Addr {
	switch {
	case name == "api."+o.domain || name == "api-int."+o.domain:
		return o.api
	case strings.HasSuffix(name, ".apps."+o.domain):
		return o.ingress
	}
	return netip.Addr{}
}

// bareMetal runs a bootstrap host or a node of that platform. Neither needs a DNS
// record of the site's.
func (b *boot) bareMetal(name string, bootstrap bool) error {
	if err := b.retry(b.checkServers); err != nil {
		return err
	}
	if bootstrap {
		if err := b.system.checkProvisioning(); err != nil {
			return err
		}
		holding, release := context.WithCancel(b.ctx)
		defer release()
		b.spawn(func() error { return b.keepalived(holding, vrrpInstance(b.onPrem.api, bootstrapPriority)) })
		return b.bootkube()
	}
	if err := b.kubelet(name); err != nil {
		return err
	}
	b.starts.Add(1)
	pool, config := b.system.pool(), ""
	if pool == masterPool {
		config += vrrpInstance(b.onPrem.api, masterPriority)
	}
	if b.cluster.api().runsRouters(pool) {
		config += vrrpInstance(b.onPrem.ingress, routerPriority)
	}
	return b.keepalived(b.ctx, config)
}

var provisioningKind = regexp.MustCompile(`(?m)^kind: (BareMetalHost|Machine|MachineSet)$`)

// checkProvisioning finds what keeps a bootstrap host of platform baremetal from
// ending when no Ironic installs the machines. See data/data/bootstrap/baremetal in
// openshift/installer, and pkg/monitor/dynkeepalived.go in openshift/baremetal-runtimecfg.
func (s *system) checkProvisioning() error {
	switch {
	case s.runs("master-bmh-update"):
		return faultf("master-bmh-update.service waits for ever for provisioned BareMetalHosts, so progress.service never reports that bootstrap is complete")
	case s.runs("ironic"):
		return faultf("Ironic answers on port 6385, so the bootstrap host never gives up the API's address")
	}
	for path, data := range s.files {
		if kind := provisioningKind.FindSubmatch(data); kind != nil {
			return faultf("%s: nothing will ever provision this %s", path, kind[1])
		}
	}
	return nil
}

// runs reports whether systemd starts a service, which is enabled or comes from a .container file.
func (s *system) runs(service string) bool {
	unit := s.units[service+".service"]
	generated := bytes.Contains(s.files["/etc/containers/systemd/"+service+".container"], []byte("WantedBy="))
	return (generated || util.IsTrue(unit.Enabled)) && !util.IsTrue(unit.Mask)
}

var timeServer = regexp.MustCompile(`(?m)^server (\S+)`)

// checkServers wants a registry's address from the node's first DNS server, and the
// time from its first time server.
func (b *boot) checkServers() error {
	if _, err := b.resolve(b.ctx, registryName); err != nil {
		return err
	}
	server := timeServer.FindSubmatch(b.system.files["/etc/chrony.conf"])
	if server == nil {
		return faultf("the node has no time server")
	}
	_, err := ntp.QueryWithOptions(string(server[1]), ntp.QueryOptions{
		Dialer: func(_, remote string) (net.Conn, error) { return dialFrom(b.ctx, b.host, "udp", remote) },
	})
	if err != nil {
		return fmt.Errorf("ask for the time: %w", err)
	}
	return nil
}

// Starts counts the boots in which the machine has become a Ready node of platform baremetal.
func (m *Machine) Starts() int { return int(m.starts.Load()) }

// Reset presses the reset button of a machine that has joined.
func (m *Machine) Reset() { m.agent.Load().reset(errReboot) }
