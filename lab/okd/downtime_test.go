//go:build real

package okd_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/lab/okd"
)

// TestAClusterStopsAndStarts has bootd killed at each step. cp1 has a BMC, and the other
// machines have only SSH and Wake-on-LAN.
func TestAClusterStopsAndStarts(t *testing.T) {
	d := newDay2(t)
	worker := d.machine("{role: bootstrap, hostname: worker0, ip: 198.18.0.10, then: worker}")
	cp0, cp1, cp2 := d.controlPlaneWithOneBMC()
	machines := []*okd.Machine{worker, cp0, cp1, cp2}
	d.install(machines...)
	d.await("joined", worker)
	d.cleanReport()
	d.rack.RequireQuorum(false)

	d.shutDown(worker, machines[1:])
	d.expire(machines)
	out := d.complete("cluster startup")
	d.says("the startup", out, `(?s)Wake-on-LAN.*Cluster \S+, version \S+ +healthy.*worker0 +worker +ready`)
	equal(d.rig, "the writes", fmt.Sprint(worker.Writes(), cp0.Writes(), cp1.Writes(), cp2.Writes()), "2 1 1 1")
	equal(d.rig, "the status says shut down", strings.Contains(d.run("cluster status"), "shut down"), false)
	d.awaitEtcd("cp0 cp1 cp2")

	d.step("cutting the power")
	for _, m := range machines {
		m.PowerOff()
	}
	d.expire(machines)
	for _, m := range machines {
		m.PowerOn()
	}
	d.eventually("four CSRs with the cure", func() bool {
		return strings.Count(fmt.Sprint(d.status().PendingCSRs), "run `bootd cluster approve`") == len(machines)
	})
	d.says("the approval", d.complete("cluster approve"), "Every node is Ready")
	d.cleanReport()

	d.must(d.rack.Apply(d.ctx, "{apiVersion: v1, kind: Node, metadata: {name: cp2}, spec: {unschedulable: true}}"))
	d.says("a startup with nothing to do", fmt.Sprint(d.finish(d.begin("cluster startup")).Steps), "stay cordoned: cp2")
}

// complete runs a command that follows its operation through every kill, and gives its output.
func (d *day2) complete(command string) string {
	d.Helper()
	d.step("bootd " + command)
	before := len(d.operations())
	program, err := d.rack.Start(strings.Fields(command)...)
	d.must(err)
	ended := make(chan string, 1)
	go func() {
		status, lines, err := program.Wait(d.ctx)
		ended <- fmt.Sprintf("%s\nexit status %d, %v", strings.Join(lines, "\n"), status, err)
	}()
	var id string
	d.eventually("the operation", func() bool {
		over, all := len(ended) > 0, d.operations()
		if len(all) > before {
			id = all[before].ID
		} else if over && all != nil {
			d.Fatalf("it started no operation:\n%s", <-ended)
		}
		return id != ""
	})
	d.finish(id)
	out := <-ended
	d.says(command, out, "exit status 0, <nil>$")
	return out
}

func (d *day2) expire(machines []*okd.Machine) {
	d.Helper()
	for _, m := range machines {
		d.must(m.ExpireCertificates())
	}
}

// shutDown gives the worker three pods, of which only one may be evicted.
func (d *day2) shutDown(worker *okd.Machine, controlPlane []*okd.Machine) {
	const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, namespace: default},
  spec: {selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}},
  spec: {nodeSelector: {kubernetes.io/hostname: worker0}, containers: [{name: main, image: main}]}}}}`
	d.must(d.rack.Apply(d.ctx, fmt.Sprintf(deployment, "free"), fmt.Sprintf(deployment, "guarded"),
		`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: guarded, namespace: default}, spec: {minAvailable: 1, selector: {matchLabels: {app: guarded}}}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: bare, namespace: default}, spec: {nodeName: worker0, containers: [{name: main, image: main}]}}`))
	d.eventually("three pods", func() bool {
		pods, err := d.rack.ReadyPods(d.ctx, "default")
		return err == nil && len(pods) == 3
	})

	deadline := "up again by " + d.rack.SignerExpiry().Format(time.DateOnly)
	out := d.complete("cluster shutdown --yes")
	d.says("the shutdown", out, `(?s)`+deadline+`.*backup on cp0.*cp0 no longer answers; cp1 is off.*The cluster was shut down.*`+deadline)
	d.says("the drain", out, `done \(what is left stops with its machine: the pod default/guarded-\S+ blocks: [^;\n]*budget guarded[^;\n]*\n`)
	equal(d.rig, "the shutdown says that it cannot halt a machine", strings.Contains(out, "cannot halt"), false)
	d.says("the status", d.run("cluster status"), "Health: +shut down.*"+deadline)
	backups, err := controlPlane[0].Backups()
	d.must(err)
	equal(d.rig, "cp0 has a backup", len(backups) > 0, true)
	for _, m := range controlPlane {
		equal(d.rig, "the worker went off, and then the control plane", !worker.IsOn() && !m.IsOn() && m.Switched().After(worker.Switched()), true)
	}
}

// says lets the test go on after a mismatch, as nothing later rests on the words.
func (d *day2) says(what, got, pattern string) {
	d.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		d.Errorf("%s: want a match of %q in\n%s", what, pattern, got)
	}
}
