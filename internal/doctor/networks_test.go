package doctor

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestValidateFindsNetworksThatCannotWork(t *testing.T) {
	const (
		cluster = "cluster: {name: okd, base_domain: example.com}\n"
		usual   = "network: {cidr: 198.18.0.0/24, gateway: 198.18.0.254}\n" + cluster
		worker  = "mac: 02:00:00:00:00:01\nrole: worker\nhostname: w0\n"
	)
	own := func(cidr string) string { return "networking: {machineNetwork: [{cidr: " + cidr + "}]}" }
	for name, c := range map[string]struct{ settings, profile, installConfig, want string }{
		"reserved":             {"network: {cidr: 192.0.2.0/25}\n" + cluster, "", "", `^\[bootd.yaml:1: OKD refuses 192.0.2.0/24.*\] \[\]$`},
		"reserved, no cluster": {"network: {cidr: 192.0.2.0/24}", "", "", `^\[\] \[\]$`},
		"outside":              {usual, worker + "ip: 198.18.0.21", own("198.18.0.0/28"), `^\[install-config.yaml: .*w0 \(198.18.0.21\).*\] \[\]$`},
		"outside, by lease":    {usual, worker, own("10.0.0.0/16"), `^\[install-config.yaml: .*w0.*\] \[\]$`},
		"another cluster's": {usual + "clusters: [{name: b, base_domain: example.com, api_address: 198.18.0.3, ingress_address: 198.18.0.4, apps_domain: b.example.com}]",
			worker + "cluster: b\nip: 198.18.0.21", own("10.0.0.0/16"), `^\[bootd.yaml:3: clusters\S+apps_domain: [^\]]*apps.example.com\] \[\]$`},
		"inside":     {usual, worker + "ip: 198.18.0.21", own("198.18.0.0/24"), `^\[\] \[\]$`},
		"dual stack": {usual, worker + "ip: 198.18.0.21", own("'fd00::/64'}, {cidr: 198.18.0.0/24"), `^\[\] \[\]$`},
		"left out":   {usual, worker + "ip: 198.18.0.21", "apiVersion: v1", `^\[\] \[install-config.yaml: it has no machineNetwork`},
		"no network": {usual, "", own("198.18.0.0"), `^\[install-config.yaml: .*"198.18.0.0" is not a network`},
		"broken":     {usual, "", "networking: SECRET", `^\[install-config.yaml: [^S]*cannot unmarshal[^S]*\] \[\]$`},
	} {
		dir := t.TempDir()
		if err := os.Mkdir(filepath.Join(dir, "profiles"), 0o755); err != nil {
			t.Fatal(err)
		}
		for file, text := range map[string]string{"bootd.yaml": c.settings, "profiles/w0.yaml": c.profile, "install-config.yaml": c.installConfig} {
			if text == "" {
				continue
			}
			if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		v := Validate(t.Context(), dir, Scope{})
		if got := fmt.Sprint(v.Problems, v.Warnings); !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
