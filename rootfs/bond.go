package rootfs

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/bootd/bootd/boot"
)

var bondOption = regexp.MustCompile(`^\w+=[\w.,:+-]+$`)

// checkOptions refuses the mixes for which NetworkManager drops the bond's whole
// profile. That would show only after the install, as a host with no network.
func checkOptions(bond boot.Bond) error {
	for _, option := range bond.DriverOptions() {
		if !bondOption.MatchString(option) {
			return fmt.Errorf("the bond option %q is not valid: write a name and one word, such as miimon: 100", option)
		}
	}
	has := func(name string) bool { return bond.Options[name] != "" }
	number := func(name string) int {
		n, _ := strconv.Atoi(bond.Options[name])
		return n
	}
	arp, miimon := number("arp_interval") > 0, number("miimon")
	adaptive := bond.Mode == "balance-tlb" || bond.Mode == "balance-alb"
	switch {
	case bond.Mode != "802.3ad" && (bond.Options["lacp_rate"] == "fast" || number("lacp_rate") > 0):
		return fmt.Errorf("the bond option lacp_rate needs mode 802.3ad, not %s: remove it or change the mode", bond.Mode)
	case bond.Mode != "active-backup" && !adaptive && has("primary"):
		return fmt.Errorf("the bond option primary does not work in mode %s: remove it or change the mode", bond.Mode)
	case arp && adaptive:
		return fmt.Errorf("the bond option arp_interval does not work in mode %s: use miimon", bond.Mode)
	case arp != has("arp_ip_target"):
		return errors.New("the bond options arp_interval and arp_ip_target need each other: set both or neither")
	case has("num_grat_arp") && has("num_unsol_na") && number("num_grat_arp") != number("num_unsol_na"):
		return errors.New("the bond options num_grat_arp and num_unsol_na are one setting: remove one")
	}
	for _, delay := range []string{"updelay", "downdelay", "peer_notif_delay"} {
		if number(delay) > 0 && miimon <= 0 {
			return fmt.Errorf("the bond option %s needs miimon: set that, or remove it", delay)
		}
	}
	if miimon > 0 && number("peer_notif_delay")%miimon != 0 {
		return fmt.Errorf("the bond option peer_notif_delay is no multiple of miimon: write one, such as %d", 2*miimon)
	}
	return nil
}
