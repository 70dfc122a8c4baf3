package appliance

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"
)

// stopWait is how long a round waits for services to end. A slower one is
// replaced in a later round, so it delays no other.
const stopWait = 100 * time.Millisecond

// A service is a listener or a loop that is started and stopped on its own.
type service struct {
	name string
	// key has all that the service depends on and that can change. A new key restarts it.
	key  string
	open opener
	// separable is true if only one cluster among several needs it, so bootd starts without it.
	separable bool
}

func key(parts ...any) string { return fmt.Sprintln(parts...) }

type opener func() (*instance, error)

// An instance is one run of a service, from the opening of its socket.
type instance struct {
	sockets []io.Closer
	serve   func(context.Context) error

	key string
	// stop is nil until the instance is started.
	stop context.CancelFunc
	// done is closed once the sockets are. err is then nil if it was stopped.
	done chan struct{}
	err  error
}

// listener joins the opening of a socket to its server, which runs until its context ends.
func listener[S io.Closer](open func() (S, error), serve func(context.Context, S) error) opener {
	return func() (*instance, error) {
		socket, err := open()
		return &instance{sockets: []io.Closer{socket}, serve: func(ctx context.Context) error { return serve(ctx, socket) }}, err
	}
}

// loop is a service without a socket.
func loop(run func(context.Context)) *instance {
	return &instance{serve: func(ctx context.Context) error { run(ctx); return nil }}
}

func idle(ctx context.Context) { <-ctx.Done() }

// supervisor keeps services running. It is not safe for concurrent use.
type supervisor struct {
	instances map[string]*instance
	// faults has the last failure of each service, until that has run for a round.
	faults map[string]error
}

func newSupervisor() *supervisor {
	return &supervisor{instances: map[string]*instance{}, faults: map[string]error{}}
}

// open opens a service's socket, unless it is open. The next round starts it.
func (s *supervisor) open(svc service) error {
	if s.instances[svc.name] != nil {
		return nil
	}
	in, err := svc.open()
	if err != nil {
		return err
	}
	in.key, in.done = svc.key, make(chan struct{})
	s.instances[svc.name] = in
	return nil
}

// reconcile is one round: it stops what is not wanted or has another key, and
// starts what is wanted and does not run.
func (s *supervisor) reconcile(ctx context.Context, wanted []service) {
	for name, in := range s.instances {
		if !slices.ContainsFunc(wanted, func(svc service) bool { return svc.name == name && svc.key == in.key }) {
			in.stop()
			select {
			case <-in.done:
			case <-time.After(stopWait):
			}
		}
		select {
		case <-in.done:
			delete(s.instances, name)
			s.faults[name] = in.err
		default:
			delete(s.faults, name)
		}
	}
	for _, svc := range wanted {
		if err := s.open(svc); err != nil {
			s.faults[svc.name] = err
		} else if in := s.instances[svc.name]; in.stop == nil {
			in.start(ctx, svc.name)
		}
	}
}

func (in *instance) start(ctx context.Context, name string) {
	ctx, in.stop = context.WithCancel(ctx)
	go func() {
		defer close(in.done)
		defer in.stop()
		err := in.serve(ctx)
		in.close()
		if ctx.Err() == nil {
			in.err = fmt.Errorf("%s has failed, and is started again: %w", name, err)
		}
	}()
}

func (in *instance) close() {
	for _, socket := range in.sockets {
		_ = socket.Close() // Most servers have closed theirs.
	}
}

// close waits for the instances, whose context must have ended, and closes
// those that were never started.
func (s *supervisor) close() {
	for _, in := range s.instances {
		if in.stop == nil {
			in.close()
		} else {
			<-in.done
		}
	}
}
