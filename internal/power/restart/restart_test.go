package restart_test

import (
	"context"
	"net/netip"
	"testing"
	"time"

	"github.com/bootd/bootd/lab/bmc"
)

func TestAStandbyRestartsNoMachineUntilItIsActive(t *testing.T) {
	r, machine := installed(t), new(bmc.Recorder)
	r.Box = netip.MustParseAddr("198.18.0.2")
	r.Restart()
	r.behind(bmc.Redfish{}, machine)
	_, err := r.Restarter.Powered(t.Context(), r.m.MAC) // A standby could not store the BMC's pin.
	r.Must(err)
	r.order()
	r.Pass(time.Minute)
	r.Shared.Standby.Store(true)
	r.Eventually("it is a standby", r.Store.Passive)

	// Each round reads the clock once, so this copy runs one whole round.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	once, rounds := *r.Restarter, 0
	once.Now = func() time.Time {
		if rounds++; rounds == 2 {
			cancel()
		}
		return r.Now()
	}
	r.Must(once.Run(ctx))
	r.saw(machine, "disk")

	r.Shared.Standby.Store(false)
	r.Background(r.Restarter.Run)
	r.Eventually("the machine is restarted", func() bool { return len(machine.Events()) > 1 })
}
