package matchbox

import (
	"io/fs"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

func FuzzKernelArgs(f *testing.F) {
	f.Add("ip=198.18.0.11::198.18.0.1:255.255.255.0:cp0:bond0.7:none:198.18.0.53 vlan=bond0.007:bond0 bond=bond0:eth0,eth1:mode=802.3ad,miimon=100:9000")
	f.Add("ip=eth0:dhcp:1},role:x nameserver=::1 bond=b:a\",b:=,mode= bond=c")
	f.Add("bond=b::miimon=1,miimon=2 token=secret")
	f.Fuzz(func(t *testing.T, line string) {
		// The arguments come out of JSON.
		if !utf8.ValidString(line) || len(line) > 1000 {
			return
		}
		text := "network:" + splitArgs([]string{line}).network().yaml()
		// bootd may refuse a value, but none may reach another key.
		root, err := yamlfile.Parse("a.yaml", []byte(text))
		if err != nil {
			return
		}
		for _, entry := range root.Entries()[0].Entries() {
			if len(root.Entries()) != 1 || !slices.Contains([]string{"vlan", "mtu", "bond"}, entry.Name()) {
				t.Errorf("%q became:\n%s", line, text)
			}
		}
	})
}

func FuzzImport(f *testing.F) {
	const group = `{"profile":"p","selector":{"mac":"52:54:00:aa:bb:01"},"metadata":{"name":"w0"}}`
	const install = `{"id":"p","ignition_id":"c.ign","boot":{"kernel":"/assets/scos/kernel","args":["coreos.inst.install_dev=/dev/sda","coreos.inst.ignition_url=` + ignitionURL + `"]}}`
	f.Add(group, install, pointerTo("okd", "worker", ""))
	f.Add(group, install, `{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"/{{.name}}"}]}}`)
	f.Add(group, `{"id":"p","boot":{"kernel":"assets/k","initrd":["http://h/assets/i"],"args":["a={{"]}}`, "")
	f.Fuzz(func(t *testing.T, group, profile, ignition string) {
		m := newMove(t)
		m.put("groups/g.json", group)
		m.put("profiles/p.json", profile)
		m.put("ignition/c.ign", ignition)
		report, err := Import(t.Context(), m.from, m.to, true)
		if err != nil {
			return
		}
		for _, file := range report.Files {
			if !fs.ValidPath(file) || strings.HasPrefix(file, "state/") {
				t.Errorf("would write %q", file)
			}
		}
		for _, h := range report.Hosts {
			if h.Result == Skipped && !slices.ContainsFunc(report.Leftovers, func(l Leftover) bool { return slices.Contains(l.MACs, h.MAC) }) {
				t.Errorf("%s is skipped, and nothing says why", h.MAC)
			}
		}
	})
}
