package agentconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/convert/importing"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

const firstProfile = "profiles/52-54-00-aa-bb-01.yaml"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sample(t testing.TB) string {
	data, err := os.ReadFile("testdata/agent-config.yaml")
	must(t, err)
	return string(data)
}

// newSite takes the names and contents of files in turn.
func newSite(t *testing.T, files ...string) string {
	dir := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(dir, "profiles", "groups"), 0o755))
	for pair := range slices.Chunk(files, 2) {
		must(t, os.WriteFile(filepath.Join(dir, pair[0]), []byte(pair[1]), 0o600))
	}
	return dir
}

func run(t *testing.T, dir, text string, dryRun bool) Report {
	t.Helper()
	report, err := Import(t.Context(), "-", strings.NewReader(text), dir, "", dryRun)
	must(t, err)
	return report
}

func profilesIn(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(filepath.Join(dir, "profiles"))
	must(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		if !entry.IsDir() {
			data, _ := os.ReadFile(filepath.Join(dir, "profiles", entry.Name()))
			files["profiles/"+entry.Name()] = string(data)
		}
	}
	return files
}

// remarks gives each leftover and problem as "LINE: TEXT", a line apiece.
func remarks(report Report) (text string) {
	for _, l := range report.Leftovers {
		for _, line := range l.Lines {
			text += fmt.Sprintf("\n%d: %s", line, l.Reason)
		}
	}
	for _, p := range report.Problems {
		text += fmt.Sprintf("\n%d: problem: %s", p.Line, p.Message)
	}
	return text
}

