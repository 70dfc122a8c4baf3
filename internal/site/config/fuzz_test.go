package config

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"
)

func FuzzLoad(f *testing.F) {
	for _, site := range []string{"../../../examples/one-pc", "../testdata/layers"} {
		data, err := os.ReadFile(filepath.Join(site, FileName))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Add([]byte("dhcp: {mode: server, range: 198.18.0.9-198.18.0.20, lease_time: 7d, subnets: [{cidr: 198.51.100.0/31, range: 198.51.100.0 198.51.100.1}]}"))
	f.Add([]byte("admin: {listen: ':0', names: [A.example], tls: {self_signed: on}}\nloader: a.efi\ntftp: {max_block_size: 512}"))
	f.Add([]byte("cluster: {name: a, base_domain: b, proxy: {http: 'http://u:p@h:1', no_proxy: '.a,*'}, mirrors: [{source: a/b, mirrors: c:1/d}]}"))
	f.Add([]byte("cluster: {name: a, base_domain: b}\nclusters: [{name: c, base_domain: b, platform: baremetal, api_address: 198.18.0.5, ingress_address: 198.18.0.6}]"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(filepath.Join(dir, FileName), data, 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := Load(dir)
		if err == nil {
			err = c.Resolve([]netip.Prefix{netip.MustParsePrefix("198.18.0.1/24")})
		}
		if err != nil {
			if strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Errorf("not one line: %q", err)
			}
			return
		}
		if c.HTTPPort == 0 || c.DHCP.LeaseTime < time.Second {
			t.Errorf("took %+v", c)
		}
		for _, s := range c.Subnets() {
			if r := s.Range; r.First.IsValid() && (!s.CIDR.Contains(r.First) || !s.CIDR.Contains(r.Last) || r.Last.Less(r.First)) {
				t.Errorf("took the range %v in %s", r, s.CIDR)
			}
		}
	})
}

// readsBack wants a value that parse takes to mean the same when it is spelled again.
func readsBack[T comparable](t *testing.T, text string, parse func(string) (T, error), spell func(T) string) {
	t.Helper()
	if value, err := parse(text); err == nil {
		if again, err := parse(spell(value)); err != nil || again != value {
			t.Errorf("%q is %v, which reads back as %v, %v", text, value, again, err)
		}
	}
}

func FuzzValues(f *testing.F) {
	for _, text := range []string{"198.18.0.7/24", "198.18.0.1 \u2013 198.18.0.9", "1h 30m", "365d", "65535d", "localhost:80", "[::1]:80", "off", "Example.COM.", "fe80::1%eth0"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		same := func(s string) string { return s }
		readsBack(t, text, parseCIDR, netip.Prefix.String)
		readsBack(t, text, parseRange, func(r Range) string { return r.First.String() + "-" + r.Last.String() })
		readsBack(t, text, parseLeaseTime, time.Duration.String)
		readsBack(t, text, parseDomain, same)
		readsBack(t, text, parseAdminName, same)
		readsBack(t, text, parseSSHKey, same)
		readsBack(t, text, parseListen, func(a netip.AddrPort) string {
			if !a.IsValid() {
				return "off"
			}
			return a.String()
		})
	})
}
