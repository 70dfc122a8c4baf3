// Package bootd holds the tests that are about the repository as a whole.
package bootd

import (
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/bootd/bootd/"

// layers lists the packages from the bottom up, without "internal/". A
// subpackage that is not listed is part of its parent.
var layers = [][]string{
	{"condition", "crypt", "turn"},
	{"boot", "inventory", "site/yamlfile", "loader", "agent/agentbin", "atomicfile", "account", "admin/dashboard"},
	{"tpm"},
	{"dhcp", "tftp", "http", "profiles", "site/config", "site/assets", "agent", "ipam/probe", "services", "power"},
	{"rootfs", "store", "ipam/lease"},
	{"timeline", "ipam"},
	{"host"},
	{"site"},
	{"fleet", "failover"},
	{"discovery", "cluster", "backup"},
	{"power/restart"},
	{"ops"},
	{"notify"},
	{"core"},
	{"answer"},
	{"convert"},
	{"admin"},
	{"appliance", "admin/client"},
	{"doctor", "offline", "setup", "cluster/gather"},
	{"cmd/bootd", "inventory-agent"},
	{"lab"},
}

// place gives the longest name in layers that pkg is, or is below.
func place(pkg string) (name string, layer int) {
	path := strings.TrimPrefix(strings.TrimPrefix(pkg, module), "internal/") + "/"
	for i, names := range layers {
		for _, candidate := range names {
			if strings.HasPrefix(pkg, module) && strings.HasPrefix(path, candidate+"/") && len(candidate) > len(name) {
				name, layer = candidate, i
			}
		}
	}
	return name, layer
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
