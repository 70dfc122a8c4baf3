package profiles

import (
	"net/netip"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

const named = "profiles/52-54-00-aa-bb-01.yaml"

var (
	mac1 = boot.MAC{0x52, 0x54, 0, 0xaa, 0xbb, 1}
	mac2 = boot.MAC{0x52, 0x54, 0, 0xaa, 0xbb, 2}
)

func effective(t *testing.T, file, text string, groups map[string]*Settings) Profile {
	t.Helper()
	s, err := ParseHost(file, []byte(text))
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	m, err := Merge(s, groups)
	if err != nil {
		t.Fatal(err)
	}
	return m.Profile
}

func TestEveryKey(t *testing.T) {
	got := effective(t, "profiles/a.yaml", `MAC: [5254.00AA.BB01, 525400aabb02]
role: Master
hostname: CP0.example.com
ip: 198.18.0.11/24
ip_from: DHCP
disk: {serial: 0012, path: /dev/disk/by-path/pci-0000:00:17.0-ata-1}
overwrite: yes
adopt: true
`, nil)
	want := Profile{File: "profiles/a.yaml", MACs: []boot.MAC{mac1, mac2}, Role: boot.RoleControlPlane, Hostname: "cp0.example.com",
		IP: netip.MustParseAddr("198.18.0.11"), IPFromDHCP: true, Disk: Disk{Path: "/dev/disk/by-path/pci-0000:00:17.0-ata-1", Serial: "0012"}, Overwrite: true, Adopt: true}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestNameGivesTheMAC(t *testing.T) {
	for _, name := range []string{"52-54-00-AA-BB-01.yaml", "52:54:00:aa:bb:01.yml", "5254.00aa.bb01.yaml", "525400aabb01.yaml", "52_54_00_aa_bb_01.yaml", "01-52-54-00-aa-bb-01.yaml"} {
		for _, text := range []string{"", "# later\n", "---\nrole:\n"} {
			if p := effective(t, name, text, nil); p.MACs[0] != mac1 || p.Role != boot.RoleDiscovery || p.Hostname != "discovery-aabb01" {
				t.Errorf("%s with %q: got %+v", name, text, p)
			}
		}
	}
}

func TestMACsThatLookLikeNumbers(t *testing.T) {
	for text, want := range map[string]string{"52:54:00:12:34:56": "52:54:00:12:34:56", "001122334455": "00:11:22:33:44:55", "5254001234e5": "52:54:00:12:34:e5"} {
		if got := effective(t, "a.yaml", "mac: "+text, nil).MACs[0].String(); got != want {
			t.Errorf("%s read as %s", text, got)
		}
	}
}

func TestFaults(t *testing.T) {
	for text, want := range map[string]string{
		"mac: 41135085296":                     "write the MAC in quotes",
		"mac: ff:ff:ff:ff:ff:ff":               "no NIC can have",
		"mac: 52:54:00:aa:bb:02":               "the file is named for 52:54:00:aa:bb:01",
		"mac: [525400aabb01, 5254.00aa.bb01]":  "listed twice",
		"role: wroker":                         `unknown role "wroker": use bootstrap`,
		"hostname: LocalHost.localdomain":      "every machine's name",
		"hostname: a_b":                        "not a hostname",
		"hostname: \"a\\nb\"":                  "not a hostname",
		"hostname: 198.18.0.1":                 "not a hostname",
		"hostname: " + strings.Repeat("a", 64): "longer than 63",
		"ip: 198.18.0.011":                     "without leading zeros",
		"disk: sda":                            "not a path under /dev",
		"disk: /dev/../etc/passwd":             "not a path under /dev",
		"disk: /dev/nvme0n1p2":                 "is a partition",
		"disk: {serial: }":                     "names no disk",
		"disk: {seriall: a}":                   `did you mean "serial"?`,
		"overwrite: maybe":                     "neither true nor false",
		"group: ../a":                          "not a group's name",
		"role:worker":                          "a space after the colon",
	} {
		_, err := ParseHost(named, []byte("# a host\n"+text))
		if f, ok := err.(*Fault); !ok || f.File != named || f.Line != 2 || !strings.Contains(f.Message, want) { //nolint:errorlint // The type is the promise.
			t.Errorf("%q: got %v, want line 2: %s", text, err, want)
		}
	}
	if _, err := ParseHost("a.yaml", []byte("role: worker")); err == nil || !strings.Contains(err.Error(), "names no MAC") {
		t.Errorf("got %v", err)
	}
	for _, text := range []string{"ip: 198.18.0.1", "hostname: a", "role: master"} {
		if _, err := ParseGroup("worker.yaml", []byte(text)); err == nil {
			t.Errorf("the worker group may not say %s", text)
		}
	}
}

func TestProbeOrderNamesWarn(t *testing.T) {
	for disk, want := range map[string]int{"/dev/sda": 1, "{path: /dev/nvme0n1}": 1, "/dev/vda": 0, "auto": 0, "/dev/disk/by-id/x": 0} {
		if s, err := ParseHost(named, []byte("disk: "+disk)); err != nil || len(s.Warnings()) != want {
			t.Errorf("%s: got %+v, %v", disk, s, err)
		}
	}
}

func TestLayers(t *testing.T) {
	groups := map[string]*Settings{}
	for file, text := range map[string]string{
		"all.yaml": "role: worker\noverwrite: true\ndisk: {serial: ALL}", "Master.yml": "disk: /dev/vda\nadopt: true", "rack.yaml": "role: master\noverwrite: false",
	} {
		s, err := ParseGroup(file, []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		groups[GroupName(file)] = s
	}
	for text, want := range map[string]Profile{
		"":                         {Role: boot.RoleWorker, Overwrite: true, Disk: Disk{Serial: "ALL"}},
		"group: Rack":              {Role: boot.RoleControlPlane, Adopt: true, Disk: Disk{Path: "/dev/vda"}, Group: "rack"},
		"role: ignore\ndisk: auto": {Role: boot.RoleIgnore, Overwrite: true, Disk: Disk{Auto: true}},
	} {
		want.File, want.MACs, want.Hostname = named, []boot.MAC{mac1}, string(want.Role)+"-aabb01"
		if got := effective(t, named, text, groups); !reflect.DeepEqual(got, want) {
			t.Errorf("%q:\ngot  %+v\nwant %+v", text, got, want)
		}
	}
}

func TestGuessMACs(t *testing.T) {
	got := GuessMACs(named, []byte("# mac: 52:54:00:00:00:09\nrole: [\nMac:\n  - \"52:54:00:aa:bb:02\nserial: 525400000008\n"))
	if !reflect.DeepEqual(got, []boot.MAC{mac1, mac2}) {
		t.Errorf("got %v", got)
	}
}

func machine(text string) *inventory.Inventory {
	return &inventory.Inventory{
		System: inventory.System{Vendor: text, Serial: text}, CPU: inventory.CPU{Model: text}, Errors: []string{text},
		Interfaces: []inventory.Interface{{Name: text, MAC: text}},
		Disks: []inventory.Disk{{Name: text, Model: text, Serial: text, SizeBytes: 120 << 30, Contents: inventory.Data,
			Links: []string{"/dev/disk/by-path/" + text}}},
	}
}

func TestDraftTakesARoleEitherWay(t *testing.T) {
	draft := string(Draft([]boot.MAC{mac1, mac2}, machine("S4EV")))
	if !strings.Contains(draft, "120 GiB (129 GB) SSD, model S4EV, serial S4EV, holds data") {
		t.Errorf("no disk in:\n%s", draft)
	}
	for _, text := range []string{draft + "role: worker\n", strings.ReplaceAll(draft, "role: discovery", "role: worker")} {
		if p := effective(t, "renamed.yaml", text, nil); p.Role != boot.RoleWorker || len(p.MACs) != 2 || p.Overwrite {
			t.Errorf("got %+v", p)
		}
		edited, err := Edit([]byte(text), Change{Role: boot.RoleIgnore})
		if err != nil || effective(t, named, string(edited), nil).Role != boot.RoleIgnore {
			t.Errorf("got %s, %v", edited, err)
		}
	}
	for _, text := range []string{draft + "role: worker\nrole: master\n", "role: discovery\nrole: worker\n"} {
		if _, err := ParseHost(named, []byte(text)); err == nil {
			t.Errorf("took two roles in:\n%s", text)
		}
	}
}

func TestDraftPicksTwinDisksByPath(t *testing.T) {
	draft := string(Draft([]boot.MAC{mac1}, &inventory.Inventory{Disks: []inventory.Disk{
		{Name: "sda", Serial: "0", Links: []string{"/dev/disk/by-id/usb-0", "/dev/disk/by-path/a"}}, {Name: "sdb", Serial: "0"}}}))
	if !strings.Contains(draft, "#disk: {path: /dev/disk/by-path/a}\n") || !strings.Contains(draft, "#disk: {path: /dev/sdb}\n") {
		t.Error(draft)
	}
}

func FuzzDraftKeepsMachineTextInert(f *testing.F) {
	for _, text := range []string{"", "S4EV", "a\nrole: worker", "a\radopt: true", "a\u2028adopt: true", "\u0085", `x"}, adopt: true #`, "\xff\x00", "\xff", "1e3", "a\u00a0b", strings.Repeat("x", 2<<20)} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		draft := string(Draft([]boot.MAC{mac1}, machine(text)))
		want := Profile{File: named, MACs: []boot.MAC{mac1}, Role: boot.RoleDiscovery, Hostname: "discovery-aabb01"}
		if got := effective(t, named, draft, nil); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v from:\n%s", got, draft)
		}
		got := effective(t, named, regexp.MustCompile(`(?m)^#([a-z])`).ReplaceAllString(draft, "$1"), nil)
		if got.Role != boot.RoleDiscovery || got.Adopt || got.Hostname != "node-aabb01" || got.Disk.Serial != "" && got.Disk.Serial != strings.TrimSpace(text) {
			t.Fatalf("uncommented, got %+v from:\n%s", got, draft)
		}
	})
}

