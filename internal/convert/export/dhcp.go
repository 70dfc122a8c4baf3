package export

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

// How a DHCP server tells an iPXE that can run a host's script: by the user
// class of bootd's loaders, or by the features that it lists in option 175.
const (
	loaderClass = "Tinkerbell"
	ipxeHTTP    = 19
	ipxeBzImage = 24
	ipxeEFI     = 36
)

// dhcpPlan is what any of the three DHCP servers is to say.
type dhcpPlan struct {
	// whole is false beside bootd as a proxy, where the server has its own
	// subnets and pools and must name no boot file.
	whole bool
	// nextServer is true when a signed GRUB needs that field even so.
	nextServer bool
	subnets    []subnet
	exceptions []exception
}

type subnet struct {
	config.Subnet
	reserved []Host
}

// exception is some machines whose loaders are not the site's.
type exception struct {
	name    string
	macs    []boot.MAC
	loaders []Loader
}

func (s subnet) mask() net.IP { return net.IP(net.CIDRMask(s.CIDR.Bits(), 32)) }

func (e *exporter) planDHCP() (dhcpPlan, error) {
	mode := cmp.Or(e.Mode, e.Config.DHCP.Mode)
	if e.Mode != "" && mode != config.ModeProxy && mode != config.ModeOff {
		return dhcpPlan{}, fmt.Errorf("bootd cannot be in mode %q beside another DHCP server: use proxy or off", mode)
	}
	if wanted := cmp.Or(e.Mode, config.ModeOff); mode == config.ModeServer || mode != e.Config.DHCP.Mode {
		e.note("before this is in force, set `dhcp.mode: %s` in %s with no `range`, and restart bootd", wanted, config.FileName)
	}
	plan := dhcpPlan{whole: mode != config.ModeProxy}
	for _, s := range e.Config.Subnets() {
		plan.subnets = append(plan.subnets, subnet{Subnet: s})
	}
	e.reserve(plan.subnets)
	if !plan.whole {
		if len(e.Ranges) > 0 {
			return plan, fmt.Errorf("beside a proxy the server keeps its own pools: leave out --range, or add --mode %s", config.ModeOff)
		}
		e.note("as a proxy, bootd names the boot files itself, so this has reservations only; --mode off gives a whole config")
		plan.nextServer = e.Config.SecureBoot || slices.ContainsFunc(e.Hosts, func(h Host) bool { return h.SecureBoot })
		return plan, nil
	}
	if err := e.setRanges(plan.subnets); err != nil {
		return plan, err
	}
	for _, s := range plan.subnets {
		if !s.Range.First.IsValid() {
			e.note("%s has no pool, so a machine without a reservation gets no address there: add --range FIRST-LAST", s.CIDR)
		}
		if !s.Gateway.IsValid() {
			e.note("%s has no gateway in %s, so none is named", s.CIDR, config.FileName)
		}
	}
	if e.Config.Discovery.IgnoreUnknown {
		e.note("this names a loader to every machine, in spite of `discovery.unknown: ignore`; bootd then sends an unknown one on to its disk")
	}
	plan.exceptions = e.exceptions()
	return plan, nil
}

func subnetOf(subnets []subnet, address netip.Addr) *subnet {
	if i := slices.IndexFunc(subnets, func(s subnet) bool { return s.IsHost(address) }); i >= 0 {
		return &subnets[i]
	}
	return nil
}

func (e *exporter) reserve(subnets []subnet) {
	for _, h := range e.Hosts {
		switch s := subnetOf(subnets, h.IP); {
		case s != nil:
			s.reserved = append(s.reserved, h)
		case h.IP.IsValid():
			e.note("%s has no reservation, as %s is in none of the site's subnets", h.MACs[0], h.IP)
		case h.Role.Installs():
			e.note("%s has no reservation, as it has no address: add `ip:` to its profile", h.MACs[0])
		}
	}
	for _, s := range subnets {
		slices.SortFunc(s.reserved, func(a, b Host) int { return a.IP.Compare(b.IP) })
	}
}

