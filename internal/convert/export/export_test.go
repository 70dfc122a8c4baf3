package export

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/config"
)

func TestCellsStayText(t *testing.T) {
	for value, want := range map[string]string{
		"": "", "cp0": "cp0", "S4EVNF0M": "S4EVNF0M", "198.18.0.11": "198.18.0.11", "00:11:22:33:44:55": "00:11:22:33:44:55",
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@A1": "'@A1", "\t\r =1": "'=1", "＝1": "'＝1", "'x": "''x",
		"00123": "'00123", "1E10": "'1E10", "12345678901234567890": "'12345678901234567890", "1-2": "'1-2", "1:30": "'1:30",
		"MAR1": "'MAR1", "Sep-2": "'Sep-2", "TRUE": "'TRUE", "R640": "'R640", "192.168.100.200": "'192.168.100.200",
		"a;=1+1": `"a;'=1+1"`, "a,\"b\"\n=1": `"a,""b"" =1"`,
	} {
		if got := cell(value); got != want {
			t.Errorf("%q gave %s, want %s", value, got, want)
		}
	}
}

func serverSite(hosts ...Host) Site {
	address := netip.MustParseAddr
	for i := range hosts {
		hosts[i].MACs = []boot.MAC{{2, 0, 0, 0, 0, byte(i)}}
	}
	return Site{Hosts: hosts, Config: &config.Config{
		Address: address("198.18.0.105"),
		Network: config.Network{CIDR: netip.MustParsePrefix("198.18.0.0/24"), Gateway: address("198.18.0.110")},
		DHCP:    config.DHCP{Mode: config.ModeServer, Range: config.Range{First: address("198.18.0.100"), Last: address("198.18.0.110")}},
		Cluster: &config.Cluster{Name: "okd", BaseDomain: "example.com"},
	}}
}

func TestPoolsLeaveOutWhatIsSpokenFor(t *testing.T) {
	site := serverSite(Host{IP: netip.MustParseAddr("198.18.0.106")}, Host{IP: netip.MustParseAddr("198.18.0.100")})
	result, err := Write("dhcpd", site, Options{})
	if err != nil || !strings.Contains(result.Files[0].Text, "{\n  range 198.18.0.101 198.18.0.104;\n  range 198.18.0.107 198.18.0.109;\n  option") ||
		!strings.Contains(fmt.Sprint(result.Notes), "dhcp.mode: off") {
		t.Errorf("got %v, %v", result, err)
	}
}

func TestABadNameFromAStampIsLeftOut(t *testing.T) {
	ip := netip.MustParseAddr("198.18.0.11")
	site := serverSite(Host{Role: boot.RoleWorker, Hostname: "a..b-", IP: ip})
	site.Addresses, site.Pointers = map[string]netip.Addr{"a..b-": ip}, map[netip.Addr][]string{ip: {"a..b-"}}
	for _, format := range []string{"dnsmasq", "kea", "dhcpd", "bind", "ansible"} {
		result, err := Write(format, site, Options{})
		if err != nil || strings.Contains(fmt.Sprint(result.Files), "a..b") || !strings.Contains(fmt.Sprint(result.Notes), "no DNS name") {
			t.Errorf("%s gave %v, %v", format, result, err)
		}
	}
}
