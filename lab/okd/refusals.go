package okd

import (
	"errors"
	"net/netip"
	"strings"
	"time"

	"github.com/miekg/dns"
)

const (
	nodeIPHintFile = "/etc/default/nodeip-configuration"
	// rotationAge is the age at which a cluster may first renew its certificates.
	rotationAge = 16 * time.Hour
)

// AddUplink gives the machine another NIC, which the kernel lists first and which
// has the default route. No other machine reaches its address. Call it before PowerOn.
func (m *Machine) AddUplink(address netip.Addr) { m.uplink = address }

// checkBootstrap finds what stops a bootstrap host whose certificates have an
// age. The networks are judged as in pkg/cmd/render of openshift/cluster-etcd-operator:
// it looks only in the first, and then takes the first address that the kernel lists.
func (b *boot) checkBootstrap(machineNetwork netip.Prefix, age time.Duration) error {
	switch {
	case strings.HasPrefix(machineNetwork.Addr().String(), "192.0.2."):
		return faultf("machineNetwork CIDR is reserved and unsupported: %q", machineNetwork.Addr())
	case !machineNetwork.Contains(b.lease.address) && b.uplink.IsValid():
		return faultf("no address is in %s, so etcd listens on %s, which the control plane cannot reach", machineNetwork, b.uplink)
	case age >= rotationAge:
		return faultf("the certificates are renewed in the middle of the install")
	}
	return nil
}

// nodeIP does what nodeip-configuration.service of openshift/machine-config-operator
// does before kubelet starts: it follows the hint, or else the default route.
func (b *boot) nodeIP() (netip.Addr, error) {
	hints, _ := strings.CutPrefix(string(b.system.files[nodeIPHintFile]), "NODEIP_HINT=")
	for hint := range strings.FieldsSeq(hints) {
		address, err := netip.ParseAddr(hint)
		if err != nil {
			return address, faultf("%s: %w", nodeIPHintFile, err)
		}
		if b.lease.network.Contains(address) {
			return b.lease.address, nil
		}
	}
	switch {
	case b.uplink.IsValid():
		return b.uplink, nil
	case b.lease.routed:
		return b.lease.address, nil
	}
	return netip.Addr{}, fault{errors.New("kubelet waits for ever: there is no default route, and no hint of the node's address")}
}

// checkSearchDomain looks up an outside name as a pod does. With ndots:5, it
// tries the node's search domain first.
func (b *boot) checkSearchDomain() error {
	if b.lease.domain == "" {
		return nil
	}
	name := "registry.invalid." + b.lease.domain
	records, err := b.query(b.ctx, name, dns.TypeA)
	if len(records) > 0 {
		return faultf("%s has an address, so pods reach no outside name", name)
	}
	return err
}
