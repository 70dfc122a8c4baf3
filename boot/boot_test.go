package boot

import (
	"net/netip"
	"strings"
	"testing"
)

var machine = Machine{MAC: MAC{0x52, 0x54, 0, 0xaa, 0xbb, 1}, Arch: AMD64, Server: "http://198.18.0.1:8080"}

func TestParseMAC(t *testing.T) {
	for _, text := range []string{"52:54:00:aa:bb:01", "52-54-00-AA-BB-01", "5254.00aa.bb01", "525400AABB01"} {
		if mac, err := ParseMAC(text); mac != machine.MAC || mac.String() != "52:54:00:aa:bb:01" {
			t.Errorf("%s gave %s, %v", text, mac, err)
		}
	}
	for _, text := range []string{"", "52:54:00:aa:bb", "52:54:00:aa:bb:01:02:03", "41135085296", "52:54-00:aa:bb:01"} {
		if mac, err := ParseMAC(text); err == nil {
			t.Errorf("%q gave %s", text, mac)
		}
	}
}

func TestDecide(t *testing.T) {
	for state, want := range map[State]Plan{
		StateNew: Discovery, StateDiscovered: Discovery, StateHeld: Discovery, StateFailed: Discovery,
		StatePending: Install, StateInstalling: Install, StateInstalled: Disk, StateJoined: Disk,
	} {
		if got := Decide(Facts{State: state}); got != want {
			t.Errorf("%s boots %s, want %s", state, got, want)
		}
		if Decide(Facts{State: state, StoreDown: true}) != Ignore || Decide(Facts{State: state, Role: RoleIgnore}) != Ignore {
			t.Errorf("%s is not ignored", state)
		}
	}
}

func TestInstallerScripts(t *testing.T) {
	network := Network{
		Address: netip.MustParsePrefix("198.18.0.11/24"), Gateway: netip.MustParseAddr("198.18.0.254"),
		DNS: []netip.Addr{netip.MustParseAddr("198.18.0.53")}, Hostname: "cp0",
	}
	linux := Installer(machine, LiveImage{"/k", "/i", "/r"}, machine.Server+"/install/s", network)
	ipxe, grub := linux.IPXE(machine.Server), linux.GRUB()
	for _, arg := range []string{
		"BOOTIF=01-52-54-00-aa-bb-01", "rd.net.timeout.carrier=60", "ip=198.18.0.11::198.18.0.254:255.255.255.0:cp0::none",
		"nameserver=198.18.0.53", "coreos.live.rootfs_url=http://198.18.0.1:8080/r", "coreos.inst.install_dev=" + InstallDevice,
		"coreos.inst.ignition_url=http://198.18.0.1:8080/install/s/config.ign",
		"ignition.firstboot", "ignition.platform.id=metal", "ignition.config.url=http://198.18.0.1:8080/install/s/live.ign",
	} {
		if !strings.Contains(ipxe, " "+arg+" ") || !strings.Contains(grub, " '"+arg+"'") {
			t.Errorf("no %s in:\n%s\n%s", arg, ipxe, grub)
		}
	}
	// A UEFI kernel panics unless initrd= has the image's name, and a slow port
	// needs the downloads tried again.
	for _, line := range []string{"kernel http://198.18.0.1:8080/k initrd=main ", "initrd --name main http://198.18.0.1:8080/i || goto again"} {
		if !strings.Contains(ipxe, "\n"+line) {
			t.Errorf("no %q in:\n%s", line, ipxe)
		}
	}
}

func TestAnacondaRunsSSHOnlyWithKeys(t *testing.T) {
	for _, ssh := range []bool{true, false} {
		if script := KickstartDiscovery(machine, "/t", ssh).IPXE(machine.Server); strings.Contains(script, "inst.sshd") != ssh {
			t.Errorf("with keys: %v:\n%s", ssh, script)
		}
	}
}
