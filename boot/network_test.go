package boot

import (
	"net/netip"
	"strings"
	"testing"
)

func TestNetworkArguments(t *testing.T) {
	address := netip.MustParsePrefix("198.18.0.11/24")
	dns := []netip.Addr{netip.MustParseAddr("198.18.0.53")}
	members := []Port{{Name: "eth0", MAC: machine.MAC}, {Name: "eno2"}}
	const plain = "BOOTIF=01-52-54-00-aa-bb-01 "
	const bond = "ifname=bondport0:52:54:00:aa:bb:01 bond=bond0:bondport0,eno2:mode=802.3ad "
	for want, network := range map[string]Network{
		plain + "ip=dhcp": {Address: address, DNS: dns, VLAN: 100, MTU: 9000},
		plain + "ip=198.18.0.11:::255.255.255.0:::none nameserver=198.18.0.53": {Address: address, DNS: dns, Bond: &Bond{Members: members}},
		bond + "ip=bond0:none:9000:52:54:00:aa:bb:01 vlan=bond0.7:bond0 ip=bond0.7:dhcp:9000:52:54:00:aa:bb:01": {
			VLAN: 7, MTU: 9000, Bond: &Bond{Members: members, Mode: "802.3ad", Early: true},
		},
		// What bond= cannot carry stays out of the script.
		bond + "ip=bond0:dhcp::52:54:00:aa:bb:01": {Bond: &Bond{
			Members: append(members, Port{Name: "a || shell"}), Mode: "802.3ad", Early: true,
			Options: map[string]string{"primary": "x'\nshell", "ad_actor_system": "02:00:00:00:00:01"},
		}},
	} {
		if got := strings.Join(network.args(machine), " "); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestTaggedPXEVLAN(t *testing.T) {
	m, address := machine, netip.MustParsePrefix("198.18.0.11/24")
	m.VLAN = 7
	const link = "BOOTIF=01-52-54-00-aa-bb-01 rd.bootif=0 ifname=pxe0:52:54:00:aa:bb:01 ip=pxe0:none vlan=vlan7:pxe0 "
	for want, linux := range map[string]Linux{
		"bootd.vlan=7":                   BuiltinDiscovery(m, "/k", "/i"),
		link + "ip=vlan7:dhcp bootd.url": KickstartDiscovery(m, "/tree", false),
		link + "ip=198.18.0.11:::255.255.255.0::vlan7:none coreos.": Installer(m, LiveImage{}, "", Network{VLAN: 7, Address: address}),
		link + "ip=vlan7:dhcp coreos.":                              Installer(m, LiveImage{}, "", Network{VLAN: 8, Address: address}),
	} {
		if got := strings.Join(linux.Args, " "); !strings.Contains(got, " "+want) {
			t.Errorf("no %q in %s", want, got)
		}
	}
}

func TestLargeBondFitsTheCommandLine(t *testing.T) {
	address := netip.MustParseAddr("192.168.100.100")
	network := Network{
		Address: netip.PrefixFrom(address, 24), Gateway: address, DNS: []netip.Addr{address, address, address},
		Hostname: strings.Repeat("h", 63), VLAN: 4094, MTU: 9000,
		Bond: &Bond{Mode: "802.3ad", Early: true, Options: map[string]string{"lacp_rate": "fast", "xmit_hash_policy": "layer3+4", "updelay": "2000"}},
	}
	for i := range byte(8) {
		network.Bond.Members = append(network.Bond.Members, Port{MAC: MAC{2, 0, 0, 0, 0, i}})
	}
	long := "/" + strings.Repeat("x", 120)
	line := strings.Join(Installer(machine, LiveImage{Rootfs: long}, machine.Server+long, network).Args, " ")
	if len(line) > 1700 || !strings.Contains(line, "bondport7:mode=802.3ad,lacp_rate=fast,updelay=2000,xmit_hash_policy=layer3+4 ") {
		t.Errorf("%d of x86's 2048 bytes: %s", len(line), line)
	}
}