func (e *exporter) setRanges(subnets []subnet) error {
	var given []*subnet
	for _, text := range e.Ranges {
		first, last, err := yamlfile.Range(strings.TrimSpace(text))
		s := subnetOf(subnets, first)
		switch {
		case err != nil || s == nil || !s.IsHost(last):
			return fmt.Errorf("--range %q is no range in one of the site's subnets: give its first and last address in a network such as %s, with a dash between", text, subnets[0].CIDR)
		case slices.Contains(given, s):
			return fmt.Errorf("--range %s is the second in %s: give one for each subnet", text, s.CIDR)
		}
		s.Range, given = config.Range{First: first, Last: last}, append(given, s)
	}
	return nil
}

// pools gives a subnet's range without the addresses that are spoken for, as
// bootd itself passes over them. dhcpd would lease out even a reserved one.
func (e *exporter) pools(s subnet) []config.Range {
	var taken []netip.Addr
	for _, h := range s.reserved {
		taken = append(taken, h.IP)
	}
	for _, use := range e.Config.Taken() {
		taken = append(taken, use.Addr)
	}
	slices.SortFunc(taken, netip.Addr.Compare)
	var pools []config.Range
	rest := s.Range
	for _, address := range taken {
		if !rest.Contains(address) {
			continue
		}
		if address != rest.First {
			pools = append(pools, config.Range{First: rest.First, Last: address.Prev()})
		}
		rest.First = address.Next()
	}
	if rest.Contains(rest.First) {
		pools = append(pools, rest)
	}
	return pools
}

func (e *exporter) exceptions() (all []exception) {
	for _, h := range e.Hosts {
		if slices.Equal(h.Loaders, e.Loaders) {
			continue
		}
		i := slices.IndexFunc(all, func(x exception) bool { return slices.Equal(x.loaders, h.Loaders) })
		if i < 0 {
			i, all = len(all), append(all, exception{name: fmt.Sprint("bootd-own", len(all)+1), loaders: h.Loaders})
		}
		all[i].macs = append(all[i].macs, h.MACs...)
	}
	return all
}

// offered gives the loaders that have a file, and notes why the others have none.
func (e *exporter) offered(loaders []Loader) (offered []Loader) {
	for _, l := range loaders {
		if l.File == "" {
			e.note("some firmware gets no boot file: %s", l.Missing)
		} else {
			offered = append(offered, l)
		}
	}
	return offered
}

func (e *exporter) leaseSeconds() int { return int(e.Config.DHCP.LeaseTime.Seconds()) }

// setting is an option that every subnet gets, by its name in Kea and dhcpd.
type setting struct {
	name  string
	code  int
	value string
}

func (e *exporter) settings(s subnet) []setting {
	settings := []setting{
		{"domain-name-servers", 6, join(e.Config.Network.DNS, ",")},
		{"ntp-servers", 42, join(e.Config.Network.NTP, ",")},
	}
	if s.Gateway.IsValid() {
		settings = append(settings, setting{"routers", 3, s.Gateway.String()})
	}
	settings = append(settings, setting{"domain-name", domainOption, e.subnetDomain()})
	return slices.DeleteFunc(settings, func(s setting) bool { return s.value == "" })
}

const domainOption = 15

// subnetDomain is that of a machine without a profile, or "".
func (e *exporter) subnetDomain() string {
	if c, _ := e.Config.Find(""); c != nil {
		return c.Domain()
	}
	return ""
}

// ownDomain gives a host's domain if that is not its subnet's, or "".
func (e *exporter) ownDomain(h Host) string {
	if h.Domain == e.subnetDomain() {
		return ""
	}
	return h.Domain
}

// quoted gives the value as dnsmasq and dhcpd want it.
func (s setting) quoted() string {
	if s.code == domainOption {
		return `"` + s.value + `"`
	}
	return s.value
}
