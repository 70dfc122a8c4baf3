package restart_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/power"
	"github.com/bootd/bootd/internal/power/restart"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/bmc"
)

// behind switches a machine on, and makes it the host's behind a BMC.
func (r rig) behind(service bmc.Redfish, machine bmc.Machine) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.Must(err)
	r.Must(machine.On(false))
	service.Login, service.Machines = bmc.Login{Username: "admin", Password: "pw"}, []bmc.Machine{machine}
	r.Cleanup(service.Serve(listener).Close)
	r.Write("password", "pw")
	r.m.SetProfile(worker + bmcAt(listener.Addr().String()))
}

func (r rig) saw(machine *bmc.Recorder, want string) {
	r.Helper()
	if got := strings.Join(machine.Events(), " "); got != want {
		r.Errorf("the machine saw %q, want %q", got, want)
	}
}

// hung stays on when it is asked to shut down.
type hung struct {
	*bmc.Recorder
	asked func()
}

func (h hung) Shutdown() error {
	h.asked()
	return nil
}

func TestPowerOff(t *testing.T) {
	for want, c := range map[restart.Stop]struct {
		now, hung, inDiscovery bool
		resetTypes             []string
		events                 string
	}{
		restart.StopShutDown:       {events: "disk shutdown"},
		restart.StopCut:            {now: true, events: "disk off"},
		restart.StopCutLate:        {hung: true, events: "disk off"},
		restart.StopCutInDiscovery: {inDiscovery: true, events: "disk off"},
		restart.StopCutUnsupported: {resetTypes: []string{"On", "ForceOff"}, events: "disk off"},
	} {
		t.Run(string(want), func(t *testing.T) {
			r, recorder := installed(t), new(bmc.Recorder)
			var machine bmc.Machine = recorder
			if c.hung {
				machine = hung{recorder, func() { r.Pass(restart.ShutdownGrace) }}
			}
			r.behind(bmc.Redfish{ResetTypes: c.resetTypes}, machine)
			if c.inDiscovery {
				r.Must(r.m.Discover())
				r.Agents.Announce(r.m.View(), r.m.MAC, r.m.Client(), inventory.Announcement{BootID: r.m.View().Host.Inventory.BootID})
			}
			for _, want := range []restart.Stop{want, restart.StopAlreadyOff} {
				if got, err := r.Restarter.PowerOff(t.Context(), r.m.MAC, c.now); got != want || err != nil {
					t.Errorf("got %q, %v, want %q", got, err, want)
				}
			}
			r.saw(recorder, c.events)
		})
	}
}

func TestOnlyTheEndOfTheGraceCutsThePower(t *testing.T) {
	r, machine := installed(t), new(bmc.Recorder)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	asked := make(chan struct{}, 2)
	r.behind(bmc.Redfish{}, hung{machine, func() { asked <- struct{}{} }})
	r.Must(r.Restarter.Shutdown(ctx, r.m.MAC))
	<-asked
	go func() {
		<-asked
		cancel()
	}()
	if _, err := r.Restarter.PowerOff(ctx, r.m.MAC, false); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	r.saw(machine, "disk")

	machine = new(bmc.Recorder)
	r.behind(bmc.Redfish{ResetTypes: []string{"On", "ForceOff"}}, machine)
	if err := r.Restarter.Shutdown(t.Context(), r.m.MAC); !errors.Is(err, power.ErrNoShutdown) {
		t.Errorf("got %v", err)
	}
	r.saw(machine, "disk")
}
