package firewall

import (
	"net/netip"
	"testing"
)

// judge wants only a chain that is hooked in to stand in a packet's way.
func judge(t *testing.T, tables []*table) {
	t.Helper()
	for _, out := range []bool{false, true} {
		p := Packet{Out: out, Interface: "eth1", Protocol: "udp", From: netip.MustParsePrefix("198.18.0.0/24"), To: netip.MustParsePrefix("198.18.0.1/32"), ToPort: 69}
		for _, o := range Ruleset(tables).Blockers(p) {
			if o.chain.hook == "" || o.String() == "" {
				t.Errorf("the blocker %q is the chain %+v", o, o.chain)
			}
		}
	}
}

func FuzzIptables(f *testing.F) {
	f.Add("*filter\n:INPUT DROP [0:0]\n:ufw-a - [0:0]\n-A INPUT ! -i eth+ -m comment --comment \"-j \\\" a\" -g ufw-a\n-A ufw-a -p udp --dports 67:69,4011 -s 198.18.0.0/25 -j ACCEPT\nCOMMIT\n")
	f.Add("*filter\n:INPUT ACCEPT\n:a -\n-A INPUT -j a\n-A a -j a\n")
	f.Add("*\n:\n-A \n:OUTPUT DROP\n-A OUTPUT -j")
	f.Fuzz(func(t *testing.T, text string) { judge(t, parseIptables("iptables", text)) })
}

func FuzzNft(f *testing.F) {
	const match = `{"match":{"op":"==","left":{"meta":{"key":"iifname"}},"right":"@s"}},`
	for elements, expression := range map[string]string{
		`"eth1"`:                  match + `{"accept":null}`,
		`"@s"`:                    match + `{"jump":{"target":"c"}}`,
		`{"range":[67,69]}`:       `{"match":{"op":"!=","left":{"payload":{"protocol":"udp","field":"dport"}},"right":"@s"}},{"drop":null}`,
		`["new",{"accept":null}]`: `{"vmap":{"key":{"ct":{"key":"state"}},"data":"@s"}}`,
		`1`:                       `{"goto":{"target":"c"}}`,
	} {
		f.Add(`{"nftables":[{"table":{"family":"inet","name":"t"}},{"set":{"family":"inet","table":"t","name":"s","elem":[` + elements + `]}},` +
			`{"chain":{"family":"inet","table":"t","name":"c","hook":"input","policy":"drop"}},{"rule":{"family":"inet","table":"t","chain":"c","expr":[` + expression + `]}}]}`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if tables, err := parseNft([]byte(text)); err == nil {
			judge(t, tables)
		}
	})
}

func FuzzSpan(f *testing.F) {
	for _, text := range []string{"69", "67-69", "69-67", "0.0.0.0/0", "198.18.0.1-198.18.0.9", "::/0", "1-2-3"} {
		f.Add(text, uint16(68))
	}
	f.Fuzz(func(t *testing.T, text string, port uint16) {
		s, ok := parseSpan(text)
		want := maybe
		if ok {
			want = truthOf(s.first <= uint32(port) && uint32(port) <= s.last)
		}
		if got := (span{uint32(port), uint32(port)}).in(text); got != want {
			t.Errorf("%d in %q: got %d, want %d", port, text, got, want)
		}
	})
}
