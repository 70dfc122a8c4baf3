package config

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const starterKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA $1 \"me\": #1"

func TestAProposalReadsBack(t *testing.T) {
	addr := netip.MustParseAddr
	pool := Range{addr("10.0.0.50"), addr("10.0.0.60")}
	for _, p := range []Proposal{
		{Interface: "eth1", Mode: ModeOff, CIDR: netip.MustParsePrefix("10.0.0.0/24")},
		{Interface: "eth1", Mode: ModeProxy, Range: pool, DNS: []netip.Addr{addr("10.0.0.2"), addr("10.0.0.3")}},
		{Interface: `a"#b`, Mode: ModeServer, Range: pool, Gateway: addr("10.0.0.254"), SSHKeys: []string{starterKey, starterKey + "2"}},
	} {
		text, err := p.Render()
		if err != nil {
			t.Fatal(err)
		}
		want := mustLoad(t, "")
		want.Interface, want.DHCP.Mode, want.Network, want.SSHKeys = p.Interface, p.Mode, Network{CIDR: p.CIDR, Gateway: p.Gateway, DNS: p.DNS}, p.SSHKeys
		if p.Mode == ModeServer {
			want.DHCP.Range = pool
		}
		want.lines = nil
		same(t, mustLoad(t, string(text)), *want)
	}
	for _, p := range []Proposal{{Interface: "a\nb: c"}, {SSHKeys: []string{"nonsense"}}} {
		if _, err := p.Render(); err == nil {
			t.Errorf("%+v was taken", p)
		}
	}
}

func TestSuggestRange(t *testing.T) {
	for _, c := range []struct{ own, gateway, want string }{
		{"198.18.0.1/24", "198.18.0.254", "198.18.0.100-198.18.0.199"},
		{"198.18.0.120/24", "198.18.0.190", "198.18.0.121-198.18.0.189"},
		{"10.1.7.3/8", "10.0.0.1", "10.1.7.100-10.1.7.199"},
		{"198.18.0.65/27", "", "198.18.0.76-198.18.0.88"},
		{"198.18.0.1/30", "", "198.18.0.2-198.18.0.2"},
		{"198.18.0.1/30", "198.18.0.2", ""},
		{"198.18.0.1/31", "", ""},
		{"198.18.0.1/32", "", ""},
	} {
		gateway, _ := netip.ParseAddr(c.gateway)
		want, _ := parseRange(c.want)
		if got := SuggestRange(netip.MustParsePrefix(c.own), gateway); got != want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestPublicKeysShowsNoPrivateKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "id")
	for text, keys := range map[string]int{"# mine\n\n" + starterKey + "\r\n" + starterKey: 2, "": 0, "-----BEGIN OPENSSH PRIVATE KEY-----\nhush\n": 0} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := PublicKeys(path); len(got) != keys || keys == 0 && (err == nil || strings.Contains(err.Error(), "hush")) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}
