//go:build real

package okd_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/lab/okd"
)

// addCluster gives another cluster's machines.
func (r *rig) addCluster() *okd.Cluster {
	c, err := r.rack.AddCluster()
	r.must(err)
	r.Cleanup(func() {
		if r.Failed() {
			r.Log("\n" + c.Journal())
		}
		r.must(c.Close())
	})
	return c
}

// listLab adds the cluster lab to the settings of a running bootd.
func (r *rig) listLab() {
	r.must(r.rack.AddAddress(netip.MustParseAddr("198.18.0.4")))
	settings, err := os.ReadFile(filepath.Join(r.rack.Bootd.Dir, "bootd.yaml"))
	r.must(err)
	r.must(r.rack.Bootd.Write("bootd.yaml", fmt.Sprintf("%sclusters:\n- {name: lab, base_domain: example.com, api_address: 198.18.0.4, ingress_address: 198.18.0.4, %s}\n",
		settings, regexp.MustCompile(`installer: .*`).Find(settings))))
	r.eventually("bootd has the cluster", func() bool {
		_, err := r.rack.Run("cluster", "status", "--cluster", "lab")
		return err == nil
	})
}

func (r *rig) phaseOf(cluster string) string {
	r.Helper()
	var status okd.Status
	r.must(json.Unmarshal([]byte(r.run("cluster status --json --cluster "+cluster)), &status))
	return status.Phase
}

func (r *rig) killWithBothIn(phase string) {
	r.Helper()
	phases := func() string { return r.phaseOf("okd") + " " + r.phaseOf("lab") }
	r.eventually("both in the phase "+phase, func() bool { return phases() == phase+" "+phase })
	r.step("killing bootd with both clusters in the phase " + phase)
	r.rack.Bootd.Kill()
	r.must(r.rack.Bootd.Serve(r.ctx))
	equal(r, "the phases after a restart", phases(), phase+" "+phase)
}

// healthyNodes gives the nodes of a cluster, or "" unless its report passes.
func (r *rig) healthyNodes(cluster string) string {
	r.Helper()
	text, _ := r.rack.Bootd.Run(r.ctx, "cluster", "report", "--json", "--cluster", cluster)
	var rep report
	r.must(json.Unmarshal([]byte(text), &rep))
	if !rep.OK {
		r.step(fmt.Sprint(cluster, " is not healthy: ", rep.Checks))
		return ""
	}
	var nodes []string
	for _, n := range rep.Nodes {
		nodes = append(nodes, n.Name+":"+n.State)
	}
	return strings.Join(nodes, " ")
}

func writesTo(machines []*okd.Machine) string {
	var writes []int
	for _, m := range machines {
		writes = append(writes, m.Writes())
	}
	return fmt.Sprint(writes)
}

