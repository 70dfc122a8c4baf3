package restart

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/power"
	"github.com/bootd/bootd/internal/timeline"
)

// ShutdownGrace is how long [Restarter.PowerOff] waits before it cuts the power.
// systemd gives a unit 90 s to stop, and a node may need that several times.
const ShutdownGrace = 5 * time.Minute

// Stop is how a machine came to be off.
type Stop string

// The ways in which [Restarter.PowerOff] ends.
const (
	StopAlreadyOff Stop = "already-off"
	StopShutDown   Stop = "shut-down"
	// StopCut is a cut that was asked for.
	StopCut Stop = "cut"
	// StopCutLate is a cut after [ShutdownGrace].
	StopCutLate Stop = "cut-after-timeout"
	// StopCutUnsupported is a cut by a BMC that cannot ask for a shutdown.
	StopCutUnsupported Stop = "cut-unsupported"
	// StopCutInDiscovery is a cut of a machine that runs from memory, and may ignore its power button.
	StopCutInDiscovery Stop = "cut-in-discovery"
)

// Sentence says what happened, for people.
func (s Stop) Sentence() string {
	return map[Stop]string{
		StopAlreadyOff:     "it was off already",
		StopShutDown:       "it shut down",
		StopCut:            "its power was cut",
		StopCutLate:        fmt.Sprintf("its power was cut, as it had not shut down after %.0f minutes", ShutdownGrace.Minutes()),
		StopCutUnsupported: "its power was cut, as its BMC cannot ask for a shutdown",
		StopCutInDiscovery: "its power was cut, as discovery has nothing to shut down",
	}[s]
}

func (r *Restarter) controller(ctx context.Context, mac boot.MAC) (fleet.View, power.BMC, error) {
	v, err := r.Fleet.Host(mac)
	if err != nil {
		return v, power.BMC{}, err
	}
	bmc, err := r.bmcOf(ctx, v)
	if errors.Is(err, errNoWay) {
		err = fleet.Refuse("%s has no BMC: add `bmc:` with its address to the host's profile", mac)
	}
	return v, bmc, err
}

// Status asks a host's BMC whether the machine is on. One that is shutting down
// still is. Like every use of a BMC, it gives a [MismatchError] for another machine's.
func (r *Restarter) Status(ctx context.Context, mac boot.MAC) (power.Status, error) {
	_, bmc, err := r.controller(ctx, mac)
	if err != nil {
		return power.Status{}, err
	}
	return bmc.Status(ctx)
}

// Powered is [Restarter.Status] for the power alone.
func (r *Restarter) Powered(ctx context.Context, mac boot.MAC) (bool, error) {
	status, err := r.Status(ctx, mac)
	return status.On, err
}

// Switch turns a machine on, into its plan, or cuts its power. One that is in
// that state already is left alone.
func (r *Restarter) Switch(ctx context.Context, mac boot.MAC, on bool) error {
	if !on {
		_, err := r.PowerOff(ctx, mac, true)
		return err
	}
	v, bmc, err := r.controller(ctx, mac)
	if err != nil {
		return err
	}
	switched, err := bmc.On(ctx, nextBoot(v))
	if switched {
		r.Fleet.Restarted(v)
		r.Fleet.Note(mac, timeline.KindReboot, "switched on by its BMC")
	}
	return err
}

// Shutdown has the BMC ask the machine's system to shut down, and does not wait:
// poll [Restarter.Powered]. A machine that is off is left alone. The error is
// [power.ErrNoShutdown] if the BMC can only cut the power.
func (r *Restarter) Shutdown(ctx context.Context, mac boot.MAC) error {
	v, bmc, err := r.controller(ctx, mac)
	if err != nil {
		return err
	}
	return r.shutdown(ctx, v, bmc)
}

func (r *Restarter) shutdown(ctx context.Context, v fleet.View, bmc power.BMC) error {
	asked, err := bmc.Shutdown(ctx)
	if asked {
		// An open order must not switch it on again.
		r.Fleet.Restarted(v)
		r.Fleet.Note(v.MAC(), timeline.KindOff, "asked by its BMC to shut down")
	}
	return err
}

// PowerOff returns once a machine is off. Unless now is set or it is in discovery, it first asks
// for a shutdown and waits [ShutdownGrace]. If ctx ends meanwhile, the power is not cut.
func (r *Restarter) PowerOff(ctx context.Context, mac boot.MAC, now bool) (Stop, error) {
	v, bmc, err := r.controller(ctx, mac)
	if err != nil {
		return "", err
	}
	status, err := bmc.Status(ctx)
	if err != nil {
		return "", err
	}
	if !status.On {
		return StopAlreadyOff, nil
	}
	stop := StopCut
	switch {
	case now:
	case r.Agents.Running(v) && !v.Host.FromGuard && !v.Host.Erasing():
		stop = StopCutInDiscovery
	default:
		stop, err = r.awaitShutdown(ctx, v, bmc)
	}
	if err == nil && stop != StopShutDown {
		err = bmc.Off(ctx)
	}
	if err != nil {
		return "", err
	}
	r.Fleet.Restarted(v)
	r.Fleet.Note(mac, timeline.KindOff, "switched off by its BMC: "+stop.Sentence())
	return stop, nil
}

// awaitShutdown gives StopShutDown, or the reason to cut the power.
func (r *Restarter) awaitShutdown(ctx context.Context, v fleet.View, bmc power.BMC) (Stop, error) {
	deadline := r.Now().Add(ShutdownGrace)
	err := r.shutdown(ctx, v, bmc)
	if errors.Is(err, power.ErrNoShutdown) {
		return StopCutUnsupported, nil
	}
	// The wait will show whether an unconfirmed request was carried out.
	if err != nil && !errors.As(err, new(power.Unconfirmed)) {
		return "", err
	}
	stop := StopCutLate
	err = wait.PollUntilContextCancel(ctx, 2*interval, true, func(ctx context.Context) (bool, error) {
		// A BMC that shares the machine's NIC can be silent while that goes down.
		status, err := bmc.Status(ctx)
		if err == nil && !status.On {
			stop = StopShutDown
		}
		return stop == StopShutDown || !r.Now().Before(deadline), nil
	})
	return stop, err
}
