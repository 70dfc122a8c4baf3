package ops

import (
	"testing"

	"github.com/bootd/bootd/internal/cluster"
)

func TestACordonExcusesOnlyItsOwnFailure(t *testing.T) {
	report := func(problems ...string) cluster.Report {
		return cluster.Report{Checks: []cluster.Check{
			{Name: "nodes", State: cluster.CheckFailed, Problems: problems}, {Name: "machine-config-pools", State: cluster.CheckFailed},
		}}
	}
	if failed := unexcused(report("w1: it is cordoned"), 1); failed != nil {
		t.Errorf("a cordon leaves %q", failed)
	}
	if failed := unexcused(report("w1: it is cordoned", "gone: w2"), 1); len(failed) != 1 {
		t.Errorf("a cordon and a missing node leave %q", failed)
	}
	if failed := unexcused(report("gone: w2"), 0); len(failed) != 2 {
		t.Errorf("a missing node leaves %q", failed)
	}
}
