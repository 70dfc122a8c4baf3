package site

import (
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/profiles"
)

const examples = "../../examples/"

func example(t *testing.T, dir string, want ...string) []*Profile {
	t.Helper()
	cfg, err := config.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	snap := Load(dir, cfg)
	var got []string
	for _, p := range snap.Profiles {
		got = append(got, fmt.Sprint(p.Role, " ", p.Hostname, " ", p.IP, holds(p)))
	}
	if len(snap.Problems) > 0 || !slices.Equal(got, want) {
		t.Fatalf("got %q, with problems %v", got, snap.Problems)
	}
	return snap.Profiles
}

func TestOnePC(t *testing.T) {
	hosts := example(t, examples+"one-pc", "control-plane solo 198.18.0.11")
	cfg, err := config.Load(examples + "one-pc")
	if err != nil || ShapeOf(cfg.Cluster, hosts) != SingleNode {
		t.Errorf("it is no single node: %v", err)
	}
}

func TestThreePCs(t *testing.T) {
	example(t, examples+"three-pcs", "control-plane cp-1 198.18.0.11", "control-plane cp-2 198.18.0.12", "control-plane cp-3 198.18.0.13")
}

func TestRack(t *testing.T) {
	example(t, examples+"rack", "control-plane cp-1 198.18.0.11", "control-plane cp-2 198.18.0.12", "control-plane cp-3 198.18.0.13",
		"bootstrap worker-00 198.18.0.20", "worker worker-01 198.18.0.21", "worker worker-02 198.18.0.22")
}

func TestASiteWithEveryKindOfLayer(t *testing.T) {
	hosts := example(t, "testdata/layers", "bootstrap bootstrap 198.51.100.10",
		"control-plane cp-1 198.51.100.11", "control-plane cp-2 198.51.100.12", "control-plane cp-3 198.51.100.13",
		"worker worker-01 198.51.100.21", "worker worker-02 198.51.100.22", "worker worker-03 198.51.100.23")
	got := hosts[6].Profile
	want := profiles.Profile{
		File: got.File, MACs: got.MACs, Role: got.Role, Hostname: got.Hostname, IP: got.IP, Ignition: got.Ignition, Group: "storage",
		Disk: profiles.Disk{Model: "BOSS", MinSizeGiB: 200},
		Network: profiles.Network{VLAN: 100, MTU: 9000, Bond: &profiles.Bond{Members: []string{"ens1f0", "ens1f1"}, Mode: "802.3ad",
			Options: map[string]string{"miimon": "100", "lacp_rate": "fast", "xmit_hash_policy": "layer3+4"}}},
		Labels: map[string]string{"topology.kubernetes.io/zone": "rack-4", "node-role.kubernetes.io/storage": ""},
		Taints: []profiles.Taint{{Key: "dedicated", Value: "storage", Effect: "NoSchedule"}},
		BMC:    profiles.BMC{Address: "redfish://203.0.113.31", Username: "bootd", PasswordEnv: "BMC_PASSWORD", Insecure: true},
		Vars:   map[string]string{"rack": "4", "contact": "storage@example.com"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if text := configs(hosts[6]); !strings.Contains(text, "worker-03 (198.51.100.23) is in rack 4. Ask storage@example.com.") || !strings.Contains(text, "Drain it") {
		t.Errorf("got %s", text)
	}
	if !hosts[1].Disk.Mirror || !hosts[1].Encrypt.TPM2 {
		t.Errorf("got %+v and %+v", hosts[1].Disk, hosts[1].Encrypt)
	}
	if hosts[0].Network.Bond != nil || hosts[4].Network.Bond.Members != nil {
		t.Errorf("got %+v and %+v", hosts[0].Network, hosts[4].Network)
	}
}

// configs gives a host's Ignition configs with their data URLs decoded.
func configs(p *Profile) (text string) {
	for _, f := range p.Ignition {
		plain, _ := url.PathUnescape(string(f.Whole().JSON))
		text += plain
	}
	return text
}
