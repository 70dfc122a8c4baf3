package agentconfig

import (
	"slices"
	"testing"

	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

func FuzzAgentConfig(f *testing.F) {
	f.Add(sample(f))
	f.Add(oneHost(`hostname: "a\noverwrite: true"`, `rootDeviceHints: {model: "a}\nboot: always"}`))
	f.Add(bondWith("mode: 1, slaves: [a, ''], options: {miimon: [1], primary: a}"))
	f.Add(withInterfaces("{name: v, vlan: {id: 1, base-iface: v}, ipv6: 1, ipv4: []}", "a"))
	f.Add("[hosts]")
	f.Fuzz(func(t *testing.T, text string) {
		root, err := yamlfile.Parse("agent-config.yaml", []byte(text))
		if err != nil {
			return
		}
		r := newReader(&config.Config{})
		hosts := r.readFile(root)
		report := r.finish()
		if len(hosts)+len(report.Problems) == 0 {
			t.Error("found no host, and does not say why")
		}
		for _, h := range hosts {
			profile, err := yamlfile.Parse(h.profile.File, h.text)
			must(t, err)
			for _, entry := range profile.Entries() {
				if !slices.Contains([]string{"mac", "role", "hostname", "ip", "disk", "network", "adopt"}, entry.Name()) {
					t.Errorf("the file's text became a key:\n%s", h.text)
				}
			}
			if !slices.Equal(h.profile.MACs, h.macs) {
				t.Errorf("%v reads back as %v", h.macs, h.profile.MACs)
			}
		}
		if _, err := yamlfile.Parse(config.FileName, []byte(report.Settings)); err != nil {
			t.Errorf("the settings are not YAML: %v", err)
		}
	})
}
