package answer_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/internal/answer"
	"github.com/bootd/bootd/lab/coretest"
)

// bytesPerLease gives the lower quartile, as the store allocates in the background too.
func bytesPerLease(t *testing.T, profiles int) uint64 {
	s := coretest.New(t, coretest.Server)
	macOf := func(n int) boot.MAC { return boot.MAC{2, 0, 0, 1, byte(n >> 8), byte(n)} }
	for n := range profiles {
		s.Write("profiles/"+macOf(n).Dashes()+".yaml", "role: worker\n")
	}
	s.Restart()
	server := answer.DHCP{Answers: &answer.Answers{Core: s.Core}}
	var costs []uint64
	for n := range 40 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		offer, err := server.Offer(dhcp.Request{MAC: macOf(n)})
		s.Must(err)
		_, err = server.Grant(t.Context(), dhcp.Request{MAC: macOf(n), Address: offer.Address.Addr()})
		s.Must(err)
		runtime.ReadMemStats(&after)
		costs = append(costs, after.TotalAlloc-before.TotalAlloc)
	}
	slices.Sort(costs)
	return costs[len(costs)/4]
}

func TestALeaseCostsNoMoreInALargeSite(t *testing.T) {
	small, large := bytesPerLease(t, 40), bytesPerLease(t, 800)
	if large > 4*small {
		t.Errorf("a lease allocates %d bytes among 40 profiles, and %d among 800", small, large)
	}
}
