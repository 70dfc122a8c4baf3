//go:build real

package rootfs

import (
	"bytes"
	"cmp"
	"fmt"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/lab/image"
)

// networkManager is the directory that Debian's package is unpacked in.
type networkManager string

func unpackNetworkManager(t *testing.T) networkManager {
	t.Helper()
	dir, err := image.NetworkManager(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return networkManager(dir)
}

func (nm networkManager) command(t *testing.T, input, program string, args ...string) *exec.Cmd {
	libraries := filepath.Join(string(nm), "usr/lib/x86_64-linux-gnu")
	cmd := exec.CommandContext(t.Context(), filepath.Join(libraries, "ld-linux-x86-64.so.2"),
		append([]string{"--library-path", libraries, filepath.Join(string(nm), program)}, args...)...)
	cmd.Stdin, cmd.Env = strings.NewReader(input), []string{"LC_ALL=C"}
	return cmd
}

// run fails on a warning too.
func (nm networkManager) run(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	var warnings bytes.Buffer
	cmd := nm.command(t, input, program, args...)
	cmd.Stderr = &warnings
	out, err := cmd.Output()
	if err != nil || warnings.Len() > 0 {
		t.Fatalf("%s: %v: %s\n%s", cmd, err, &warnings, input)
	}
	return string(out)
}

// profile holds a keyfile's values by section.key.
type profile map[string]string

func readProfile(text string) profile {
	p, section := profile{}, ""
	for line := range strings.Lines(strings.ToLower(text)) {
		if key, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			p[section+"."+key] = value
		} else if strings.HasPrefix(line, "[") {
			section = strings.Trim(line, "[]\n")
		}
	}
	return p
}

// expect takes key=value pairs. An empty value must be absent.
func (p profile) expect(t *testing.T, pairs ...string) {
	t.Helper()
	for _, pair := range pairs {
		if key, want, _ := strings.Cut(pair, "="); p[key] != want {
			t.Errorf("%s is %q, want %q, in %v", key, p[key], want, p)
		}
	}
}

func (p profile) expectAddress(t *testing.T, static bool) {
	t.Helper()
	if static {
		p.expect(t, "ipv4.method=manual", "ipv4.may-fail=false", "ipv4.address1=198.18.0.11/24,198.18.0.254", "ipv4.dns=198.18.0.53;198.18.0.54;")
	} else {
		p.expect(t, "ipv4.method=auto", "ipv4.may-fail=false", "ipv4.address1=")
	}
}

var lacp = []string{"bond.mode=802.3ad", "bond.miimon=100", "bond.lacp_rate=fast"}

// eachNetwork runs test on every mix of address, VLAN, MTU and bond. mtu is the
// pair that a link's profile must have.
func eachNetwork(t *testing.T, test func(t *testing.T, n boot.Network, mtu string)) {
	for mix := range 16 {
		n, mtu := boot.Network{Hostname: "cp0"}, ""
		if mix&1 != 0 {
			n.Address, n.Gateway = netip.MustParsePrefix("198.18.0.11/24"), netip.MustParseAddr("198.18.0.254")
			n.DNS = []netip.Addr{netip.MustParseAddr("198.18.0.53"), netip.MustParseAddr("198.18.0.54")}
		}
		if mix&2 != 0 {
			n.VLAN = 100
		}
		if mix&4 != 0 {
			n.MTU, mtu = 9000, "9000"
		}
		if mix&8 != 0 {
			n.Bond = &boot.Bond{Members: []boot.Port{{MAC: nicMAC(1)}, {Name: "eno2", MAC: nicMAC(2)}}, Mode: "802.3ad", Options: map[string]string{"lacp_rate": "fast", "miimon": "100"}}
		}
		name := fmt.Sprintf("static=%v,vlan=%d,mtu=%d,bond=%v", n.Address.IsValid(), n.VLAN, n.MTU, n.Bond != nil)
		t.Run(name, func(t *testing.T) { test(t, n, "ethernet.mtu="+mtu) })
	}
}

// parsed gives a host's keyfiles as NetworkManager writes them back, by ID.
func (nm networkManager) parsed(t *testing.T, n boot.Network) map[string]profile {
	t.Helper()
	profiles := map[string]profile{}
	for _, text := range keyfiles(t, nicMAC(1), n) {
		p := readProfile(nm.run(t, text, "usr/bin/nmcli", "--offline", "connection", "modify", "connection.stable-id", "parsed"))
		p.expect(t, "connection.stable-id=parsed", "connection.autoconnect=")
		for key, value := range readProfile(text) {
			p.expect(t, key+"="+value)
		}
		profiles[p["connection.id"]] = p
	}
	return profiles
}

