//go:build real

package packages

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/bootd/bootd/lab"
)

const mac = "52:54:00:aa:bb:01"

// unitCapabilities is CAP_NET_BIND_SERVICE and CAP_NET_RAW, as /proc prints them.
const unitCapabilities = "0000000000002400"

func TestUnderSystemd(t *testing.T) {
	t.Parallel()
	_, _, host := newBox(t)
	initramfs, err := images.Box(ctx, t.TempDir(), built(t, "*.deb"), "testdata/script.sh")
	must(t, err)
	guest, err := host.Start("qemu-system-x86_64", "-nodefaults", "-no-user-config", "-display", "none", "-serial", "stdio",
		"-cpu", lab.CPU, "-m", "1536", "-no-reboot", "-kernel", images.Kernel, "-initrd", initramfs, "-append", "console=ttyS0 quiet TERM=dumb")
	must(t, err)
	for _, line := range []string{
		"^bootd may now read /boot/vmlinuz-",
		"^sudo bootd init$",
		"^installed: inactive disabled bootd:bootd 750$",
		"^Looking for a DHCP server on eth0",
		"^healthz: 200$",
		`^process: bootd CapEff:\s+` + unitCapabilities + "$",
		`^Max open files\s+52428[78]\s`,
		`^hosts: \[\]$`,
		"the built-in discovery image is ready",
		"^without the token: 401$",
		"^with the token: 200$",
		"^runtime directory: bootd 700 1$",
		"^order after chown and a restart: stands$",
		"^order after kill -9: stands$",
		"^upgraded: active enabled$",
		"^order after the upgrade: stands$",
		"^order after a rollback: waits$",
		"^purged: inactive /var/lib/bootd/bootd.yaml /var/lib/bootd/state/bootd.db$",
	} {
		_, err := guest.Expect(ctx, line)
		must(t, err)
	}
	// The guest has no source of randomness, which the search for DHCP servers must bear.
	if guest.Count(`"level":"(warn|error)"|cannot look`) > 0 || guest.Count("^sudo bootd init$") != 1 {
		t.Error("bootd has complained, or the upgrade asked for another init")
	}
}

func TestDebDiscoversAMachine(t *testing.T) {
	t.Parallel()
	host := discover(t, filepath.Join(unpacked, "usr/bin/bootd"))
	for _, arch := range []string{"amd64", "arm64"} {
		agent := filepath.Join(t.TempDir(), arch)
		_, err := host.Run(ctx, "curl", "--fail", "--noproxy", "*", "--output", agent, "http://198.18.0.1:8080/agent/"+arch)
		must(t, err)
		contains(t, sh(t, `go version -m "$1"`, agent), "/inventory-agent\n", "GOARCH="+arch)
	}
}

func TestGoInstallDiscoversAMachine(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	sh(t, `git clone --quiet "$1" "$2"/clone && cd "$2"/clone && GOBIN="$2" CGO_ENABLED=0 go install ./cmd/bootd`, repository, dir)
	discover(t, filepath.Join(dir, "bootd"))
}

// jail runs bootd as the unit's user would, in a root that has only a kernel,
// bootd and setpriv: no Go, and no source.
const jail = `
root=$1 bootd=$2 kernel=$3 modules=$4 user=$5 capabilities=$6
cd "$root"
chmod 755 .
mkdir -p boot dev proc usr/bin "lib/modules/${modules##*/}"
cp --parents /usr/bin/setpriv $(ldd /usr/bin/setpriv | grep -o '/[^ ]*') .
cp "$bootd" usr/bin
cp "$kernel" boot
mount --bind -o ro "$modules" "lib/modules/${modules##*/}"
mount -t proc proc proc
exec env -i PATH=/usr/bin "$(command -v chroot)" . setpriv --reuid "$user" --regid "$user" --clear-groups --no-new-privs \
	--bounding-set "$capabilities" --inh-caps "$capabilities" --ambient-caps "$capabilities" bootd serve
`

// discover leaves bootd serving.
func discover(t *testing.T, bootd string) *lab.Host {
	l, network, host := newBox(t)
	unit, err := os.ReadFile(filepath.Join(unpacked, unitPath))
	must(t, err)
	granted := regexp.MustCompile(`(?m)^AmbientCapabilities=(.*)`).FindSubmatch(unit)[1]
	capabilities := "-all" + strings.ToLower(strings.ReplaceAll(" "+string(granted), " CAP_", ",+"))

	root := t.TempDir()
	must(t, os.Chmod(filepath.Dir(root), 0o755))
	site := filepath.Join(root, "var/lib/bootd")
	sh(t, `install -d -o "$2" -g "$2" -m 750 "$1" && echo "$3" >"$1"/bootd.yaml`, site, strconv.Itoa(serviceUser),
		"interface: eth0\ndhcp: {mode: server, range: 198.18.0.100-198.18.0.199}")
	server, err := host.Start("unshare", "--mount", "sh", "-ec", jail, "sh",
		root, bootd, images.Kernel, images.Modules, strconv.Itoa(serviceUser), capabilities)
	must(t, err)
	_, err = server.Expect(ctx, "the built-in discovery image is ready")
	must(t, err)
	checkUnprivileged(t, server.Pid)

	machine, err := l.Machine(lab.Hardware{
		Firmware: lab.UEFI, Serial: "LAB-0001", CPUs: 1, MemoryMiB: 1024, NICs: []lab.NIC{{MAC: mac, Network: network}},
	})
	must(t, err)
	must(t, machine.PowerOn())
	_, err = server.Expect(ctx, `"step":"inventory"`)
	must(t, err)
	machine.PowerOff()

	var details lab.Details
	must(t, json.Unmarshal([]byte(sh(t, `cd / && "$1" --dir "$2" show "$3" --json`, bootd, site, mac)), &details))
	if details.State != "discovered" || details.Inventory.System.Serial != "LAB-0001" {
		t.Errorf("got %+v", details)
	}
	return host
}

// checkUnprivileged holds each thread of a process to the unit's user and capabilities.
func checkUnprivileged(t *testing.T, pid int) {
	t.Helper()
	got := sh(t, `grep -hE '^(Uid|Gid|CapPrm|CapEff)' /proc/"$1"/task/*/status | sort -u`, strconv.Itoa(pid))
	ids := strings.Repeat(fmt.Sprint("\t", serviceUser), 4)
	if want := fmt.Sprintf("CapEff:\t%s\nCapPrm:\t%[1]s\nGid:%s\nUid:%[2]s", unitCapabilities, ids); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
