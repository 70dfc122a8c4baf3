package config

import (
	"net/netip"
	"strings"
	"testing"
)

func TestBareMetalShapesThatCannotWorkAreRefused(t *testing.T) {
	const good = `interface: eth1
network: {gateway: 198.18.0.254, dns: [198.18.0.1, 198.18.0.53], ntp: [198.18.0.123]}
dhcp: {mode: server, range: 198.18.0.200-198.18.0.250, subnets: [{cidr: 198.51.100.0/24}]}
cluster:
  name: okd
  base_domain: example.com
  platform: baremetal
  api_address: 198.18.0.5
  ingress_address: 198.18.0.6
`
	resolve := func(text string) (*Config, error) {
		c, err := load(t, text)
		if err != nil {
			return nil, err
		}
		return c, c.Resolve([]netip.Prefix{prefix("198.18.0.1/24"), prefix("198.18.0.2/32")})
	}
	c, err := resolve(good)
	if err != nil {
		t.Fatal(err)
	}
	for _, port := range c.Ports() {
		if port.Service == "load balancer" {
			t.Errorf("bootd opens %s", port)
		}
	}
	for _, c := range []struct{ from, to, want string }{
		{"baremetal", "vsphere", ":7: "},
		{"name: okd", "name: okd\n  control_planes: 1", ":8: cluster.platform: baremetal moves addresses between nodes"},
		{"  api_address: 198.18.0.5\n", "", ":7: cluster.platform: baremetal needs api_address"},
		{"198.18.0.6", "198.18.0.5", ":9: cluster.ingress_address: 198.18.0.5 is the API's address too"},
		{"0.5\n", "1.5\n", ":8: cluster.api_address: 198.18.1.5 is outside the machine network"},
		{"0.6\n", "0.1\n", "is a DNS or time server"},
		{"0.6\n", "0.2\n", ":9: cluster.ingress_address: 198.18.0.2 is on bootd's interface eth1"},
		{"0.6\n", "0.200\n", "is in the DHCP range"},
		{"0.6\n", "0.254\n", "is the gateway"},
		{"0.6\n", "0.255\n", "is the network or broadcast address"},
		{"198.18.0.6", "198.51.100.6", "is on another network than the API's"},
		{", 198.18.0.53", "", "needs a DNS server besides bootd"},
		{", ntp: [198.18.0.123]", "", "needs a time server besides bootd"},
	} {
		if _, err := resolve(strings.Replace(good, c.from, c.to, 1)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}
