package config

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const groupSettings = "interface: eth0\nstore: {etcd: {endpoints: [a]}}\n"

func resolveOn(text string, addresses ...string) (*Config, error) {
	c, err := Parse("/site", []byte(text))
	if err != nil {
		return nil, err
	}
	var prefixes []netip.Prefix
	for _, address := range addresses {
		prefixes = append(prefixes, netip.MustParsePrefix(address))
	}
	return c, c.Resolve(prefixes)
}

func TestEtcdsSettings(t *testing.T) {
	c, err := Parse("/site", []byte("store:\n  etcd:\n    endpoints: [198.18.0.2, 'b:2479', 'HTTPS://c/']\n    prefix: /rack1\n    tls: {ca: ca.crt}\n"))
	want := &Etcd{Endpoints: []string{"https://198.18.0.2:2379", "https://b:2479", "https://c:2379"}, Prefix: "/rack1/", members: []netip.Addr{netip.MustParseAddr("198.18.0.2")}, CA: "/site/ca.crt"}
	if err != nil || !reflect.DeepEqual(c.Etcd, want) {
		t.Fatalf("got %+v, %v", c, err)
	}
	for text, want := range map[string]string{
		"{prefix: /a}":                             "has no endpoints",
		"{endpoints: 'a,b'}":                       "make each member an item",
		"{endpoints: 'https://a:2379,https://b'}":  "make each member an item",
		"{endpoints: ['https://a/v3']}":            "is not an endpoint",
		"{endpoints: ['unix:///a']}":               "is not an endpoint",
		"{endpoints: ['a:99999']}":                 "is not a port",
		"{endpoints: ['https://root:hush@a']}":     "no user or password",
		"{endpoints: [a], tls: {cert: c}}":         "both cert and key",
		"{endpoints: ['http://a'], tls: {ca: c}}":  "would not use it",
		"{endpoints: [a], prefix: 'with a space'}": "is not a prefix",
	} {
		_, err := Parse("/site", []byte("store: {etcd: "+text+"}\n"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	plain := Etcd{Endpoints: []string{"http://127.0.0.1:2379", "http://localhost:2379", "https://a:2379", "http://a:2379"}}
	if got := plain.Unencrypted(); !slices.Equal(got, []string{"http://a:2379"}) {
		t.Errorf("got %v", got)
	}
}

func TestABoxHasTheSameSettingsWithTheAddressAndWithout(t *testing.T) {
	const text = groupSettings + "failover: {address: 198.18.0.1, more_addresses: [198.18.0.5]}\ncluster: {name: okd, base_domain: example.com, ingress_address: 198.18.0.5}\n"
	standby, standbyErr := resolveOn(text, "198.18.0.2/24")
	active, err := resolveOn(text, "198.18.0.1/32", "198.18.0.5/32", "198.18.0.2/24")
	if err != nil || standbyErr != nil || !active.Equal(*standby) {
		t.Fatalf("got %+v and %+v: %v, %v", active, standby, err, standbyErr)
	}
	got := fmt.Sprint(standby.Address, standby.Box, standby.Network.DNS, standby.Network.NTP, standby.Cluster.APIAddress, standby.UsesOtherServices(), standby.IsTaken(standby.Box))
	if want := "198.18.0.1 198.18.0.2 [198.18.0.1] [198.18.0.1] 198.18.0.1 false true"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAGroupThatCouldNotWorkIsRefused(t *testing.T) {
	const address, cluster = "failover: {address: 198.18.0.1}\n", "cluster: {name: okd, base_domain: example.com, api_address: 198.18.0.5}\n"
	for _, c := range []struct{ text, has, want string }{
		{address, "198.18.0.2/24", "add store.etcd"},
		{groupSettings + "failover: {more_addresses: [198.18.0.5]}", "198.18.0.2/24", "has no address"},
		{groupSettings + address, "198.18.0.1/24", "give each box its own"},
		{groupSettings + address, "198.19.0.2/24", "not a host address in 198.19.0.0/24"},
		{groupSettings + address + "network: {gateway: 198.18.0.1}", "198.18.0.2/24", "is the gateway"},
		{groupSettings + address + "dhcp: {mode: server, range: 198.18.0.2-198.18.0.99}", "198.18.0.2/24", "outside the range"},
		{groupSettings + address + cluster, "198.18.0.2/24 198.18.0.5/32", "would not move"},
		{groupSettings + "failover: {address: 198.18.0.1, more_addresses: [198.18.0.6]}\n" + cluster, "198.18.0.2/24", "is no api_address"},
		{groupSettings + "failover: {address: 198.18.0.5, more_addresses: [198.18.0.5]}\n" + cluster, "198.18.0.2/24", "listed twice"},
	} {
		if _, err := resolveOn(c.text, strings.Fields(c.has)...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s on %s: got %v, want %q", c.text, c.has, err, c.want)
		}
	}
}

func TestAnotherStoreOrAddressWaitsForARestart(t *testing.T) {
	alone, aloneErr := Parse("/site", []byte("interface: eth0\n"))
	group, err := Parse("/site", []byte(groupSettings+"failover: {address: 198.18.0.1}\n"))
	if err != nil || aloneErr != nil {
		t.Fatal(err, aloneErr)
	}
	for _, edit := range [][2]*Config{{alone, group}, {group, alone}} {
		next, due := edit[0].Apply(*edit[1])
		if !next.Equal(*edit[0]) || !slices.Equal(due, []string{"store", "failover.address"}) {
			t.Errorf("got %+v, with %v due", next, due)
		}
	}
}

func TestNoHostGetsTheAddressOfAMemberOfEtcd(t *testing.T) {
	c, err := resolveOn("interface: eth0\nstore: {etcd: {endpoints: [198.18.0.3, etcd.example.com]}}\n", "198.18.0.2/24")
	if err != nil || !c.IsTaken(netip.MustParseAddr("198.18.0.3")) {
		t.Errorf("got %v, and %v", c, err)
	}
}
