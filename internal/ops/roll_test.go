package ops_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/timeline"
)

func TestAForcedRollStillWaitsForEachNewMember(t *testing.T) {
	r := newNodeRig(t)
	// cp0 is on its way down when the others are lined up.
	first := r.until(r.reinstall("cp0", forced), "write has begun: running")
	second := r.reinstall("cp1", ops.Terms{Force: true, After: first.ID})
	third := r.reinstall("cp2", ops.Terms{Force: true, After: second.ID})
	cp0, cp1 := r.nodes["cp0"], r.nodes["cp1"]
	r.etcd.Stop("cp0")
	r.Must(cp0.Install())
	r.Fleet.Note(cp0.MAC, timeline.KindToDisk, "sent to its disk")
	r.until(first, "has not registered")
	r.join(cp0)

	r.until(second, "quorum without cp1: done", "write has begun: running")
	r.etcd.Stop("cp1")
	r.Must(cp1.Install())
	r.until(second, "has not registered")
	r.until(third, "comes first")
	if r.nodes["cp2"].ran("reboot") {
		t.Error("cp2 was restarted while cp1 was away")
	}
}

func TestAForcedRollRetiresAWholeCluster(t *testing.T) {
	r := newNodeRig(t)
	// The cluster is still whole when the last node is lined up.
	r.api.Refuse("list pods", http.StatusInternalServerError)
	op := r.remove("w0", forced)
	for _, name := range []string{"cp0", "cp1", "cp2"} {
		op = r.remove(name, ops.Terms{Force: true, After: op.ID})
	}
	r.api.Refuse("list pods", 0)
	r.until(op, "is done", "quorum without cp2: skipped (--force goes past this", "remove its etcd member: skipped")
}

func TestARollThatOutlastsADaySaysWhereToGoOn(t *testing.T) {
	r := newNodeRig(t)
	w0 := r.nodes["w0"]
	first := r.until(r.reinstall("w0", ops.Terms{}), "write has begun: running")
	second := r.reinstall("cp0", ops.Terms{After: first.ID})
	r.Must(w0.Install())
	r.until(first, "has not registered")
	r.Pass(host.OrderLifetime)
	r.api.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: w0, creationTimestamp: %q}, status: {conditions: [{type: Ready, status: "True"}]}}`,
		r.Now().Format(time.RFC3339)))
	r.until(first, "is done")
	r.until(second, "is failed", "did not cordon cp0", "24 hours ago", "only the names of this host and those after it")
}
