package site

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/profiles"
)

// settleMACs decides which version of each host's file is in force. A MAC stays
// with the file that has it. Two files that come for it at once are both
// refused, since the wrong guess would install the wrong system.
func (b *builder) settleMACs(files []*source) {
	files = slices.DeleteFunc(slices.Clone(files), func(s *source) bool { return s.wanted() == nil })
	holders := make(map[boot.MAC]*source, len(files))
	comers := map[boot.MAC][]*source{}
	for _, s := range files {
		for _, mac := range s.wanted().settings.MACs() {
			if holders[mac] == nil && s.kept != nil && slices.Contains(s.kept.settings.MACs(), mac) {
				holders[mac] = s
			} else {
				comers[mac] = append(comers[mac], s)
			}
		}
	}
	var refused []*source
	for _, s := range files {
		if mac, rival := rivalOf(s, holders, comers); rival != nil {
			refused = append(refused, s)
			b.refuse(s, mac, rival)
		} else {
			b.keep(s, s.wanted())
		}
	}
	// A refused edit falls back to the last good version, unless another file has
	// taken up a MAC that the edit let go.
	for _, s := range refused {
		if s.kept != nil && slices.ContainsFunc(s.kept.settings.MACs(), func(mac boot.MAC) bool {
			return slices.ContainsFunc(append(comers[mac], holders[mac]), func(other *source) bool {
				return other != nil && other != s && other.kept != nil && slices.Contains(other.kept.settings.MACs(), mac)
			})
		}) {
			b.keep(s, nil)
		}
	}
}

func rivalOf(s *source, holders map[boot.MAC]*source, comers map[boot.MAC][]*source) (boot.MAC, *source) {
	for _, mac := range s.wanted().settings.MACs() {
		if holder := holders[mac]; holder != nil {
			if holder != s {
				return mac, holder
			}
			continue
		}
		for _, other := range comers[mac] {
			if other != s {
				return mac, other
			}
		}
	}
	return boot.MAC{}, nil
}

func (b *builder) refuse(s *source, mac boot.MAC, rival *source) {
	wanted := s.wanted().settings
	p := Problem{File: s.file, Line: wanted.Line("mac"), MACs: wanted.MACs(),
		Message: fmt.Sprintf("mac: %s is also in %s: keep one file for each machine", mac, rival.file)}
	if s.kept != nil {
		p.MACs = s.kept.settings.MACs()
	}
	b.problems = append(b.problems, p)
}

// claim is a value of a key that only one host may have.
type claim struct {
	Key, Value string
}

func (h *host) claims() []claim {
	if !h.IP.IsValid() {
		return []claim{{"hostname", h.Hostname}}
	}
	return []claim{{"hostname", h.Hostname}, {"ip", h.IP.String()}}
}

// contest records who has a claim that two hosts make. The last good files
// cannot tell that after a restart, as both are valid.
type contest struct {
	Claim claim
	Owner boot.MAC
}

const contestsFile = "contested.json"

var claimChecks = map[string]profiles.Check{"hostname": profiles.CheckHostname, "ip": profiles.CheckAddress}

// settleClaims leaves each hostname and address with the host that has it from
// a pool or had it, or else gives it to the first by file name, and blocks the
// others.
func (b *builder) settleClaims(hosts []*host) {
	claims := make([][]claim, len(hosts))
	winners := make(map[claim]*host, 2*len(hosts))
	for i, h := range hosts {
		claims[i] = h.claims()
		for _, c := range claims[i] {
			if rival := winners[c]; rival == nil || slices.Contains(h.seated, c.Key) ||
				slices.Contains(h.MACs, b.owners[c]) && !slices.Contains(rival.seated, c.Key) {
				winners[c] = h
			}
		}
	}
	b.owners = make(map[claim]boot.MAC, len(winners))
	var contests []contest
	for i, h := range hosts {
		for _, c := range claims[i] {
			winner := winners[c]
			if winner == h {
				b.owners[c] = h.MACs[0]
				continue
			}
			contests = append(contests, contest{c, winner.MACs[0]})
			b.fail(h, c.Key, claimChecks[c.Key], fmt.Sprintf("%s belongs to %s: give this host another", c.Value, winner.File))
			if c.Key == "ip" {
				h.IP = netip.Addr{}
			}
		}
	}
	var record []byte
	if len(contests) > 0 {
		record, _ = json.Marshal(contests) // Strings and MACs always encode.
	}
	if !bytes.Equal(record, b.contested) {
		b.contested = record
		b.save(contestsFile, record)
	}
}

// checkAddresses blocks hosts whose address cannot work. Such an address is
// taken out of the profile, so that DHCP never reserves it.
func (b *builder) checkAddresses(hosts []*host) {
	subnets, taken := b.cfg.Subnets(), b.cfg.Taken()
	for _, h := range hosts {
		if !h.IP.IsValid() {
			continue
		}
		// Offline, bootd's own network may be unknown; it is then the only guess.
		subnet := subnets[max(0, slices.IndexFunc(subnets, func(s config.Subnet) bool { return s.CIDR.Contains(h.IP) }))]
		if message := addressFault(h.IP, subnet, taken); message != "" {
			// Only an address that is on another network can be right after all.
			if !b.fail(h, "ip", profiles.CheckAddress, message) || !subnet.CIDR.IsValid() || subnet.CIDR.Contains(h.IP) {
				h.IP = netip.Addr{}
			}
			continue
		}
		if bits := h.source.kept.settings.PrefixLength(); bits != 32 && subnet.CIDR.IsValid() && bits != subnet.CIDR.Bits() {
			b.report(h, "ip", "ip", fmt.Sprintf("/%d is not used, as the network is %s: leave the length out", bits, subnet.CIDR), true)
		}
		if b.cfg.DHCP.Mode == config.ModeServer || h.IPFromDHCP || subnet.Gateway.IsValid() || !h.Role.Installs() {
			continue
		}
		b.report(h, "ip", "ip", fmt.Sprintf("%s is static and its network has no gateway, so the host could reach no registry: set the gateway in %s, or add ip_from: dhcp",
			h.IP, config.FileName), true)
	}
}

func addressFault(ip netip.Addr, subnet config.Subnet, taken []config.Use) string {
	for _, used := range taken {
		if used.Addr == ip {
			return fmt.Sprintf("%s is %s: give this host another", ip, used.By)
		}
	}
	switch {
	case !subnet.CIDR.IsValid():
	case !subnet.CIDR.Contains(ip):
		return fmt.Sprintf("%s is outside %s and every other subnet: choose an address inside, or add its network to dhcp.subnets in %s", ip, subnet.CIDR, config.FileName)
	case !subnet.IsHost(ip):
		return fmt.Sprintf("%s is the network or broadcast address of %s: give this host another", ip, subnet.CIDR)
	}
	return ""
}
