package site

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/profiles"
)

// reserveAll asks the IPAM for each host's name and address, and holds the hosts
// that do not get them. It gives the hosts whose last profile may not be right any more.
func (b *builder) reserveAll(hosts []*source) (changed []*candidate) {
	requests := ipam.Requests{Profiles: make([]ipam.Request, len(hosts)), Unreadable: b.broken}
	files := make(map[string]string, len(hosts))
	candidates := make([]*candidate, len(hosts))
	for i, s := range hosts {
		if s.built.quietAt == 0 || s.built.quietAt < max(s.revision, b.sharedRevision) {
			h := b.layer(s, s.kept.settings)
			candidates[i] = h
			s.request = &ipam.Request{
				Profile: s.stem(), MACs: h.MACs, Role: h.Role, Cluster: h.Cluster, Hostname: h.Hostname, IP: h.IP, Needs: h.pool, Pool: h.groupPool,
				Incomplete: len(h.holds) > 0, AnySubnet: slices.Contains(h.Waived, profiles.CheckAddress),
			}
		}
		requests.Profiles[i], files[s.request.Profile] = *s.request, s.file
	}
	b.retry = false
	for i, got := range b.reserve(requests) {
		s, h := hosts[i], candidates[i]
		if h == nil {
			if got == (ipam.Reservation{Hostname: s.built.profile.Hostname, IP: s.built.profile.IP}) {
				continue
			}
			h = b.layer(s, s.kept.settings)
		}
		changed = append(changed, h)
		h.Hostname, h.IP, h.unnumbered = got.Hostname, got.IP, got.Unnumbered
		if got.Unnumbered && len(h.holds) == 0 {
			b.holdUnnumbered(h, got.StoreDown)
		}
		if got.NameRival != nil && !got.Unnumbered {
			b.fail(h, "hostname", condition.New(condition.Hostname, h.Hostname+" belongs to "+files[got.NameRival.Profile], "give this host another"))
		}
		fault := got.BadAddress
		if got.AddressRival != nil {
			fault = condition.New(condition.Address, h.IP.String()+" belongs to "+files[got.AddressRival.Profile], "give this host another")
		}
		if fault.Code != "" {
			b.fail(h, "ip", fault)
			h.IP = netip.Addr{}
		} else if h.IP.IsValid() {
			b.warnOfAddress(h)
		}
	}
	return changed
}

func (b *builder) holdUnnumbered(h *candidate, storeDown error) {
	b.retry = true
	if storeDown != nil {
		b.hold(h, "group", "the host gets no number from its pool until the store works")
		return
	}
	b.hold(h, "group", fmt.Sprintf("every address in %s is taken: widen ip in %s, or give this host an ip of its own", h.pool.Addresses, h.pool.Addresses.File))
}

// warnOfAddress reports what may be wrong with an address that the host has been given.
func (b *builder) warnOfAddress(h *candidate) {
	subnet, inside := b.cfg.SubnetOf(h.IP)
	if !inside && b.cfg.Network.CIDR.IsValid() {
		b.fail(h, "ip", ipam.Outside(b.cfg, h.IP)) // The profile waives it.
		return
	}
	if !inside {
		subnet = b.cfg.Subnets()[0] // Offline, bootd's own network may be unknown.
	}
	if bits := h.source.kept.settings.PrefixLength(); bits != 32 && inside && bits != subnet.CIDR.Bits() {
		b.note(h, *h.faultAt("ip", fmt.Sprintf("ip: /%d is not used, as the network is %s: leave the length out", bits, subnet.CIDR)), true)
	}
	if b.cfg.DHCP.Mode != config.ModeServer && !h.IPFromDHCP && !subnet.Gateway.IsValid() && h.Role.Installs() {
		b.note(h, *h.faultAt("ip", fmt.Sprintf("ip: %s is static and its network has no gateway, and a node needs a default route: set the gateway in %s, or add ip_from: dhcp",
			h.IP, config.FileName)), true)
	}
}