func TestNetworkManagerReadsTheKeyfiles(t *testing.T) {
	nm := unpackNetworkManager(t)
	eachNetwork(t, func(t *testing.T, n boot.Network, mtu string) {
		profiles := nm.parsed(t, n)
		top, count := profiles["bootd"], 1
		vlan := []string{"connection.interface-name=vlan100", "vlan.parent=" + top["connection.uuid"]}
		switch {
		case n.Bond != nil:
			for i := range 2 {
				profiles["bootd-port"+strconv.Itoa(i)].expect(t, "connection.master=bond0", "connection.slave-type=bond",
					"connection.interface-name=", "ethernet.mac-address="+nicMAC(i+1).String(), mtu, "ipv4.method=")
			}
			top, count = profiles["bootd-bond"], 3
			top.expect(t, append(lacp, "connection.type=bond", "connection.interface-name=bond0", "ethernet.cloned-mac-address=52:54:00:aa:bb:01", mtu)...)
			vlan = []string{"connection.interface-name=bond0.100", "vlan.parent=bond0"}
		case n.VLAN == 0 && n.MTU == 0 && !n.Address.IsValid():
			if len(profiles) > 0 {
				t.Errorf("plain DHCP has %v", profiles)
			}
			return
		default:
			top.expect(t, "connection.type=ethernet", "connection.interface-name=", "ethernet.mac-address=52:54:00:aa:bb:01", mtu)
		}
		if n.VLAN != 0 {
			top.expect(t, "ipv4.method=disabled", "ipv6.method=disabled")
			top, count = profiles["bootd-vlan"], count+1
			top.expect(t, append(vlan, "connection.type=vlan", "vlan.id=100", mtu)...)
		}
		top.expectAddress(t, n.Address.IsValid())
		if !n.Address.IsValid() {
			top.expect(t, "ipv4.dhcp-client-id=mac")
		}
		if len(profiles) != count {
			t.Errorf("want %d profiles: %v", count, profiles)
		}
	})
}

// generated gives the profiles that the installer's initramfs makes, by
// interface name, or else by MAC.
func (nm networkManager) generated(t *testing.T, n boot.Network) map[string]profile {
	t.Helper()
	return nm.generatedFor(t, installer(0, n))
}

func machineOn(vlan int) boot.Machine {
	return boot.Machine{MAC: nicMAC(1), Server: "http://198.18.0.1:8080", VLAN: vlan}
}

func installer(vlan int, n boot.Network) boot.Linux {
	return boot.Installer(machineOn(vlan), boot.LiveImage{}, "http://198.18.0.1:8080/install/s", n)
}

func (nm networkManager) generatedFor(t *testing.T, linux boot.Linux) map[string]profile {
	t.Helper()
	out := nm.run(t, "", "usr/lib/NetworkManager/nm-initrd-generator", append([]string{"--stdout", "--sysfs-dir", t.TempDir(), "--", "rd.neednet=1"}, linux.Args...)...)
	profiles := map[string]profile{}
	for _, text := range strings.Split(out, "*** Connection")[1:] {
		p := readProfile(text)
		profiles[cmp.Or(p["connection.interface-name"], p["ethernet.mac-address"])] = p
	}
	return profiles
}

func TestInstallerUsesTheNICThatBooted(t *testing.T) {
	nm := unpackNetworkManager(t)
	eachNetwork(t, func(t *testing.T, n boot.Network, _ string) {
		profiles := nm.generated(t, n)
		only := profiles["52:54:00:aa:bb:01"]
		only.expect(t, "connection.type=ethernet", "connection.master=", "ethernet.mtu=")
		only.expectAddress(t, n.Address.IsValid() && n.VLAN == 0)
		if len(profiles) != 1 {
			t.Errorf("want one profile: %v", profiles)
		}
	})
}

func TestInstallerAndAnacondaTagThePXEVLAN(t *testing.T) {
	nm := unpackNetworkManager(t)
	check := func(t *testing.T, linux boot.Linux, static bool) {
		t.Helper()
		profiles := nm.generatedFor(t, linux)
		profiles["pxe0"].expect(t, "connection.type=ethernet", "ipv4.method=disabled", "ipv6.method=disabled")
		profiles["vlan100"].expect(t, "connection.type=vlan", "vlan.id=100", "vlan.parent=pxe0", "ethernet.mtu=")
		profiles["vlan100"].expectAddress(t, static)
		if len(profiles) != 2 {
			t.Errorf("want two profiles: %v", profiles)
		}
	}
	check(t, boot.KickstartDiscovery(machineOn(100), "/tree", false), false)
	eachNetwork(t, func(t *testing.T, n boot.Network, _ string) {
		n.VLAN = cmp.Or(n.VLAN, 200)
		check(t, installer(100, n), n.Address.IsValid() && n.VLAN == 100)
	})
}

