package agent

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/inventory"
)

// newEraseRig gives an agent that bootd has started for an erase.
func newEraseRig(t *testing.T, answers ...http.HandlerFunc) *rig {
	r := newRig(t, answers...)
	r.installURL = r.server.URL + "/erase/" + secret
	r.after = func(time.Duration) <-chan time.Time { return time.After(time.Millisecond) }
	return r
}

func TestAnEraseTouchesOnlyTheDisksThatWereJudged(t *testing.T) {
	var r *rig
	r = newEraseRig(t, hangUp, func(w http.ResponseWriter, request *http.Request) {
		r.put("/sys/block/vdb/serial", "swapped")
		reply(200, `{"disks":["/dev/vda","/dev/vdb","/dev/../dev/vdc"]}`)(w, request)
	}, hangUp, reply(503, ""), taken)
	r.eraseIfOrdered()
	reports := received[inventory.EraseReport](r, "/erase/"+secret+"/report")
	last := reports[len(reports)-1].Disks
	if r.changed() != "vda" || r.reboots != 0 || len(reports) < 3 || !last[0].Verified || last[0].Method != inventory.Overwrite ||
		!strings.Contains(last[1].Error, "another disk") || !strings.Contains(last[2].Error, "not among") {
		t.Errorf("changed %q, %d reboots, reports %+v", r.changed(), r.reboots, reports)
	}
	r.holds(inventory.Empty, "")
}

func TestARefusedEraseChangesNothing(t *testing.T) {
	r := newEraseRig(t, reply(409, `{"reason":"another machine","disks":["/dev/vda"]}`))
	r.eraseIfOrdered()
	if r.changed() != "" || r.reboots != 0 {
		t.Errorf("changed %q, %d reboots", r.changed(), r.reboots)
	}
	r.said("refuses the erase: another machine")
}
