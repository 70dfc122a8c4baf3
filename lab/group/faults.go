package group

import (
	"context"
	"errors"
	"syscall"
)

// A Fault strikes the active box, after which the other must serve.
type Fault struct {
	Name         string
	Strike, Mend func(context.Context, *Box) error
}

// Faults are those that the tests and the benchmark go through.
var Faults = []Fault{
	{
		"killed",
		func(ctx context.Context, b *Box) error { return b.PowerOff(ctx) },
		func(ctx context.Context, b *Box) error { return b.PowerOn(ctx) },
	},
	{
		"cut off from the machines",
		func(_ context.Context, b *Box) error { return b.CutFromMachines(true) },
		func(_ context.Context, b *Box) error { return b.CutFromMachines(false) },
	},
	{
		"cut off from etcd",
		func(_ context.Context, b *Box) error { return b.CutFromEtcd(true) },
		func(_ context.Context, b *Box) error { return b.CutFromEtcd(false) },
	},
	{
		"frozen",
		func(_ context.Context, b *Box) error { return b.Freeze(true) },
		func(_ context.Context, b *Box) error { return b.Freeze(false) },
	},
	{
		// It wakes to requests that have waited in its sockets.
		"only bootd frozen",
		func(_ context.Context, b *Box) error { return b.SignalBootd(syscall.SIGSTOP) },
		func(_ context.Context, b *Box) error { return b.SignalBootd(syscall.SIGCONT) },
	},
	{
		"upgraded",
		func(ctx context.Context, b *Box) error { return errors.Join(b.StopKeepalived(ctx), b.StopBootd(ctx)) },
		func(ctx context.Context, b *Box) error { return errors.Join(b.StartBootd(), b.StartKeepalived(ctx)) },
	},
}
