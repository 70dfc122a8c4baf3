package admin

import (
	"net/netip"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/core"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/timeline"
)

func hubOf(tb testing.TB, hosts int) *hub {
	dir := tb.TempDir()
	cfg := &config.Config{Address: netip.MustParseAddr("198.18.0.1")}
	state := core.ReadOnly(dir, cfg, nil, time.Now)
	f := state.Fleet
	for i := range hosts {
		mac := boot.MAC{2, 0, 0, 0, byte(i >> 8), byte(i)}
		if _, err := f.Meet(mac, ""); err != nil {
			tb.Fatal(err)
		}
		for _, kind := range []timeline.Kind{timeline.KindOffer, timeline.KindLoader, timeline.KindScript, timeline.KindKernel, timeline.KindRootfs, timeline.KindAnnounce} {
			f.Note(mac, kind, "a step")
		}
	}
	state.Watchers = &cluster.Watchers{Fleet: f, Registry: state.Clusters, Now: time.Now}
	state.Ops = new(ops.Runner)
	return newHub(state, func() []site.Problem { return f.Site().Problems })
}

func TestASlowListenerIsDropped(t *testing.T) {
	h := hubOf(t, 1)
	slow, quick := h.join(), h.join()
	for i := range backlog + 1 {
		<-quick
		h.core.Fleet.Note(boot.MAC{2}, timeline.KindPower, string(rune('A'+i)))
		h.broadcastLocked()
	}
	if _, stays := h.listeners[quick]; !stays || h.count() != 1 {
		t.Fatalf("%d listeners are left", h.count())
	}
	for range backlog {
		<-slow
	}
	if _, open := <-slow; open {
		t.Error("the slow listener's stream goes on, with a gap")
	}
	h.leave(slow)
	if h.leave(quick); h.told != nil {
		t.Error("the hub works for nobody")
	}
}

func TestAQuietFleetGivesOnlyHeartbeats(t *testing.T) {
	h := hubOf(t, 3)
	batches := h.join()
	<-batches
	h.told.clusterDue = time.Time{}
	if h.broadcastLocked(); len(batches) > 0 {
		t.Fatalf("nothing changed, and there came %s", <-batches)
	}
	h.told.spoke = time.Now().Add(-heartbeat)
	if h.broadcastLocked(); len(batches) != 1 || (<-batches)[0] != ':' {
		t.Error("no heartbeat came")
	}
}

func BenchmarkOneLookAt10000Hosts(b *testing.B) {
	h := hubOf(b, 10_000)
	h.join()
	for b.Loop() {
		h.broadcastLocked()
	}
}