func has(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

// oneHost gives a file with a host on line 2, whose own keys start on line 5.
func oneHost(keys ...string) string {
	return "hosts:\n- interfaces:\n  - {name: a, macAddress: '52:54:00:aa:bb:01'}\n  - {name: b, macAddress: '52:54:00:aa:bb:02'}\n  " + strings.Join(keys, "\n  ") + "\n"
}

// withInterfaces gives a file whose NMState interfaces start on line 7.
func withInterfaces(entries ...string) string {
	return oneHost("networkConfig:", "  interfaces:", "  - "+strings.Join(entries, "\n    - "), "role: worker")
}

const static = "ipv4: {enabled: true, address: [{ip: 198.18.0.11, prefix-length: 24}]}"

func bondWith(keys string) string {
	return withInterfaces("{name: bond0, type: bond, " + static + ", link-aggregation: {" + keys + "}}")
}

func TestTheSample(t *testing.T) {
	dir := newSite(t)
	dry := run(t, dir, sample(t), true)
	if dry.Written || len(profilesIn(t, dir)) > 0 {
		t.Error("a dry run wrote")
	}
	report := run(t, dir, sample(t), false)
	if dry.Written = true; !reflect.DeepEqual(dry, report) {
		t.Errorf("the dry run gave %+v, and the import %+v", dry, report)
	}
	files := profilesIn(t, dir)
	has(t, files["profiles/52-54-00-aa-bb-11.yaml"], `mac: ["52:54:00:aa:bb:11", "52:54:00:aa:cc:11"]
role: control-plane
hostname: cp0
ip: 198.18.0.11
disk: {wwn_with_extension: "0x6b8ca3a0e7f1d2002c4a9b7e11f05d3a"}
adopt: true`)
	has(t, files["profiles/52-54-00-aa-bb-21.yaml"], `role: worker
hostname: w0
ip: 198.18.100.21
disk: {min_size_gb: 447, rotational: false}
network:
  vlan: 100
  mtu: 9000
  bond:
    members: ["52:54:00:aa:bb:21", "52:54:00:aa:bb:22"]
    mode: "802.3ad"
    options: {lacp_rate: fast, use_carrier: "1"}
`)
	has(t, files["profiles/52-54-00-aa-bb-31.yaml"], "role: discovery\ndisk: {path: /dev/sda}\n")
	var lines []int
	for _, l := range report.Leftovers {
		lines = append(lines, l.Lines...)
	}
	if want := []int{3, 5, 6, 8, 20, 27, 35, 37, 39, 46, 46, 47, 50, 59, 73, 77, 87, 97, 97, 97, 101}; !slices.Equal(lines, want) {
		t.Errorf("got %s", remarks(report))
	}

	must(t, os.WriteFile(filepath.Join(dir, config.FileName), []byte(report.Settings), 0o600))
	again := run(t, dir, sample(t), false)
	if again.Settings != "" || len(again.Hosts) != 3 || slices.ContainsFunc(again.Hosts, func(h Host) bool { return h.Action != Same }) {
		t.Errorf("a second import gave %+v", again)
	}
	cfg, err := config.Load(dir)
	must(t, err)
	snap := site.Load(dir, cfg)
	worker := snap.ByMAC[report.Hosts[1].MAC]
	if got := snap.Network(worker, worker.MACs[0], nil); fmt.Sprint(got.Address, got.Gateway, got.DNS, got.NTP) != "198.18.100.21/24 198.18.100.1 [198.18.0.53] [198.18.0.5]" {
		t.Errorf("the worker gets %+v", got)
	}
}

func TestNoKeyIsDroppedSilently(t *testing.T) {
	dir := newSite(t)
	lines := strings.SplitAfter(sample(t), "\n")
	// These lines are inside something that is listed whole.
	inside := []int{4, 21, 22, 23, 24, 26, 36, 40, 41, 43, 51, 52}
	for i, line := range lines {
		key := strings.TrimLeft(line, " ")
		if key == "" || key[0] == '-' || slices.Contains(inside, i+1) {
			continue
		}
		text := strings.Join(slices.Insert(slices.Clone(lines), i, strings.TrimSuffix(line, key)+"surprise: SECRET:1\n"), "")
		report := run(t, dir, text, true)
		_, after, _ := strings.Cut(remarks(report), fmt.Sprintf("\n%d: ", i+1))
		if !strings.Contains(after, "surprise") || strings.Contains(fmt.Sprint(report), "SECRET") {
			t.Errorf("a key on line %d gave %s", i+1, remarks(report))
		}
	}
}

func TestFormsOfAHost(t *testing.T) {
	const members = `members: ["52:54:00:aa:bb:01", "52:54:00:aa:bb:02"]`
	for name, c := range map[string]struct{ text, profile, remark string }{
		"no role":         {oneHost("hostname: n0"), "role: discovery\nhostname: n0\n", "2: the host has no role"},
		"master":          {oneHost("role: master"), "role: control-plane\nadopt", "2: the file does not say which MAC"},
		"blank hints":     {oneHost("rootDeviceHints: {deviceName: ''}"), "role: discovery\nadopt", "2: the host names no disk"},
		"serial of zeros": {oneHost("rootDeviceHints: {serialNumber: 0012}"), `disk: {serial: "0012"}`, ""},
		"short WWN":       {oneHost("rootDeviceHints: {wwn: 0x5000c500a1b2c3d4}"), `disk: {wwn: "0x5000c500a1b2c3d4"}`, ""},
		"model":           {oneHost("rootDeviceHints: {model: 'a, b: c}'}"), `disk: {model: "a, b: c}"}`, "5: these hints can match several"},
		"BMC":             {oneHost("bmc: {password: SECRET}"), "", "5: `bmc` is not carried over"},
		"DHCP":            {withInterfaces("{name: a, mtu: 9000, ipv4: {enabled: true, dhcp: true}}"), "worker\nnetwork:\n  mtu: 9000\n", "2: the host gets its address from a DHCP"},
		"DHCP and static": {withInterfaces("{name: a, ipv4: {dhcp: true, address: [{ip: 198.18.0.11, prefix-length: 24}]}}"), "worker\nadopt", "7: this address is not"},
		"IPv4 off":        {withInterfaces("{name: a, " + strings.Replace(static, "true", "false", 1) + "}"), "worker\nadopt", `7: the interface "a" is not`},
		"down":            {withInterfaces("{name: a, state: down, " + static + "}"), "worker\nadopt", "7: bootd switches no interface"},
		"IPv6 only":       {withInterfaces("{name: v, vlan: {id: 7, base-iface: a}, ipv6: {enabled: true, autoconf: true}}"), "worker\nnetwork:\n  vlan: 7\n", "7: the host has only IPv6"},
		"bridge":          {withInterfaces("{name: br0, type: linux-bridge, " + static + "}"), "ip: 198.18.0.11\n", `7: the address is on an interface of type "linux-bridge"`},
		"another MAC":     {withInterfaces("{name: a, mac-address: '02:00:00:00:00:09', " + static + "}"), "ip: 198.18.0.11\n", "7: this MAC is not the one"},
		"ports":           {bondWith("mode: 1, ports: [a, b]"), members + "\n    mode: \"1\"\n", ""},
		"slaves":          {bondWith("mode: active-backup, slaves: [a, b], options: {primary: a}"), members + "\n    mode: active-backup\nadopt", "7: the bond's `primary`"},
		"ports-config":    {bondWith("mode: 1, ports-config: [{name: a, priority: 5}, {name: b}]"), members, "7: `networkConfig.interfaces.link-aggregation.ports-config.priority`"},
		"unlisted member": {bondWith("mode: 1, port: [a, eno9]"), `members: ["52:54:00:aa:bb:01", eno9]`, `7: the bond's member "eno9" has no MAC`},
		"ARP":             {bondWith("mode: 1, port: [a, b], options: {arp_interval: 100, arp_ip_target: '10.0.0.1,10.0.0.2'}"), "arp_ip_target: 10.0.0.1}", "7: only the first"},
		"odd option":      {bondWith("mode: 1, port: [a, b], options: {balance-slb: true, all_slaves_active: delivered}"), `options: {all_slaves_active: "1"}`, "options.balance-slb` has no"},
		"SR-IOV":          {bondWith("mode: 1, port: ['sriov:a:0', 'sriov:b:0']"), "ip: 198.18.0.11\nadopt", "7: the bond is not carried over"},
		"bond's MAC": {withInterfaces("{name: bond0, mac-address: '52:54:00:aa:bb:01', " + static + ", link-aggregation: {mode: 1, port: [b, a]}}"),
			`mac: ["52:54:00:aa:bb:01", "52:54:00:aa:bb:02"]`, "7: bootd gives a bond the MAC of the NIC that boots"},
		"controller": {withInterfaces("{name: bond0, mtu: 1500, "+static+", link-aggregation: {mode: 1}}", "{name: a, controller: bond0, mtu: 9000}", "{name: b, controller: bond0}"),
			"mtu: 1500\n  bond:\n    " + members, "8: this MTU is not"},
		"default route": {oneHost("networkConfig:", "  routes: {config: [{destination: 0.0.0.0/0, next-hop-address: 198.18.0.1}]}",
			"  interfaces: [{name: b, ipv4: {address: [{ip: 10.0.0.1, prefix-length: 8}]}}, {name: a, "+static+"}]"), "ip: 198.18.0.11\n", `7: the interface "b" is not`},
		"IPv6 rendezvous": {oneHost("networkConfig: {interfaces: [{name: a, ipv6: {address: [{ip: 'fd00::1', prefix-length: 64}]}}]}") + "rendezvousIP: fd00:0::1\n",
			"role: control-plane\n", "6: bootd has no rendezvous host"},
	} {
		t.Run(name, func(t *testing.T) {
			// A host with no role must not get that of every host.
			dir := newSite(t, "profiles/groups/all.yaml", "role: worker\n")
			report := run(t, dir, c.text, false)
			has(t, remarks(report), c.remark)
			has(t, profilesIn(t, dir)[firstProfile], c.profile)
			if !report.Written || strings.Contains(fmt.Sprint(report, profilesIn(t, dir)), "SECRET") {
				t.Errorf("got %+v", report)
			}
		})
	}
}

func TestAProblemWritesNothing(t *testing.T) {
	const second = "- {hostname: n1, interfaces: [{name: a, macAddress: '52:54:00:aa:bb:03'}]}\n"
	for want, text := range map[string]string{
		"5: problem: hosts.role: \"bootstrap\" is not a choice":    oneHost("role: bootstrap") + second,
		`5: problem: hostname: "n_0" is not a hostname`:            oneHost("hostname: n_0") + second,
		`5: problem: hosts: unknown key "rootdevicehint": did you`: oneHost("rootDeviceHint: {wwn: a}") + second,
		`unknown key "serail"`:                                     oneHost("rootDeviceHints: {model: a, serail: b}") + second,
		"5: problem: hosts.rootdevicehints: expected keys":         oneHost("rootDeviceHints: /dev/sda") + second,
		`5: problem: disk.path: "/dev/sda1" is a partition`:        oneHost("rootDeviceHints: {deviceName: /dev/sda1}") + second,
		"is not a size in GB":                                      oneHost("rootDeviceHints: {minSizeGigabytes: 120G}") + second,
		"n1 belongs to the host on line 2":                         oneHost("hostname: n1") + second,
		"taken belongs to profiles/old.yaml":                       oneHost("hostname: taken") + second,
		"6: problem: 52:54:00:aa:bb:02 is on line 4 too":           oneHost("hostname: n0") + strings.Replace(second, ":03", ":02", 1),
		"6: problem: the host has no `interfaces`":                 oneHost("hostname: n0") + "- hostname: n1\n",
		"is not a MAC address":                                     oneHost("hostname: n0") + strings.Replace(second, ":03", ":0x", 1),
		"6: problem: mend or remove this file first":               oneHost("hostname: n0") + strings.Replace(second, ":03", ":08", 1),
		"needs the address alone":                                  withInterfaces("{name: a, ipv4: {address: [{ip: 198.18.0.11/24}]}}"),
		"2: problem: address: ":                                    withInterfaces("{name: a, " + strings.Replace(static, "198.18", "10.0", 1) + "}"),
		"is not a VLAN":                                            withInterfaces("{name: v, vlan: {id: 5000, base-iface: a}, " + static + "}"),
		"needs a `mode`":                                           bondWith("port: [a, b]"),
		`7: problem: network.bond.mode: "lacp" is not a choice`:    bondWith("mode: lacp, port: [a, b]"),
		"lacp_rate needs mode 802.3ad":                             bondWith("mode: 1, port: [a, b], options: {lacp_rate: fast}"),
		`1: problem: the kind is "NMStateConfig", not`:             "kind: NMStateConfig\n" + oneHost("role: worker"),
		"problem: the file lists no `hosts`":                       "apiVersion: v1\nbaseDomain: example.com\n",
	} {
		t.Run(want, func(t *testing.T) {
			dir := newSite(t, config.FileName, "network: {cidr: 198.18.0.0/24, gateway: 198.18.0.254}\n",
				"profiles/old.yaml", "{mac: '52:54:00:aa:bb:09', hostname: taken}", "profiles/52-54-00-aa-bb-08.yaml", "role: wroker")
			report := run(t, dir, text, false)
			has(t, remarks(report), want)
			if report.Written || len(profilesIn(t, dir)) != 2 {
				t.Errorf("wrote %v", profilesIn(t, dir))
			}
		})
	}
}

func TestAProfileIsNeverReplaced(t *testing.T) {
	const old = "{mac: '52:54:00:aa:bb:02', role: worker, hostname: mine}"
	dir := newSite(t, "profiles/old.yaml", old)
	report := run(t, dir, oneHost("role: worker", "hostname: theirs"), false)
	has(t, remarks(report), "2: profiles/old.yaml is kept, though this host differs from it in `hostname`")
	if files := profilesIn(t, dir); len(files) != 1 || files["profiles/old.yaml"] != old || report.Hosts[0].Action != Keep {
		t.Errorf("got %v and %+v", files, report)
	}

	// The second file appears between the check and the write.
	err := write(t.Context(), dir, []importing.Edit{{File: firstProfile}, {File: "profiles/old.yaml"}})
	if files := profilesIn(t, dir); err == nil || len(files) != 1 || files["profiles/old.yaml"] != old {
		t.Errorf("got %v and %v", files, err)
	}
}

func TestSettingsAreCompared(t *testing.T) {
	const agreeing = "network: {cidr: 198.18.0.0/24, gateway: 198.18.0.254, dns: 198.18.0.53, ntp: 198.18.0.5}\n" +
		"dhcp: {subnets: [{cidr: 198.18.100.0/24, gateway: 198.18.100.1}]}\n"
	for _, c := range []struct{ from, to, want string }{
		{"", "", ""},
		{"0.254", "0.1", "network:\n  cidr: 198.18.0.0/24\n  gateway: 198.18.0.254\n"},
		{"198.18.0.0/24", "198.18.0.0/23", "network:\n  cidr: 198.18.0.0/24\n  gateway: 198.18.0.254\n"},
		{"0.53", "0.54", "network:\n  dns: [198.18.0.53]\n"},
		{"0.5}", "0.6}", "network:\n  ntp: [198.18.0.6, 198.18.0.5]\n"},
		{"dns: 198.18.0.53, ntp: 198.18.0.5}", "ntp: 198.18.0.5}\ncluster: {name: okd, base_domain: example.com}", "network:\n  forwarders: [198.18.0.53]\n"},
		{"{subnets: [{cidr: 198.18.100.0/24, gateway: 198.18.100.1", "{mode: server, subnets: [{cidr: 10.1.0.0/24, gateway: 10.1.0.1, range: 10.1.0.5-10.1.0.9",
			"dhcp:\n  subnets:\n    - {cidr: 10.1.0.0/24, gateway: 10.1.0.1, range: 10.1.0.5-10.1.0.9}\n    - {cidr: 198.18.100.0/24, gateway: 198.18.100.1}\n"},
	} {
		dir := newSite(t, config.FileName, strings.Replace(agreeing, c.from, c.to, 1))
		if got := run(t, dir, sample(t), true).Settings; got != c.want {
			t.Errorf("with %s: got %q, want %q", c.to, got, c.want)
		}
	}
	disagreeing := strings.NewReplacer("198.18.100.", "198.18.0.", "      routes:\n        config:\n          - destination: 0.0.0.0/0",
		"      dns-resolver: {config: {server: 198.18.0.54}}\n      routes:\n        config:\n          - destination: 0.0.0.0/0").Replace(sample(t))
	has(t, remarks(run(t, newSite(t), disagreeing, true)), "77: this address has another prefix length or gateway", "92: these DNS servers are not those of line 46")
}

func TestSizeLimits(t *testing.T) {
	_, worker, _ := strings.Cut(sample(t), "  - hostname: w0\n")
	worker, _, _ = strings.Cut(worker, "  - interfaces:")
	text := "hosts:\n"
	for i := range 500 {
		own := strings.NewReplacer("aa:bb", fmt.Sprintf("%02x:%02x", i/250, i%250), "100.21", fmt.Sprintf("%d.%d", 100+i/250, 2+i%250))
		text += fmt.Sprintf("  - hostname: w%d\n%s", i, own.Replace(worker))
	}
	if report := run(t, newSite(t), text, true); len(report.Hosts) != 500 || len(report.Problems) > 0 {
		t.Errorf("got %d hosts and %v", len(report.Hosts), report.Problems)
	}
	_, err := Import(t.Context(), "-", strings.NewReader(text+strings.Repeat("\n", 1<<20)), newSite(t), "", true)
	has(t, fmt.Sprint(err), "larger than 1 MB")
}
