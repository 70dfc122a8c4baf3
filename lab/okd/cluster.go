// Package okd simulates the machines of an OKD cluster around a real
// kube-apiserver. Each learns what it is from the wire, as a real one does.
package okd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bootd/bootd/lab"
)

// pace is how often anything here tries again.
const pace = 300 * time.Millisecond

// A Step is something that a cluster does by itself, unless it is held back.
type Step int

// The steps, in order.
const (
	// StartAPI is the bootstrap host's start of the API server.
	StartAPI Step = iota
	// RenderConfigs is the storing of the masters' machine config in the cluster.
	RenderConfigs
	// CompleteBootstrap is the bootstrap host's handing over to the control plane.
	CompleteBootstrap
	// ShowEtcd is the API's serving of the etcd operator's object. Until then it answers 404.
	ShowEtcd
	// JoinLentHost is the first request of a master that was the bootstrap host.
	JoinLentHost
	// JoinMasters is the first request of any master's kubelet.
	JoinMasters
	// JoinWorkers is the first request of the workers' kubelets.
	JoinWorkers
	// SettleOperators is the end of the operators' rollout.
	SettleOperators
	// EndBootkube is the end of the API in a single node's live system.
	EndBootkube
)

// A Cluster is machines on one network, and what they share once they run.
type Cluster struct {
	lab     *lab.Lab
	network *lab.Network
	dir     string
	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	started time.Time
	count   byte
	// servers is the API server's host if RunControlPlane was called, and else nil.
	servers     *lab.Host
	needsQuorum atomic.Bool

	mu       sync.Mutex
	held     map[Step]bool
	degraded map[string]string
	core     *core
	journal  []string
}

func newCluster(ctx context.Context, l *lab.Lab, network *lab.Network) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "bootd-okd-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{lab: l, network: network, dir: dir, started: time.Now(), held: map[Step]bool{}, degraded: map[string]string{}}
	c.ctx, c.stop = context.WithCancelCause(ctx)
	return c, nil
}

// Context ends at the first fault that a machine finds, which is its cause.
func (c *Cluster) Context() context.Context { return c.ctx }

// Close cuts all power, and gives the fault that a machine found, if any.
func (c *Cluster) Close() error {
	found, _ := errors.AsType[fault](context.Cause(c.ctx))
	c.stop(nil)
	c.running.Wait()
	if core := c.api(); core != nil {
		core.server.Close()
	}
	return errors.Join(found.error, os.RemoveAll(c.dir))
}

// Hold keeps steps from happening until they are released.
func (c *Cluster) Hold(steps ...Step) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, step := range steps {
		c.held[step] = true
	}
}

// Release lets a step happen.
func (c *Cluster) Release(step Step) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.held, step)
}

func (c *Cluster) holds(step Step) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.held[step]
}

// Degrade makes a cluster operator report a fault.
func (c *Cluster) Degrade(operator, message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.degraded[operator] = message
}

// api gives nil until a bootstrap host has started one.
func (c *Cluster) api() *core {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.core
}

var sourcePort = regexp.MustCompile(`:\d+->`)

// note adds a line to the journal, unless it is among the latest.
func (c *Cluster) note(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	text := sourcePort.ReplaceAllString(fmt.Sprintf(format, args...), "->")
	if !slices.ContainsFunc(c.journal[max(0, len(c.journal)-12):], func(line string) bool { return strings.HasSuffix(line, "s "+text) }) {
		c.journal = append(c.journal, fmt.Sprintf("%6.1fs %s", time.Since(c.started).Seconds(), text))
	}
}

// Journal gives what the machines have done, to explain a failure.
func (c *Cluster) Journal() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	text := "----- machines -----\n" + strings.Join(c.journal, "\n") + "\n"
	if c.core != nil {
		text += c.core.server.Tails()
	}
	return text
}

// A fault is something that a real machine would not get over.
type fault struct{ error }

func faultf(format string, args ...any) error { return fault{fmt.Errorf(format, args...)} }

func isFault(err error) bool {
	_, is := errors.AsType[fault](err)
	return is
}

// retry calls try until it passes, finds a fault or ctx ends.
func (c *Cluster) retry(ctx context.Context, who string, try func() error) error {
	for {
		err := try()
		if err == nil || isFault(err) {
			return err
		}
		if ctx.Err() == nil {
			c.note("%s: %v", who, err)
		}
		if !sleep(ctx, pace) {
			return fmt.Errorf("%s: %w: %w", who, err, context.Cause(ctx))
		}
	}
}

// pass waits until a step is not held.
func (c *Cluster) pass(ctx context.Context, step Step) error {
	for c.holds(step) {
		if !sleep(ctx, pace) {
			return ctx.Err()
		}
	}
	return nil
}

// sleep gives false when ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