// TestTwoClusters installs two at once, resets one, and moves a machine to the other.
func TestTwoClusters(t *testing.T) {
	const okdNodes = "cp0:joined cp1:joined cp2:joined spare:joined"
	const labNodes = "lab0:joined lab1:joined lab2:joined lab-spare:joined"
	r := newRig(t)
	first := []*okd.Machine{
		r.machine("{role: bootstrap, hostname: spare, ip: 198.18.0.10, then: worker}"),
		r.machine(controlPlane(0)), r.machine(controlPlane(1)), r.machine(controlPlane(2)),
	}
	r.listLab()
	lab := r.addCluster()
	r.must(r.rack.Bootd.Write("profiles/groups/lab.yaml", "cluster: lab"))
	var second []*okd.Machine
	for _, profile := range []string{
		"role: bootstrap, hostname: lab-spare, ip: 198.18.0.30, then: worker", "role: control-plane, hostname: lab0, ip: 198.18.0.31",
		"role: control-plane, hostname: lab1, ip: 198.18.0.32", "role: control-plane, hostname: lab2, ip: 198.18.0.33",
	} {
		m, err := lab.Machine()
		r.must(err)
		r.must(r.rack.Assign(m, "{group: lab, "+profile+"}"))
		second = append(second, m)
	}
	steps := []okd.Step{okd.StartAPI, okd.CompleteBootstrap, okd.JoinWorkers, okd.SettleOperators}
	r.rack.Hold(steps...)
	lab.Hold(steps...)
	release := func(step okd.Step) { r.rack.Release(step); lab.Release(step) }
	r.killWithBothIn("inventory")

	matches(r, "a command that names no cluster", r.fail("cluster prepare --no-images"), `several clusters \(okd, lab\)`)
	r.run("cluster prepare --no-images --cluster okd")
	matches(r, "prepare", r.run("cluster prepare --no-images --cluster lab"), `lab.example.com in clusters/lab/`)
	for _, m := range slices.Concat(first, second) {
		m.PowerOn()
	}
	r.eventually("a write in each", func() bool { return first[0].Writes() > 0 && second[0].Writes() > 0 })
	r.killWithBothIn("bootstrap")
	release(okd.StartAPI)
	r.killWithBothIn("control-plane")

	r.step("completing the bootstrap of lab alone")
	lab.Release(okd.CompleteBootstrap)
	r.eventually("lab's bootstrap host is reinstalled", func() bool { return second[0].Writes() == 2 })
	equal(r, "okd meanwhile", fmt.Sprint(r.phaseOf("okd"), first[0].Writes()), "control-plane1")
	r.rack.Release(okd.CompleteBootstrap)
	r.killWithBothIn("workers")
	release(okd.JoinWorkers)
	r.killWithBothIn("sanity")
	release(okd.SettleOperators)
	r.killWithBothIn("report")
	r.eventually("two clean reports", func() bool { return r.healthyNodes("okd") == okdNodes && r.healthyNodes("lab") == labNodes })

	r.step("giving a node of lab a profile of okd")
	moving := second[0]
	r.must(r.rack.Assign(moving, "{role: worker, hostname: lab-spare, ip: 198.18.0.30, labels: {example.com/for: okd}}"))
	r.must(r.rack.Bootd.AwaitReason(r.ctx, "lab-spare", `drift: cluster is "lab", the profile says "okd"`))
	equal(r, "lab before the order", r.healthyNodes("lab"), labNodes)
	equal(r, "okd before the order", r.healthyNodes("okd"), okdNodes)
	nodes, err := lab.Nodes(r.ctx)
	r.must(err)
	equal(r, "a label that is meant for okd, in lab", nodes["lab-spare"].Labels["example.com/for"], "")

	r.step("resetting lab, whose API is dead")
	lab.KillAPI()
	matches(r, "a reset that names no cluster", r.fail("cluster reset --yes"), "--cluster")
	matches(r, "the reset", r.run("cluster reset --yes --cluster lab"), `cluster-archive/lab/.*Reinstalls ordered: 3\.`)
	equal(r, "okd after the reset", r.healthyNodes("okd"), okdNodes)

	r.step("installing lab again on three machines, with its former worker moved to okd")
	next := r.addCluster()
	for _, m := range second[1:] {
		m.Reinstall(next)
	}
	r.run("cluster prepare --no-images --cluster lab")
	equal(r, "okd while lab installs", r.healthyNodes("okd"), okdNodes)
	moving.Reinstall(r.rack.Cluster)
	r.run("reinstall lab-spare --yes")
	r.run("cluster wait install-complete --cluster lab")
	r.await("joined", moving)
	r.eventually("two clean reports", func() bool {
		return r.healthyNodes("okd") == "cp0:joined cp1:joined cp2:joined lab-spare:joined spare:joined" && r.healthyNodes("lab") == "lab0:joined lab1:joined lab2:joined"
	})
	equal(r, "the writes", writesTo(first)+writesTo(second), "[2 1 1 1][3 2 2 3]")
}
