//go:build real

package okd_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/lab/okd"
)

// TestNodesComeAndGo removes, reinstalls and replaces the nodes of one cluster. bootd is
// killed at each step, and the loss of etcd's quorum at any moment fails the test.
func TestNodesComeAndGo(t *testing.T) {
	d := newDay2(t)
	spare := d.machine("{role: bootstrap, hostname: spare, ip: 198.18.0.10, then: worker}")
	cp0, cp1, cp2 := d.controlPlaneWithOneBMC()
	worker0 := d.machine("{role: worker, hostname: worker0, ip: 198.18.0.21}")
	worker1 := d.machine("{role: worker, hostname: worker1, ip: 198.18.0.22}")
	next, another := d.machine(""), d.machine("")
	d.install(spare, cp0, cp1, cp2, worker0, worker1, next, another)
	d.await("joined", spare, worker0, worker1)

	d.removeWorkerWithBudget(worker0)
	d.finish(d.begin("reinstall worker1 --yes"))
	d.isNewNode("worker1", worker1, 2)
	d.replaceDeadControlPlane(cp1, next, another)
	backups, err := cp0.Backups()
	d.must(err)
	equal(d.rig, "etcd was backed up on cp0", len(backups) > 0, true)
	d.reinstallControlPlane(next)

	// bootd was killed at the last step, and no host is joined until it has listed the nodes again.
	d.await("joined", cp0, next, cp2, spare, worker1)
	equal(d.rig, "the nodes", d.cleanReport(), `cp0 joined [control-plane master] [198.18.0.11]
cp1 joined [control-plane master] [198.18.0.12]
cp2 joined [control-plane master] [198.18.0.13]
spare joined [worker] [198.18.0.10]
worker1 joined [worker] [198.18.0.22]`)
	equal(d.rig, "the writes", writesTo([]*okd.Machine{cp0, cp1, cp2, worker0, worker1, next, another}), "[1 1 1 1 2 2 0]")
}

// web prefers worker0, and its budget wants one pod Ready at all times.
const (
	web = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: default},
  spec: {replicas: %d, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}},
  spec: {containers: [{name: main, image: web}], affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
    {weight: 100, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [worker0]}]}}]}}}}}}`
	webBudget = `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: default},
  spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}`
)

func (d *day2) webPods() map[string]string {
	d.Helper()
	pods, err := d.rack.ReadyPods(d.ctx, "default")
	d.must(err)
	return pods
}

func (d *day2) removeWorkerWithBudget(worker0 *okd.Machine) {
	d.must(d.rack.Apply(d.ctx, fmt.Sprintf(web, 1), webBudget))
	d.eventually("web's pod", func() bool { return len(d.webPods()) == 1 })
	pod := slices.Collect(maps.Keys(d.webPods()))[0]

	id := d.begin("remove worker0 --yes")
	d.awaitNote(id, "drain worker0.*default/"+pod+" blocks.*budget web")
	equal(d.rig, "the node of the blocking pod", d.webPods()[pod], "worker0")
	equal(d.rig, "worker0 is cordoned", d.node("worker0").Cordoned, true)

	d.must(d.rack.Apply(d.ctx, fmt.Sprintf(web, 2)))
	equal(d.rig, "the removal", d.finish(id).State, ops.Done)
	d.eventually("two pods of web", func() bool { return len(d.webPods()) == 2 })
	equal(d.rig, "web runs on worker0", slices.Contains(slices.Collect(maps.Values(d.webPods())), "worker0"), false)
	d.switchOnAgain(worker0)
	equal(d.rig, "worker0 has a Node", d.node("worker0").Labels != nil, false)
}

// switchOnAgain restarts a machine that has left the cluster, and fails if its kubelet starts.
func (d *day2) switchOnAgain(m *okd.Machine) {
	d.Helper()
	m.PowerOff()
	m.PowerOn()
	d.eventually("the end of its boot", func() bool { return m.Runs() != okd.Nothing })
	d.step("switched on again, it runs " + string(m.Runs()))
	equal(d.rig, "a retired machine runs its kubelet", m.Runs() == okd.Kubelet, false)
}

// isNewNode checks what must hold as soon as an operation is done.
func (d *day2) isNewNode(name string, m *okd.Machine, writes int) {
	d.Helper()
	node := d.node(name)
	equal(d.rig, name+" is Ready and takes pods", node.Ready && !node.Cordoned, true)
	equal(d.rig, "writes to "+name, m.Writes(), writes)
}

func (d *day2) etcdIsWhole() {
	d.Helper()
	members, err := d.rack.EtcdMembers(d.ctx)
	d.must(err)
	equal(d.rig, "etcd's members", members, "cp0 cp1 cp2")
	off, err := d.rack.QuorumGuardIsOff(d.ctx)
	d.must(err)
	equal(d.rig, "the quorum guard is off", off, false)
}

// refused runs a command again if bootd was killed under it.
func (d *day2) refused(command, pattern string) {
	d.Helper()
	var out string
	d.eventually("the answer to "+command, func() bool {
		out = d.fail(command)
		return len(d.dead) == 0 || regexp.MustCompile(pattern).MatchString(out)
	})
	matches(d.rig, command, out, pattern)
}

const oneAtATime = `is under way, and etcd can spare only one control-plane node at a time`

func (d *day2) replaceDeadControlPlane(cp1, next, another *okd.Machine) {
	d.await("discovered", next, another)
	next.PowerOff()
	cp1.PowerOff()
	second := fmt.Sprint("replace cp2 ", another.MAC, " --yes")
	d.refused(second, `lose its quorum.*not healthy now: cp1`)

	id := d.begin(fmt.Sprint("replace cp1 ", next.MAC, " --yes"))
	d.refused(second, oneAtATime)
	d.follow(id, "the wait for the install", func(op ops.Progress) bool {
		step := currentStep(op)
		equal(d.rig, "the backup is stuck: "+step.Note, strings.HasPrefix(step.Name, "back up") && step.State == ops.Stuck, false)
		return step.Name == "wait for the install"
	})
	d.awaitEtcd("cp0 cp2")
	for _, command := range []string{second, "remove cp2 --yes", "reinstall cp0 --yes"} {
		d.refused(command, oneAtATime)
	}
	next.PowerOn()
	d.finish(id)
	d.isNewNode("cp1", next, 1)
	d.etcdIsWhole()
	profile, err := os.ReadFile(filepath.Join(d.rack.Bootd.Dir, "profiles", strings.ReplaceAll(next.MAC.String(), ":", "-")+".yaml"))
	d.must(err)
	equal(d.rig, "the old BMC is in\n"+string(profile), strings.Contains(string(profile), "198.18.0.212"), false)

	// It was dead, so nothing has disabled its kubelet.
	d.switchOnAgain(cp1)
	cp1.PowerOff()
}

func (d *day2) reinstallControlPlane(cp1 *okd.Machine) {
	d.rack.Hold(okd.JoinMasters)
	id := d.begin("reinstall cp1 --yes")
	d.refused("reinstall cp2 --yes", oneAtATime)
	d.awaitNote(id, "new node to be Ready")
	d.refused("reinstall cp2 --yes", oneAtATime)
	d.rack.Release(okd.JoinMasters)
	d.finish(id)
	d.isNewNode("cp1", cp1, 2)
	d.etcdIsWhole()
}
