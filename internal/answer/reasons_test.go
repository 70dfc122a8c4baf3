package answer

import (
	"slices"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
)

func (r *rig) isHeldFor(mac boot.MAC, want ...condition.Code) {
	r.Helper()
	var got []condition.Code
	reasons := r.is(mac, boot.StateHeld, "").Reasons
	for _, reason := range reasons {
		got = append(got, reason.Code)
	}
	if !slices.Equal(got, want) {
		r.Errorf("%s has %q, want %q: %s", mac, got, want, condition.Join(reasons))
	}
}

func TestAHeldHostAlsoShowsItsTurnAndNeverWaitsForItself(t *testing.T) {
	r := newCluster(t)
	r.assign(2, "role: master\nhostname: cp2\ngroup: missing\n")
	r.isHeldFor(node(2), condition.File, condition.ClusterRoles)
	r.isHeldFor(node(1), condition.ClusterRoles, condition.WaitingForPeers)
}

func TestABrokenClusterFileIsOneReason(t *testing.T) {
	r := newRig(t)
	r.write("cluster/master.ign", "{")
	r.assign(1, "role: master\n")
	r.isHeldFor(node(1), condition.File)
}
