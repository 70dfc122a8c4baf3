//go:build real

package browser

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/lab/loopback"
)

func TestEachClusterHasItsOwnPage(t *testing.T) {
	t.Parallel()
	site := loopback.NewSite(t)
	settings, err := os.ReadFile(filepath.Join(site.Dir, "bootd.yaml"))
	must(t, err)
	site.Write("bootd.yaml", fmt.Sprintf("%scluster: {name: okd, base_domain: example.com}\n"+
		"clusters: [{name: lab, base_domain: example.com, api_address: 127.0.0.5, ingress_address: 127.0.0.5}]\n", settings))
	site.Start()
	first, second := site.NewMachine(), site.NewMachine()
	first.Drop("{role: worker, hostname: of-okd, ip: 127.0.0.21}", boot.StateHeld)
	second.Drop("{role: worker, hostname: of-lab, ip: 127.0.0.22, cluster: lab}", boot.StateHeld)

	b := open(t, site, "")
	b.shows(rowOf(first), "cluster okd")
	b.shows(rowOf(second), "cluster lab")
	b.choose("#to-cluster")
	for _, name := range []string{"okd", "lab"} {
		b.shows(".clusters [aria-label="+name+"]", "Not installed yet", "Phase: inventory", "1 host")
	}
	b.look("", "")
	for name, other := range map[string]string{"okd": "lab", "lab": "okd"} {
		b.visit("#/cluster/" + name)
		b.shows("nav[aria-label=Clusters] [aria-current]", name)
		b.shows("main", "of-"+name)
		b.until(`!document.querySelector("main").textContent.includes(%q)`, "of-"+other)
	}

	b.visit("#/")
	b.toggle(first)
	b.openForm(action("assign"))
	b.focus("[name=cluster]")
	b.press("lab")
	b.choose("dialog .primary")
	b.shows("dialog + dialog", "Give of-okd the cluster lab?")
	b.choose("dialog + dialog .primary")
	b.lacks("dialog")
	b.shows(rowOf(first), "cluster lab")
}
