package profiles

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

var (
	// bondModes are in the order of the kernel's numbers for them.
	bondModes   = []string{"balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb"}
	bondOptions = []string{
		"ad_actor_sys_prio", "ad_select", "ad_user_port_key", "all_slaves_active", "arp_all_targets", "arp_interval",
		"arp_ip_target", "arp_missed_max", "arp_validate", "downdelay", "fail_over_mac", "lacp_active", "lacp_rate",
		"lp_interval", "miimon", "min_links", "num_grat_arp", "num_unsol_na", "packets_per_slave", "peer_notif_delay",
		"primary", "primary_reselect", "resend_igmp", "tlb_dynamic_lb", "updelay", "use_carrier", "xmit_hash_policy",
	}
	interfaceName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]{0,14}$`)
	// Colons and commas separate the parts of dracut's bond= argument.
	parseBondOption = yamlfile.Matching(`^[A-Za-z0-9_.+-]{1,64}$`, "cannot go on a kernel command line: write one value, of letters, digits and _ . + -")
)

// networkSettings is one file's network key. What is nil is left to a lower layer.
type networkSettings struct {
	vlan, mtu     *int
	bonded, early *bool
	members       *[]string
	mode          string
	options       map[string]string
}

func (s *networkSettings) read(n *yamlfile.Node) error {
	return n.Read(yamlfile.Keys{
		"vlan": yamlfile.Into(&s.vlan, numberOrNone(1, 4094)),
		"mtu":  yamlfile.Into(&s.mtu, numberOrNone(576, 65535)),
		"bond": s.readBond,
	})
}

func numberOrNone(least, most int) func(string) (*int, error) {
	return func(s string) (*int, error) {
		if s == "0" || strings.EqualFold(s, "none") {
			return new(0), nil
		}
		n, err := strconv.Atoi(s)
		if err != nil || n < least || n > most {
			return nil, fmt.Errorf("%s is not a number from %d to %d: write one, or none", yamlfile.Show(s), least, most)
		}
		return &n, nil
	}
}

func (s *networkSettings) readBond(n *yamlfile.Node) error {
	s.bonded = new(true)
	switch {
	case n.IsMapping():
		return n.Read(yamlfile.Keys{
			"members": s.readMembers,
			"mode":    yamlfile.Into(&s.mode, parseBondMode),
			"options": s.readOptions,
			"early":   yamlfile.Into(&s.early, parseSwitch),
		})
	case n.IsList():
		return s.readMembers(n)
	}
	text, _ := n.Text()
	switch on, err := yamlfile.Bool(text); {
	case on, strings.EqualFold(text, "auto"):
		s.members = new([]string)
	case err == nil, strings.EqualFold(text, "none"):
		s.bonded = new(false)
	default:
		return n.Errorf("%s is not a bond: write auto, none, a list such as [eno1, eno2], or {members, mode, options, early}", yamlfile.Show(text))
	}
	return nil
}

func (s *networkSettings) readMembers(n *yamlfile.Node) error {
	s.members = new([]string)
	if text, _ := n.Text(); strings.EqualFold(text, "auto") {
		return nil
	}
	if err := yamlfile.Append(s.members, parseMember)(n); err != nil {
		return err
	}
	if len(*s.members) == 0 {
		return n.Errorf("names no NIC: list the members, or write auto")
	}
	for i, member := range *s.members {
		if slices.Contains((*s.members)[:i], member) {
			return n.Errorf("%s is listed twice: correct or remove one", member)
		}
	}
	return nil
}

func parseMember(s string) (string, error) {
	if mac, err := boot.ParseMAC(s); err == nil && mac.IsUnicast() {
		return mac.String(), nil
	}
	if !interfaceName.MatchString(s) {
		return "", fmt.Errorf("%s is neither an interface's name nor a MAC: write a list such as [eno1, eno2]", yamlfile.Show(s))
	}
	return s, nil
}

func parseBondMode(s string) (string, error) {
	if i, err := strconv.Atoi(s); err == nil && i >= 0 && i < len(bondModes) {
		return bondModes[i], nil
	}
	return yamlfile.Choice(bondModes...)(s)
}

func (s *networkSettings) readOptions(n *yamlfile.Node) error {
	s.options = map[string]string{}
	keys := yamlfile.Keys{}
	for _, name := range bondOptions {
		keys[name] = func(n *yamlfile.Node) error {
			var value string
			err := yamlfile.Into(&value, parseBondOption)(n)
			s.options[name] = value
			return err
		}
	}
	for _, entry := range n.Entries() {
		if strings.EqualFold(entry.Name(), "mode") {
			return entry.Errorf("is not an option: write it beside options, under bond")
		}
	}
	return n.Read(keys)
}

func (s *networkSettings) apply(to *Network) {
	override(&to.VLAN, s.vlan)
	override(&to.MTU, s.mtu)
	switch {
	case s.bonded == nil:
	case !*s.bonded:
		to.Bond = nil
	default:
		bond := cmp.Or(to.Bond, &Bond{Mode: "802.3ad"})
		override(&bond.Members, s.members)
		override(&bond.Early, s.early)
		bond.Mode, bond.Options = cmp.Or(s.mode, bond.Mode), merged(bond.Options, s.options)
		to.Bond = bond
	}
}

// monitorLinks turns on miimon unless a monitor is set: without one, a bond
// keeps sending on a dead link.
func (b *Bond) monitorLinks() {
	if b.Options["miimon"] == "" && cmp.Or(b.Options["arp_interval"], "0") == "0" {
		b.Options = merged(b.Options, map[string]string{"miimon": "100"})
	}
}
