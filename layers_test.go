// Package bootd holds the tests that are about the repository as a whole.
package bootd

import (
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/bootd/bootd/"

// layers lists the packages from the bottom up. A package's subpackages are
// part of it.
var layers = [][]string{
	{"boot", "inventory", "internal/yamlfile", "internal/loader", "internal/agentbin", "internal/atomicfile", "internal/dashboard"},
	{"dhcp", "tftp", "http", "profiles", "internal/config", "internal/assets", "internal/agent", "internal/probe", "internal/dns", "internal/balancer", "internal/sntp", "internal/power"},
	{"rootfs"},
	{"internal/host", "internal/lease"},
	{"internal/site", "internal/store"},
	{"internal/fleet"},
	{"internal/answer", "internal/cluster", "internal/prepare", "internal/gather", "internal/export", "internal/sheet", "internal/matchbox", "internal/backup"},
	{"internal/admin"},
	{"internal/appliance"},
	{"internal/doctor"},
	{"cmd/bootd", "inventory-agent"},
	{"lab"},
}

func place(pkg string) (name string, layer int) {
	for layer, names := range layers {
		for _, name := range names {
			if strings.HasPrefix(pkg+"/", module+name+"/") {
				return name, layer
			}
		}
	}
	return "", 0
}

func TestPackagesImportOnlyLowerLayers(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{if .GoFiles}}{{.ImportPath}} {{join .Imports " "}}{{end}}`, "./...").Output()
	if err != nil || !strings.Contains(string(listing), module+"cmd/bootd ") {
		t.Fatalf("go list: %v: %s", err, listing)
	}
	for line := range strings.Lines(string(listing)) {
		pkg, imports, _ := strings.Cut(strings.TrimSpace(line), " ")
		name, layer := place(pkg)
		if name == "" {
			t.Errorf("%s is in no layer", pkg)
		}
		for imported := range strings.FieldsSeq(imports) {
			other, otherLayer := place(imported)
			if other != "" && other != name && otherLayer >= layer {
				t.Errorf("%s (layer %d) imports %s (layer %d)", pkg, layer, imported, otherLayer)
			}
			if domain, _, _ := strings.Cut(imported, "/"); name == "boot" && strings.Contains(domain, ".") {
				t.Errorf("boot imports %s, which is not in the standard library", imported)
			}
		}
	}
}