func TestInstallerBondsEarly(t *testing.T) {
	nm := unpackNetworkManager(t)
	eachNetwork(t, func(t *testing.T, n boot.Network, mtu string) {
		n.Bond = &boot.Bond{Members: []boot.Port{{MAC: nicMAC(1)}, {Name: "eno2"}}, Mode: "802.3ad", Options: map[string]string{"lacp_rate": "fast", "miimon": "100"}, Early: true}
		profiles := nm.generated(t, n)
		top, count := profiles["bond0"], 3
		top.expect(t, append(lacp, "connection.type=bond", "ethernet.cloned-mac-address=52:54:00:aa:bb:01", mtu)...)
		for _, name := range []string{"bondport0", "eno2"} {
			profiles[name].expect(t, "connection.master="+top["connection.uuid"], "connection.slave-type=bond", "ipv4.method=")
		}
		if n.VLAN != 0 {
			top.expect(t, "ipv4.method=disabled", "ipv6.method=disabled")
			top, count = profiles["bond0.100"], 4
			top.expect(t, "vlan.id=100", "vlan.parent=bond0", mtu)
		}
		top.expectAddress(t, n.Address.IsValid())
		if len(profiles) != count {
			t.Errorf("want %d profiles: %v", count, profiles)
		}
	})
}

func TestBondWithoutThePXENICAndWithAnARPTarget(t *testing.T) {
	nm := unpackNetworkManager(t)
	n := boot.Network{Bond: &boot.Bond{
		Members: []boot.Port{{MAC: nicMAC(2)}, {MAC: nicMAC(3)}}, Mode: "active-backup", Early: true,
		Options: map[string]string{"arp_interval": "200", "arp_ip_target": "198.18.0.1"},
	}}
	installed, early := nm.parsed(t, n), nm.generated(t, n)
	for _, bond := range []profile{installed["bootd-bond"], early["bond0"]} {
		bond.expect(t, "bond.mode=active-backup", "bond.miimon=", "bond.arp_interval=200", "bond.arp_ip_target=198.18.0.1")
	}
	for _, pxe := range []profile{installed["bootd-pxe"], early["52:54:00:aa:bb:01"]} {
		pxe.expect(t, "ethernet.mac-address=52:54:00:aa:bb:01", "ipv4.method=disabled", "ipv6.method=disabled")
	}
}

func TestBondOptionsAreRefusedAsNetworkManagerRefusesThem(t *testing.T) {
	nm := unpackNetworkManager(t)
	for _, mode := range []string{"balance-rr", "active-backup", "802.3ad", "balance-tlb", "balance-alb"} {
		for _, options := range []string{
			"miimon=100 lacp_rate=fast", "miimon=100 lacp_rate=slow", "miimon=100 primary=eno1", "miimon=100 updelay=200",
			"miimon=0 downdelay=200", "arp_interval=100", "miimon=100 arp_ip_target=198.18.0.1", "arp_interval=100 arp_ip_target=198.18.0.1",
			"miimon=100 peer_notif_delay=150", "miimon=100 peer_notif_delay=200", "miimon=100 num_grat_arp=1 num_unsol_na=2",
		} {
			bond := boot.Bond{Members: []boot.Port{{MAC: nicMAC(1)}}, Mode: mode, Options: map[string]string{}}
			for option := range strings.FieldsSeq(options) {
				name, value, _ := strings.Cut(option, "=")
				bond.Options[name] = value
			}
			_, err := HostConfig(Host{MAC: nicMAC(1), Network: boot.Network{Bond: &bond}})
			keyfile := connection{id: "a", kind: "bond", general: []string{"interface-name=bond0"}, own: bond.DriverOptions()}.keyfile()
			out, refusal := nm.command(t, keyfile, "usr/bin/nmcli", "--offline", "connection", "modify", "connection.id", "b").CombinedOutput()
			if (err == nil) != (refusal == nil) {
				t.Errorf("%s %s: bootd says %v, NetworkManager says %s", mode, options, err, out)
			}
		}
	}
}
