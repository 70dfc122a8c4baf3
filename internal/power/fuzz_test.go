package power

import (
	"regexp"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
)

func FuzzAddress(f *testing.F) {
	for _, text := range []string{"redfish://198.18.0.9/redfish/v1/Systems/1/", "redfish+http://[2001:db8::1]:80", "ipmi://bmc", "ipmi://a:0", "redfish://admin:word@bmc"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		u, err := parseAddress(text)
		if err != nil {
			return
		}
		if u.User != nil || u.Hostname() == "" || u.Scheme == "http" && !strings.HasPrefix(strings.ToLower(text), "redfish+http:") || u.Scheme == "ipmi" && u.Port() == "" {
			t.Errorf("%q leads to %s", text, u)
		}
	})
}

func FuzzBootEntries(f *testing.F) {
	f.Add("BootOrder: 0001\nBoot000A* UEFI PXEv4\tPciRoot(0x0)/MAC(525400aabb01,1)/IPv4(0.0.0.0)\n")
	f.Add("Boot0002  NIC\t/MAC(525400AABB01,1)\nBoot0003* NIC\t/MAC(525400aabb01,1)/IPv6([::])\nBoot$(a)* /MAC(525400aabb01\n")
	number := regexp.MustCompile(`^[0-9A-F]{4}$`)
	f.Fuzz(func(t *testing.T, listing string) {
		// The entry goes into a command line on the host.
		entry := pxeEntry(listing, boot.MAC{0x52, 0x54, 0, 0xaa, 0xbb, 1})
		if entry != "" && (!number.MatchString(entry) || !strings.Contains(strings.ToLower(listing), "525400aabb01")) {
			t.Errorf("took the entry %q", entry)
		}
	})
}
