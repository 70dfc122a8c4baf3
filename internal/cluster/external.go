package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/services/dns"
	"github.com/bootd/bootd/internal/site/config"
)

const (
	externalInterval = 2 * time.Second
	externalTimeout  = 2 * time.Second
)

// External checks the site's own DNS and balancer before bootstrap starts.
type External struct {
	Config *config.Config
	Fleet  *fleet.Fleet
}

// Run checks, whenever bootstrap is still to come, until ctx ends.
func (e *External) Run(ctx context.Context) error {
	for e.Config.UsesOtherServices() {
		if _, done := e.Fleet.Reached(e.Fleet.Site().Cluster, fleet.BootstrapComplete); !done {
			e.Fleet.SetObstacle(e.Check(ctx))
		}
		select {
		case <-time.After(externalInterval):
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

// Check looks once, and gives the first fault, or zero.
func (e *External) Check(ctx context.Context) condition.Condition {
	for _, server := range e.Config.Network.DNS {
		if server == e.Config.Address {
			continue
		}
		if missing := e.missingRecords(ctx, netip.AddrPortFrom(server, dns.Port)); len(missing) > 0 {
			return condition.Condition{Code: condition.DNS, Cause: fmt.Sprintf("the DNS server %s %s", server, strings.Join(missing, ", ")),
				Cure: "add those records, or leave out `network.dns` so that bootd serves them"}
		}
	}
	var closed []string
	for _, front := range e.Config.Cluster.Fronts() {
		if front.Own {
			continue
		}
		conn, err := (&net.Dialer{Timeout: externalTimeout}).DialContext(ctx, "tcp", front.Address.String())
		if err != nil {
			closed = append(closed, front.Address.String())
			continue
		}
		_ = conn.Close()
	}
	if len(closed) > 0 {
		return condition.Condition{Code: condition.Balancer, Cause: "nothing answers at " + strings.Join(closed, ", "),
			Cure: "open those ports on the site's balancer, or give bootd's interface that address so that it balances"}
	}
	return condition.Condition{}
}

func (e *External) missingRecords(ctx context.Context, server netip.AddrPort) []string {
	c := e.Config.Cluster
	type record struct {
		name    string
		address netip.Addr
		reverse bool
	}
	records := []record{{"api." + c.Domain(), c.APIAddress, false}, {"api-int." + c.Domain(), c.APIAddress, false}, {"*.apps." + c.Domain(), c.IngressAddress, false}}
	directory := e.Fleet.Directory()
	for _, p := range e.Fleet.Site().Profiles {
		if address := cmp.Or(p.IP, directory.Addresses[p.Hostname]); address.IsValid() && (p.Role == boot.RoleBootstrap || p.Role == boot.RoleControlPlane) {
			records = append(records, record{c.Qualify(p.Hostname), address, true})
		}
	}

	ctx, cancel := context.WithTimeout(ctx, 3*externalTimeout)
	defer cancel()
	var missing []string
	for _, r := range records {
		addresses, err := dns.Addresses(ctx, server, strings.Replace(r.name, "*", "any-name", 1))
		if err != nil {
			return []string{"does not answer (" + err.Error() + ")"}
		}
		if !slices.Contains(addresses, r.address) {
			missing = append(missing, fmt.Sprintf("lacks A %s = %s", r.name, r.address))
		}
		if !r.reverse {
			continue
		}
		if names, _ := dns.Names(ctx, server, r.address); !slices.Contains(names, r.name) {
			missing = append(missing, fmt.Sprintf("lacks PTR %s = %s", r.address, r.name))
		}
	}
	return missing
}
