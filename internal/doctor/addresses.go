package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/core"
	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

// box is what the computer that a check runs on knows of a site.
type box struct {
	// here is true if link is the site's own interface.
	here bool
	link probe.Link
	// running is true if a bootd serves the site, and has given its hosts.
	running bool
	hosts   []admin.Host
}

func findBox(ctx context.Context, dir string, cfg *config.Config) (b box) {
	ctx, stop := context.WithTimeout(ctx, answerTimeout)
	defer stop()
	status, _ := client.Client{Dir: dir}.Status(ctx) // It need not run.
	hosts, err := client.Client{Dir: dir}.Hosts(ctx)
	b.running, b.hosts = err == nil, hosts
	b.link, err = probe.FindLink(cmp.Or(cfg.Interface, status.Interface))
	_, neverServed := os.Stat(filepath.Join(dir, "state"))
	b.here = err == nil && slices.ContainsFunc(b.link.Addresses, func(own netip.Prefix) bool { return isSitesNetwork(own, cfg, neverServed == nil) })
	return b
}

// isSitesNetwork tells the site's interface from another computer's of the same name.
func isSitesNetwork(own netip.Prefix, cfg *config.Config, served bool) bool {
	if cidr := cfg.Network.CIDR; cidr.IsValid() {
		return cidr.Contains(own.Addr())
	}
	fits := func(address netip.Addr) bool { return !address.IsValid() || own.Contains(address) }
	return own.Addr().Is4() && (served || fits(cfg.Network.Gateway) && fits(cfg.DHCP.Range.First))
}

// checkAddresses adds the addresses that another machine or device has, by a probe
// and by the word of a running bootd.
func (v *Validation) checkAddresses(ctx context.Context, known *core.Core, b box, scope Scope) {
	snap := known.Fleet.Site()
	if !slices.ContainsFunc(snap.Profiles, func(p *site.Profile) bool { return p.IP.IsValid() }) {
		return
	}
	if !snap.Config.Network.CIDR.IsValid() {
		v.skip("whether addresses are in the site's network, which this computer is not on: set network.cidr in %s", config.FileName)
	}
	if err := probeAddresses(ctx, known, b, scope); err != nil && !b.running {
		v.skip("whether other devices answer on the hosts' addresses: bootd is not running, and %v", err)
	}
	reported := map[*site.Profile]bool{}
	report := func(mac boot.MAC, ip netip.Addr, reasons []condition.Condition) {
		p := snap.ByMAC[mac]
		i := slices.IndexFunc(reasons, func(c condition.Condition) bool { return c.Code == condition.Address })
		// A profile's own holds are among the problems already.
		if i >= 0 && p != nil && ip.IsValid() && p.IP == ip && len(p.Holds) == 0 && !reported[p] {
			reported[p] = true
			v.add(site.Problem{File: p.File, Message: reasons[i].String(), MACs: p.MACs})
		}
	}
	for _, h := range b.hosts {
		report(h.MAC, h.IP, h.Reasons)
	}
	for _, h := range known.Fleet.Hosts() {
		report(h.MAC(), h.IP, h.Reasons)
	}
}

// probeAddresses sends ARP requests on the site's own interface, and on no other.
func probeAddresses(ctx context.Context, known *core.Core, b box, scope Scope) error {
	switch {
	case scope.NoProbe:
		return errors.New("--no-probe is set")
	case !b.here || !b.link.Broadcasts() || !b.link.Carrier():
		return errors.New("this computer has no link to the site's network")
	case len(known.IPAM.Watched()) == 0:
		return nil
	}
	cfg := known.Fleet.Site().Config
	sockets, err := probe.Listen(&b.link.Interface, netip.PrefixFrom(cfg.Box, cfg.Network.CIDR.Bits()))
	if err != nil {
		return fmt.Errorf("a probe needs root (%w)", err)
	}
	return known.IPAM.ProbeOnce(ctx, sockets)
}
