package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/convert/sheet"
	"github.com/bootd/bootd/lab/loopback"
)

const exportedCluster = "interface: lo\ndhcp: {mode: off}\nnetwork: {gateway: 127.0.0.254}\ndiscovery: {image: kickstart}\n" +
	"cluster: {name: okd, base_domain: example.com}\n"

func (s shell) hasNot(output string, unwanted ...string) {
	s.Helper()
	for _, text := range unwanted {
		if strings.Contains(output, text) {
			s.Errorf("%q in:\n%s", text, output)
		}
	}
}

func TestAnInstalledHostIsExportedAsInstalled(t *testing.T) {
	sh, site := serving(t)
	m := site.NewMachine()
	m.Drop("role: worker\nhostname: w0\nip: 127.0.0.11\n", boot.StatePending)
	m.Install()
	site.Write("profiles/"+m.MAC.Dashes()+".yaml", "role: control-plane\nhostname: other\nip: 127.0.0.12\n")
	site.Write("profiles/02-00-00-00-00-01.yaml", "role: worker\nhostname: rival\nip: 127.0.0.11\n")
	site.Write("profiles/groups/gpu.yaml", "role: worker\nhostname: gpu{n}\nip: 127.0.0.21-127.0.0.29\n")
	site.Write("profiles/02-00-00-00-00-02.yaml", "group: gpu\n")

	const reserved = "dhcp-host=52:54:00:aa:bb:01,id:*,127.0.0.11,w0\ndhcp-host=02:00:00:00:00:02,id:*,127.0.0.21,gpu1\n"
	sh.hasNot(sh.ok("export dnsmasq", reserved, site.URL+"/boot.ipxe"), "other\n", "rival")
	sh.hasNot(sh.ok("export dnsmasq --mode proxy", reserved), "dhcp-boot", "dhcp-range")
	sh.hasNot(sh.ok("export ansible", "group_gpu:\n      hosts:\n        gpu1:\n"), "control_plane")
	for _, format := range []string{"dnsmasq", "kea", "dhcpd", "ansible", "csv"} {
		if first := sh.ok("export " + format); first != sh.ok("export "+format) {
			t.Errorf("%s differs from run to run", format)
		}
	}
	for command, want := range map[string]string{
		"export haproxy":                         "no cluster",
		"export bind":                            "--out",
		"export kea --mode server":               "proxy or off",
		"export kea --range 10.0.0.1-10.0.0.9":   "127.0.0.0/8",
		"export kea --range 127.0.0.9-127.0.0.5": "no range",
	} {
		sh.fails(command, want)
	}

	site.Stop()
	status, stdout, stderr := sh.run("export", "dnsmasq")
	if sh.has(stdout+stderr, reserved, "note: bootd is not running"); status != 0 || strings.Contains(stdout, "note:") {
		t.Errorf("status %d with %s", status, stdout)
	}
	sh.write("bootd.yaml", "interface: nope0\n")
	sh.fails("export dnsmasq", "not running", "nope0")
}

func TestTheBalancerLosesBootstrapOnceItIsComplete(t *testing.T) {
	t.Parallel()
	site := loopback.NewSite(t)
	sh := shell{T: t, dir: site.Dir}
	site.Write("bootd.yaml", exportedCluster)
	for i, role := range []string{"bootstrap", "control-plane"} {
		site.Write(fmt.Sprintf("profiles/02-00-00-00-00-0%d.yaml", i), fmt.Sprintf("role: %s\nhostname: n%d\nip: 127.0.0.2%[2]d\n", role, i))
	}
	sh.hasNot(sh.ok("export haproxy", "n0 127.0.0.20:6443", "n0 127.0.0.20:22623", "n1 127.0.0.21:443", "/readyz", "timeout check 10s", "accept if { src 127.0.0.21 }\n  tcp-request connection reject\n"), "20:443")
	site.Write("state/recovery.json", `{"format":2,"records":{"milestones":{"`+loopback.ClusterID+`/bootstrap-complete":"2026-01-01T00:00:00Z"}}}`)
	sh.hasNot(sh.ok("export haproxy", "n1 127.0.0.21:6443"), "n0")

	out := filepath.Join(t.TempDir(), "zones")
	sh.ok("export bind --serial 7 --zone-dir /var/named --out "+out, `include "/var/named/named.conf.bootd"`)
	for name, want := range map[string]string{"named.conf.bootd": `"/var/named/db.okd.example.com"`, "db.0.0.127.in-addr.arpa": "invalid. 7 "} {
		data, _ := os.ReadFile(filepath.Join(out, name))
		sh.has(string(data), want)
	}
}

func TestASheetGoesOutAndComesBack(t *testing.T) {
	sh, site := serving(t)
	installed, found := site.NewMachine(), site.NewMachine()
	installed.Hardware.Disks[0].Serial = "00123;=1"
	installed.Drop("role: worker\ndisk: {serial: \"00123;=1\"}\n", boot.StatePending)
	installed.Install()
	found.Hardware.System.Vendor, found.Hardware.System.Serial = "=HYPERLINK(\"é\")\n", "1E10"
	found.Discover()

	sh.stdin = sh.ok("export csv", "\ufeffmac,", `"'=HYPERLINK(""é"")",,'1E10,`)
	sh.ok("import csv -", "New: 0. Updated: 0. The same already: 1.", "Row 3 is skipped")
	sh.stdin = strings.NewReplacer("bb:02,,,", "bb:02,cp0,master,", ",worker,", ",bootstrap,").Replace(sh.stdin)
	sh.ok("import csv - --dry-run --update", "role bootstrap (was worker)", "nothing was written")
	sh.ok("import csv -", "New: 1.", "role worker (the sheet has bootstrap)", "--update")
	sh.ok("import csv - --update --json", `"written": true`, `"action": "update"`)
	sh.ok("export csv", "bb:02,cp0,control-plane,")
	if d := installed.Detail(); d.State != boot.StateInstalled || d.Order != nil || d.Role != boot.RoleWorker {
		t.Errorf("the import disturbed an installed host: %+v", d)
	}

	sh.stdin = "mac,role\n02:00:00:00:00:01,worker\n5.25E+11,worker\n"
	status, _, stderr := sh.run("import", "csv", "-")
	if sh.has(stderr, "row 3", "format the column as text", "nothing was written"); status != 1 {
		t.Errorf("status %d", status)
	}
	sh.fails("import csv missing.csv", "missing.csv", "cannot be read")
}

func TestASheetsImportTellsWhichDisksAGroupExposes(t *testing.T) {
	t.Parallel()
	site := loopback.NewSite(t)
	site.Write("profiles/groups/scratch.yaml", "overwrite: true\n")
	site.Write("profiles/groups/rescue.yaml", "boot: always\n")
	site.Write("profiles/groups/rescue.ipxe", "#!ipxe\nshell\n")
	sh := shell{T: t, dir: site.Dir, stdin: "mac,role,group\n02:00:00:00:00:01,worker,\n02:00:00:00:00:02,worker,scratch\n" +
		"02:00:00:00:00:03,ignore,scratch\n02:00:00:00:00:04,,rescue\n"}
	sh.ok("import csv - --dry-run", "may be lost with no further question [02:00:00:00:00:02, 02:00:00:00:00:04]")

	sh.stdin += strings.Repeat(" ", sheet.MaxSize)
	sh.fails("import csv -", "larger than 16 MiB")
}