func TestEdit(t *testing.T) {
	change := Change{Role: "master", Hostname: "007", IP: netip.MustParseAddr("198.18.0.11"), Disk: Disk{Serial: "a: #b"}}
	const added = "hostname: \"007\"\nip: 198.18.0.11\n"
	for before, want := range map[string]string{
		"": "role: control-plane\n" + added + "disk: {serial: \"a: #b\"}\n",
		"# rack 4\nRole: wroker # for now\ndisk:\n  path: /dev/sda\nadopt: true": "# rack 4\nrole: control-plane  # for now\ndisk: {serial: \"a: #b\"}\nadopt: true\n" + added,
	} {
		if got, err := Edit([]byte(before), change); err != nil || string(got) != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	if got, err := Edit([]byte("hostname: a\r\n"), Change{Role: boot.RoleWorker}); err != nil || string(got) != "hostname: a\r\nrole: worker\r\n" {
		t.Errorf("got %q, %v", got, err)
	}
	for _, bad := range []Change{{Role: "x"}, {Hostname: "a\nadopt: true"}, {IP: netip.IPv6Loopback()}, {Disk: Disk{Path: "sda"}}} {
		if got, err := Edit(nil, bad); err == nil {
			t.Errorf("%+v gave %q", bad, got)
		}
	}
	if _, err := Edit([]byte("\nrol: a\n"), change); err == nil || !strings.HasPrefix(err.Error(), "line 2: unknown key") {
		t.Errorf("got %v", err)
	}
}
