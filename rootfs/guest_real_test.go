//go:build real

package rootfs

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
)

// packGuest writes an initramfs of the unpacked packages, with only the modules
// that the guest loads, under the files in $2.
const packGuest = `
cd "$1"
modules=$(echo usr/lib/modules/*)
cp boot/vmlinuz-* "$3/kernel"
{
	find . -path ./boot -prune -o ! -name '*.ko' -print
	grep -E '^[^:]*/(virtio_pci|virtio_net|8021q|bonding)\.ko:' "$modules/modules.dep" | tr -s ': ' '\n' | sort -u | sed "s|^|$modules/|"
} | cpio --quiet --create --format newc --owner 0:0 >"$3/initrd"
cd "$2"
find . | cpio --quiet --create --format newc --owner 0:0 >>"$3/initrd"
`

// One guest plays two hosts: a bond with DHCP on its VLAN, and a NIC with a
// static address on another.
func TestNetworkManagerBringsUpTheKeyfiles(t *testing.T) {
	nm, overlay, dir := unpackNetworkManager(t), t.TempDir(), t.TempDir()
	script, err := os.ReadFile("testdata/network-guest.sh")
	if err != nil {
		t.Fatal(err)
	}
	write := func(name string, data []byte, perm os.FileMode) {
		t.Helper()
		path := filepath.Join(overlay, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, data, perm); err != nil {
			t.Fatal(err)
		}
	}
	write("init", script, 0o755)
	for nic, network := range map[int]boot.Network{
		// The NIC that booted comes last, so the bond cannot get its MAC by chance.
		1: {VLAN: 100, MTU: 9000, Bond: &boot.Bond{
			Members: []boot.Port{{MAC: nicMAC(2)}, {MAC: nicMAC(1)}}, Mode: "active-backup", Options: map[string]string{"miimon": "100"},
		}},
		3: {VLAN: 200, Address: netip.MustParsePrefix("198.51.100.11/24")},
	} {
		for name, text := range keyfiles(t, nicMAC(nic), network) {
			write(fmt.Sprintf("etc/NetworkManager/system-connections/%d-%s", nic, name), []byte(text), 0o600)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	if out, err := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", packGuest, "bash", string(nm), overlay, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}

	args := []string{
		"-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot", "-m", "1024",
		"-kernel", dir + "/kernel", "-initrd", dir + "/initrd", "-append", "console=ttyS0 quiet panic=-1",
	}
	for _, nic := range []int{2, 1, 3, 9} {
		args = append(args, "-netdev", fmt.Sprintf("hubport,id=n%d,hubid=0", nic),
			"-device", fmt.Sprintf("virtio-net-pci,netdev=n%d,mac=%s,romfile=", nic, nicMAC(nic)))
	}
	out, err := exec.CommandContext(ctx, "qemu-system-x86_64", args...).CombinedOutput()
	for _, want := range []string{
		"bond0 52:54:00:aa:bb:01 9000 ",
		"bond0.100 52:54:00:aa:bb:01 9000 198.18.0.11/24",
		"vlan200 52:54:00:aa:bb:03 1500 198.51.100.11/24",
		"profiles bootd bootd-bond bootd-port0 bootd-port1 bootd-vlan bootd-vlan",
		"failover 52:54:00:aa:bb:01",
	} {
		if err != nil || !strings.Contains(string(out), "SAW "+want+"\r\n") {
			t.Fatalf("the guest did not see %q: %v\n%s", want, err, out)
		}
	}
}
