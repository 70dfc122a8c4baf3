package config

import (
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
)

const testKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f op@example.com"

var (
	addr   = netip.MustParseAddr
	prefix = netip.MustParsePrefix
)

func load(t *testing.T, text string) (*Config, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, FileName), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return Load(dir)
}

func mustLoad(t *testing.T, text string) *Config {
	t.Helper()
	c, err := load(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func same(t *testing.T, got *Config, want Config) {
	t.Helper()
	if want.lines, want.text = got.lines, got.text; !reflect.DeepEqual(*got, want) {
		t.Errorf("got  %+v\nwant %+v", *got, want)
	}
}

func TestDefaults(t *testing.T) {
	want := Config{DHCP: DHCP{Mode: ModeProxy, LeaseTime: 12 * time.Hour}, HTTPPort: 8080,
		Admin: netip.MustParseAddrPort("127.0.0.1:8081"), Discovery: Discovery{Image: ImageAuto}}
	c, err := Load(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	same(t, c, want)
	for _, want.Interface = range []string{"", "eth1", "no", "eth0.10", `a"#b`} {
		same(t, mustLoad(t, string(Starter(want.Interface))), want)
	}
}

func TestStarterWorksUncommented(t *testing.T) {
	c := mustLoad(t, regexp.MustCompile(`(?m)^#([a-z]|  )`).ReplaceAllString(string(Starter("eth1")), "$1"))
	if err := c.Resolve([]netip.Prefix{prefix("198.18.0.1/24")}); err != nil || c.DHCP.Mode != ModeServer || c.Cluster == nil {
		t.Fatalf("got %+v, %v", c, err)
	}
}

func TestEverySetting(t *testing.T) {
	same(t, mustLoad(t, `Interface: eth1
network: {cidr: 198.18.0.1/24, gateway: 198.18.0.254/24, dns: [198.18.0.53, 198.18.0.54], ntp: 198.18.0.123, vlan: 4094}
dhcp:
  mode: SERVER
  range: 198.18.0.100 - 198.18.0.199
  lease_time: 2d
  subnets:
    - {cidr: 198.51.100.0/24, range: 198.51.100.50-198.51.100.99, gateway: 198.51.100.1}
http: {port: 80}
admin: {listen: "localhost:9000"}
discovery: {image: builtin, kernel: /boot/vmlinuz, modules: /lib/modules/6.1/}
ssh_authorized_keys: [`+testKey+`]
install: {checks: warn, reboot: manual, build: 9.0.20250510-0}
cluster: {name: OKD, base_domain: example.com., release: 4.19.0-okd-scos.19, api_address: 198.18.0.2, ingress_address: 198.18.0.3, apps_domain: apps.example.org}
`), Config{
		Interface: "eth1",
		Network:   Network{prefix("198.18.0.0/24"), addr("198.18.0.254"), []netip.Addr{addr("198.18.0.53"), addr("198.18.0.54")}, []netip.Addr{addr("198.18.0.123")}, nil, 4094},
		DHCP: DHCP{ModeServer, Range{addr("198.18.0.100"), addr("198.18.0.199")}, 48 * time.Hour,
			[]Subnet{{prefix("198.51.100.0/24"), Range{addr("198.51.100.50"), addr("198.51.100.99")}, addr("198.51.100.1")}}},
		HTTPPort: 80, Admin: netip.MustParseAddrPort("127.0.0.1:9000"),
		Discovery: Discovery{ImageBuiltin, "/boot/vmlinuz", "/lib/modules/6.1", false},
		SSHKeys:   []string{testKey}, Install: Install{true, true, "9.0.20250510-0"},
		Cluster: &Cluster{
			Name: "okd", BaseDomain: "example.com", Release: "4.19.0-okd-scos.19", ControlPlanes: 3,
			APIAddress: addr("198.18.0.2"), IngressAddress: addr("198.18.0.3"), AppsDomain: "apps.example.org",
		},
	})
	for _, word := range []string{"off", "false"} {
		if mode := mustLoad(t, "dhcp: {mode: "+word+"}").DHCP.Mode; mode != ModeOff {
			t.Errorf("mode %s read as %s", word, mode)
		}
	}
}

func TestFaults(t *testing.T) {
	const server = "dhcp:\n  mode: server\n"
	for text, want := range map[string]string{
		"interface: a\nintrface: b":                                               `2: unknown key "intrface": did you mean "interface"?`,
		"dhcp: server":                                                            "1: dhcp: expected keys",
		"dhcp:\n  mode: relay":                                                    `2: dhcp.mode: "relay" is not a choice: use proxy, server or off`,
		"dhcp:\n  range: 198.18.0.5-198.18.0.9":                                   "2: dhcp.range: bootd hands out no addresses in mode proxy",
		server + "  range: 198.18.0.5-9":                                          "3: dhcp.range: \"198.18.0.5-9\" is not a range",
		server + "  range: 198.18.0.9-198.18.0.5":                                 "3: dhcp.range: \"198.18.0.9-198.18.0.5\" ends before",
		server + "  range: 198.18.0.9-198.18.1.5":                                 "3: dhcp.range: 198.18.0.9-198.18.1.5 is outside 198.18.0.0/24",
		server + "  range: 198.18.0.9-198.18.0.255":                               "3: dhcp.range: 198.18.0.9-198.18.0.255 holds the network or broadcast",
		server + "  lease_time: 0":                                                "3: dhcp.lease_time:",
		server + "  subnets:\n  - cidr: 198.18.0.0/16":                            "4: dhcp.subnets[0].cidr: 198.18.0.0/16 overlaps 198.18.0.0/24",
		server + "  subnets:\n  - gateway: 10.0.0.1":                              "4: dhcp.subnets: a subnet has no cidr",
		"network:\n  gateway: 10.0.0.1":                                           "2: network.gateway: 10.0.0.1 is not a host address in 198.18.0.0/24",
		"network:\n  cidr: 10.0.0.0/8":                                            "2: network.cidr: interface",
		"network:\n  dns:\n  - 1.1.1.1\n  - ::1":                                  "4: network.dns: \"::1\" is not an IPv4 address",
		"network: {vlan: 0}":                                                      `1: network.vlan: "0" is not a VLAN`,
		"network: {vlan: 4095}":                                                   `1: network.vlan: "4095" is not a VLAN`,
		"http: {port: 65536}":                                                     "1: http.port:",
		"\nhttp: {port: 8081}":                                                    "2: http.port: http.port and admin.listen both use port 8081",
		"admin:\n  tls: {cert: a.pem}":                                            "2: admin.tls: needs both cert and key",
		"admin:\n  tls: {cert: a, key: b, self_signed: true}":                     "2: admin.tls: needs both cert and key",
		"admin: {listen: 'off:80'}":                                               "1: admin.listen:",
		"admin: {names: ['http://boot']}":                                         "1: admin.names:",
		"cluster:\n  name: okd":                                                   "1: cluster: needs both name and base_domain",
		"ssh_authorized_keys:\n- ssh-rsa SECRET":                                  "2: ssh_authorized_keys: this is not an SSH public key",
		"ssh_authorized_keys: |\n  -----BEGIN OPENSSH PRIVATE KEY-----\n  SECRET": "1: ssh_authorized_keys: this is a private key",
		"ssh_authorized_keys: \"" + testKey + "\\n%post\"":                        "1: ssh_authorized_keys: a key spans several lines",
	} {
		c, err := load(t, text)
		if err == nil {
			err = c.Resolve([]netip.Prefix{prefix("198.18.0.1/24")})
		}
		if err == nil || !strings.HasPrefix(err.Error(), "bootd.yaml:"+want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestResolvePicksTheAddressThatFits(t *testing.T) {
	addrs := []netip.Prefix{prefix("2001:db8::1/64"), prefix("169.254.3.4/16"), prefix("198.18.0.1/24"), prefix("198.51.100.7/24")}
	for text, want := range map[string]string{
		"":                                 "198.18.0.1/24",
		"network: {cidr: 198.51.100.0/25}": "198.51.100.7/25",
		"network: {gateway: 198.51.100.1}": "198.51.100.7/24",
		"dhcp: {mode: server, range: 198.51.100.50-198.51.100.60}": "198.51.100.7/24",
	} {
		c := mustLoad(t, text+"\ncluster: {name: okd, base_domain: example.com}")
		err, own := c.Resolve(addrs), prefix(want)
		if err != nil || c.Address != own.Addr() || c.Network.CIDR != own.Masked() || c.Cluster.APIAddress != own.Addr() || c.Network.DNS[0] != c.Address {
			t.Errorf("%q: got %+v, %v; want %s", text, c, err, want)
		}
	}
	if err := mustLoad(t, "interface: eth1").Resolve(addrs[:1]); err == nil || !strings.Contains(err.Error(), "eth1 has no IPv4 address") {
		t.Errorf("got %v", err)
	}
}

func TestMisplacedFileIsNotTheDefaults(t *testing.T) {
	for _, name := range []string{FileName, "bootd.yml"} {
		dir := t.TempDir()
		if err := os.Symlink(map[string]string{FileName: "nowhere", "bootd.yml": "."}[name], filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(dir); err == nil || !strings.HasPrefix(err.Error(), name+": ") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
