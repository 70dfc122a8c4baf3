//go:build real

package faults

import (
	"os"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
)

func TestProfilesVanishAndReturn(t *testing.T) {
	r := newCluster(t)
	r.serve()
	node := r.machines[0]
	r.must(os.Rename(r.path("profiles"), r.path("away")))
	r.says("profiles: cannot be listed.*put back a directory")
	r.servesTheCluster()
	r.kill()
	r.serve()
	r.servesTheCluster()
	d := r.detail(node)
	r.must(expect(d.State == boot.StateHeld && strings.Contains(d.Reason, "cannot be listed"), "the node is %s: %s", d.State, d.Reason))

	r.must(r.site.Write("away/"+node.MAC.Dashes()+".yaml", "role: worker\nhostname: w0\nlabels: {back: again}\nip: "+nodeAddress.String()+"\n"))
	r.must(os.Rename(r.path("away"), r.path("profiles")))
	r.eventually(func() error { return expect(r.detail(node).Labels["back"] != "", "the profiles are not read again") })
	r.isUp()
}
