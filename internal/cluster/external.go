package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/internal/cluster/kube"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/services/dns"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

// lookupTimeout is for all the questions to one DNS server.
const lookupTimeout = 6 * time.Second

// External checks the site's own DNS and balancer before bootstrap starts.
type External struct {
	Fleet     Fleet
	Directory func() *ipam.Directory
	// Registry is where Run publishes what it finds.
	Registry *Registry

	// These three have defaults, which the zero value selects.
	interval time.Duration
	dnsPort  uint16
	dial     kube.DialFunc
}

// Run checks until ctx ends, whenever bootstrap is still to come and bootd is not
// the cluster's only DNS server and balancer.
func (e *External) Run(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		snap := e.Fleet.Site()
		if snap.Config.UsesOtherServices() && !e.Registry.Of(snap.Cluster).Bootstrapped {
			fault := e.Check(ctx, snap)
			e.Registry.publish(snap.Cluster, func(f *Facts) { f.ServicesChecked, f.Services = true, fault })
		}
	}, cmp.Or(e.interval, defaultInterval))
	return nil
}

// Check looks once, and gives the first fault, or zero.
func (e *External) Check(ctx context.Context, snap *site.Snapshot) condition.Condition {
	for _, server := range snap.Config.Network.DNS {
		if server == snap.Config.Address {
			continue
		}
		missing := e.missingRecords(ctx, snap, netip.AddrPortFrom(server, cmp.Or(e.dnsPort, dns.Port)))
		if len(missing) > 0 && snap.Config.Cluster.BareMetal {
			return condition.New(condition.DNS, fmt.Sprintf("the DNS server %s %s", server, missing[0]), "start it, or correct `network.dns`")
		}
		if len(missing) > 0 {
			return condition.Condition{Code: condition.DNS, Cause: fmt.Sprintf("the DNS server %s %s", server, strings.Join(missing, ", ")),
				Cure: "add those records, or leave out `network.dns` so that bootd serves them"}
		}
	}
	var closed []string
	for _, front := range snap.Config.Cluster.Fronts() {
		if front.Own || snap.InPlace() {
			continue
		}
		conn, err := orDefault(e.dial)(ctx, "tcp", front.Address.String())
		switch {
		case err == nil:
			_ = conn.Close()
		case errors.Is(err, syscall.ECONNRESET):
			// A balancer that admits only nodes has taken the connection, and ended it.
		default:
			closed = append(closed, front.Address.String())
		}
	}
	if len(closed) > 0 {
		return condition.Condition{Code: condition.Balancer, Cause: "nothing answers at " + strings.Join(closed, ", "),
			Cure: "open those ports on the site's balancer, or give bootd's interface that address so that it balances"}
	}
	return condition.Condition{}
}

// record is an A record, and with reverse its PTR record too. One without an address
// stands for any answer.
type record struct {
	name    string
	address netip.Addr
	reverse bool
}

// publicRecords are those that a cluster's clients need. singleNode is zero for any other shape.
func publicRecords(c *config.Cluster, singleNode netip.Addr) []record {
	return []record{{"api." + c.Domain(), cmp.Or(singleNode, c.APIAddress), false}, {"*.apps." + c.Domain(), cmp.Or(singleNode, c.IngressAddress), false}}
}

// missingRecords returns what a server lacks of that which nodes need.
func (e *External) missingRecords(ctx context.Context, snap *site.Snapshot, server netip.AddrPort) []string {
	c := snap.Config.Cluster
	if c.BareMetal {
		// Each node's CoreDNS has the cluster's names, and asks the server only for others
		// (templates/common/on-prem in openshift/machine-config-operator).
		return missingAt(ctx, server, []record{{name: "localhost"}})
	}
	directory := e.Directory()
	records := publicRecords(c, snap.SingleNodeAddress(directory))
	records = slices.Insert(records, 1, record{"api-int." + c.Domain(), records[0].address, false})
	for _, p := range snap.ControlPlane {
		address := cmp.Or(p.IP, directory.Addresses[p.Hostname])
		if address.IsValid() {
			records = append(records, record{c.Qualify(p.Hostname), address, true})
		}
	}
	return missingAt(ctx, server, records)
}

// missingAt returns what is wrong with a server, in phrases that follow its name.
func missingAt(ctx context.Context, server netip.AddrPort, records []record) []string {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var missing []string
	for _, r := range records {
		addresses, err := dns.Addresses(ctx, server, strings.Replace(r.name, "*", "any-name", 1))
		if err != nil {
			return []string{"does not answer (" + err.Error() + ")"}
		}
		if r.address.IsValid() && !slices.Contains(addresses, r.address) {
			missing = append(missing, fmt.Sprintf("lacks A %s = %s", r.name, r.address))
		}
		if !r.reverse {
			continue
		}
		names, _ := dns.Names(ctx, server, r.address)
		if !slices.Contains(names, r.name) {
			missing = append(missing, fmt.Sprintf("lacks PTR %s = %s", r.address, r.name))
		}
	}
	return missing
}
