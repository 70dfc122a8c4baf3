//go:build real

package okd_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/bootd/bootd/lab/okd"
)

// TestThreeMachines has no fourth, and kills bootd in each phase.
func TestThreeMachines(t *testing.T) {
	r := newRig(t)
	r.rack.Hold(okd.StartAPI, okd.RenderConfigs, okd.JoinLentHost, okd.SettleOperators)
	a, b, lent := r.machine(""), r.machine(""), r.machine("")
	all := []*okd.Machine{a, b, lent}
	for _, m := range all {
		m.PowerOn()
	}
	r.await("discovered", all...)
	out := r.run(fmt.Sprint("assign ", a.MAC, " ", b.MAC, " ", lent.MAC, " control-plane"))
	equal(r, "a bootstrap host is asked for in\n"+out, strings.Contains(out, "role bootstrap"), false)
	r.killIn("inventory")

	out = r.run("cluster prepare --no-images")
	matches(r, "prepare", out, `(?s)control-plane-aabb03 +bootstrap, then control-plane.*api-int +198.18.0.1\n.*Chose control-plane-aabb03`)
	equal(r, "a host is unseen in\n"+out, strings.Contains(out, "never been seen"), false)
	wait := r.wait("")
	r.eventually("a first write", func() bool { return a.Writes()+b.Writes()+lent.Writes() > 0 })
	r.killIn("bootstrap")
	r.await("installed", all...)

	r.rack.Release(okd.StartAPI)
	r.awaitStep("handover", "control-plane-aabb03 cannot be reinstalled yet: .*rendered-master")
	r.killIn("control-plane")
	r.awaitStep("handover", "rendered-master")
	equal(r, "writes to the lent host while the masters' config is only there", lent.Writes(), 1)

	r.rack.Release(okd.RenderConfigs)
	r.eventually("the second write", func() bool { return lent.Writes() == 2 })
	r.killIn("workers")
	r.awaitStep("lent-host", "control-plane-aabb03 is installed, and not a node")
	equal(r, "install_complete with two masters", r.status().InstallComplete, false)

	r.rack.Release(okd.JoinLentHost)
	r.await("joined", all...)
	r.killIn("sanity")
	r.rack.Release(okd.SettleOperators)
	r.ends(wait)
	r.killIn("report")
	r.await("joined", all...)
	matches(r, "the nodes", r.cleanReport()+"\n", `^(control-plane-aabb0[123] joined \[control-plane master worker\] \[198.18.0.1\d\d\]\n){3}$`)
	equal(r, "the writes", fmt.Sprint(a.Writes(), b.Writes(), lent.Writes()), "1 1 2")

	r.step("preparing the next cluster")
	r.run("cluster reset --yes")
	r.rack.Bootd.Kill()
	r.must(r.rack.Bootd.Write("profiles/typo.yaml", "{mac: '52:54:00:aa:bb:99', role: worker, hostname: typo}"))
	out = r.run("cluster prepare --no-images")
	matches(r, "prepare", out, `(?s)control-plane-aabb03 +bootstrap, then control-plane.*typo \(52:54:00:aa:bb:99\) has never been seen`)
	equal(r, "unseen hosts in\n"+out, strings.Count(out, "never been seen"), 1)
}

func (r *rig) awaitStep(step, detail string) {
	r.Helper()
	pattern := regexp.MustCompile(detail)
	r.eventually("the step "+step+": "+detail, func() bool {
		status := r.status()
		return status.Step == step && pattern.MatchString(status.Detail)
	})
}
