package answer

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/ipam/lease"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/timeline"
)

// DHCP implements dhcp.Leases and dhcp.Booter.
type DHCP struct{ *Answers }

// BootFile gives firmware a loader, and a loader the host's script.
func (d DHCP) BootFile(r dhcp.Request) string {
	d.count("dhcp", "boot-file")
	var arch boot.Arch
	if r.Client.Firmware != "" {
		arch = r.Client.Firmware.Arch()
	}
	view, err := d.Fleet.Meet(r.MAC, arch)
	if err != nil {
		return ""
	}
	d.Fleet.Netboot(view, host.Netboot{UUIDs: r.UUIDs, FromROM: !r.Client.RunsScripts})
	switch {
	case view.Plan == boot.Disk:
		d.Fleet.Note(r.MAC, timeline.KindToDisk, fmt.Sprintf("%s firmware asked on %s, and was left to its disk", r.Client.Firmware, r.MAC))
	case view.Plan == boot.Ignore:
		d.Fleet.Note(r.MAC, timeline.KindIgnored, "asked to boot, and was ignored")
	case r.Client.RunsScripts:
		d.Fleet.Restarted(view)
		d.Fleet.Note(r.MAC, timeline.KindIPXE, "iPXE asked, and was offered its script")
		return d.URL() + boot.ScriptPath(r.MAC)
	default:
		return d.offerLoader(view, r)
	}
	return ""
}

func (d DHCP) offerLoader(view fleet.View, r dhcp.Request) string {
	file, err := d.LoaderFile(view, r.Client)
	if err != nil {
		d.Fleet.Note(r.MAC, timeline.KindNoLoader, err.Error())
		return ""
	}
	d.Fleet.Restarted(view)
	d.Fleet.Note(r.MAC, timeline.KindOffer, fmt.Sprintf("%s firmware asked, and was offered %s", r.Client.Firmware, strings.TrimPrefix(file, d.URL()+loaderPrefix)))
	return file
}

// Located lets fetches from an address that another server gave out reach the
// right timeline.
func (d DHCP) Located(r dhcp.Request) {
	if h, known := d.Fleet.Brief(r.MAC); known {
		d.IPAM.Locate(h.MACs, r.Address)
	}
	d.Fleet.Note(r.MAC, timeline.KindLease, "took "+r.Address.String())
}

// Offer implements dhcp.Leases.
func (d DHCP) Offer(r dhcp.Request) (dhcp.Lease, error) {
	d.count("dhcp", "discover")
	var assignment ipam.Assignment
	subnet, err := d.subnet(r)
	if err == nil {
		assignment, err = d.IPAM.Offer(d.client(r, subnet), r.Address)
	}
	if err != nil {
		if r.Client != nil {
			_, _ = d.Fleet.Meet(r.MAC, "") // without room for a host, the log alone tells
		}
		d.Fleet.Note(r.MAC, timeline.KindNoLease, err.Error())
	}
	return d.lease(subnet, assignment), err
}

// Grant implements dhcp.Leases.
func (d DHCP) Grant(ctx context.Context, r dhcp.Request) (dhcp.Lease, error) {
	d.count("dhcp", "request")
	subnet, err := d.subnet(r)
	if err != nil {
		return dhcp.Lease{}, err
	}
	assignment, err := d.IPAM.Grant(ctx, d.client(r, subnet), r.Address)
	if errors.Is(err, lease.ErrWrongAddress) {
		err = dhcp.ErrWrongAddress
	}
	if err == nil && r.Client == nil {
		d.Fleet.Note(r.MAC, timeline.KindSystem, "a running system took "+r.Address.String())
	}
	return d.lease(subnet, assignment), err
}

// Settings implements dhcp.Leases.
func (d DHCP) Settings(r dhcp.Request) (dhcp.Lease, error) {
	subnet, err := d.subnetOf(r.Address)
	return d.lease(subnet, ipam.Assignment{Address: r.Address}), err
}

// Release implements dhcp.Leases.
func (d DHCP) Release(_ context.Context, r dhcp.Request) { d.IPAM.Release(r.MAC, r.Address) }

// Decline implements dhcp.Leases.
func (d DHCP) Decline(_ context.Context, r dhcp.Request) { d.IPAM.Decline(r.MAC, r.Address) }

// subnet finds the client's network. A renewal is unicast and passes no relay,
// so only its address tells (RFC 2131 section 4.3.2).
func (d DHCP) subnet(r dhcp.Request) (config.Subnet, error) {
	if r.Relay.IsValid() {
		return d.subnetOf(r.Relay)
	}
	if subnet, err := d.subnetOf(r.Address); err == nil && r.Renewing {
		return subnet, nil
	}
	return d.config().Subnets()[0], nil
}

func (d DHCP) subnetOf(address netip.Addr) (config.Subnet, error) {
	subnet, ok := d.config().SubnetOf(address)
	if !ok {
		return subnet, fmt.Errorf("%s is in no subnet that bootd serves: add its network to `dhcp.subnets` in bootd.yaml", address)
	}
	return subnet, nil
}

func (d DHCP) client(r dhcp.Request, subnet config.Subnet) ipam.Client {
	h, _ := d.Fleet.Brief(r.MAC)
	return ipam.Client{MAC: r.MAC, Subnet: subnet, MACs: h.MACs, Ordered: h.Ordered, Booting: r.Client != nil}
}

func (d DHCP) lease(subnet config.Subnet, a ipam.Assignment) dhcp.Lease {
	cfg := d.config()
	l := dhcp.Lease{
		Address:  netip.PrefixFrom(a.Address, subnet.CIDR.Bits()),
		Duration: cfg.DHCP.LeaseTime,
		Gateway:  subnet.Gateway,
		DNS:      cfg.Network.DNS,
		NTP:      cfg.Network.NTP,
		Hostname: a.Hostname,
	}
	if c := ClusterOf(d.Fleet.Site(), d.IPAM.Membership(a.Hostname)); c != nil {
		l.Domain = c.Domain()
	}
	return l
}
