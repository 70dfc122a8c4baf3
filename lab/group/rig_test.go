//go:build real

package group_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bootd/bootd/internal/failover"
	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/group"
	"github.com/bootd/bootd/lab/hall"
	"github.com/bootd/bootd/lab/image"
)

func TestMain(m *testing.M) {
	if err := lab.Enter(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

// The hall's machines are workers, then one with a reserved address, then those that only take a lease.
const (
	workers       = 400
	firstReserved = workers
	firstClient   = workers + 1
)

type rig struct {
	*testing.T
	*group.Group
	ctx             context.Context
	lab             *lab.Lab
	active, standby *group.Box

	mu                     sync.Mutex
	nextWorker, nextClient int
	// clients have been given a lease, and writes has how often each worker is to have been installed.
	clients []*hall.Machine
	writes  map[*hall.Machine]int
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, ctx: t.Context(), nextClient: firstClient, writes: map[*hall.Machine]int{}}
	dir := t.TempDir()
	var err error
	r.lab, err = lab.New(image.Set{})
	r.must(err)
	t.Cleanup(func() { r.lab.Close() })
	r.Group, err = group.New(r.ctx, r.lab, filepath.Join(dir, "etcd"), workers)
	if err == nil {
		t.Cleanup(func() { r.Close() })
		r.Hall.Silence, r.Hall.Patience = 3*time.Second, time.Minute
		err = r.Start(r.ctx)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, r.lab.Tails(30))
	}
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) eventually(check func(context.Context) error) {
	r.Helper()
	r.must(group.Eventually(r.ctx, check))
}

func (r *rig) says(got, pattern string) {
	r.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		r.Errorf("want a match of %q in\n%s", pattern, got)
	}
}

func (r *rig) settle() {
	r.Helper()
	var err error
	r.active, r.standby, err = r.Settled(r.ctx)
	r.must(err)
}

func (r *rig) on(host *lab.Host, command ...string) string {
	r.Helper()
	out, err := host.Run(r.ctx, command...)
	r.must(err)
	return out
}

func (r *rig) run(b *group.Box, args ...string) string {
	r.Helper()
	return r.on(b.Host, b.Site.Command(args...)...)
}

// refused gives the output of a command that must exit 1.
func (r *rig) refused(b *group.Box, args ...string) string {
	r.Helper()
	out, err := b.Host.Run(r.ctx, b.Site.Command(args...)...)
	if !strings.Contains(fmt.Sprint(err), "exit status 1") {
		r.Errorf("%v gave %v: %s", args, err, out)
	}
	return out
}

// doctor gives the output whatever the verdict, as the lab has no DNS server to forward to.
func (r *rig) doctor(b *group.Box) string {
	out, _ := b.Host.Run(r.ctx, b.Site.Command("doctor", "--no-probe")...)
	return out
}

func (r *rig) read(b *group.Box, name string) string {
	r.Helper()
	data, err := os.ReadFile(filepath.Join(b.Site.Dir, name))
	r.must(err)
	return string(data)
}

func (r *rig) status(b *group.Box) failover.Status {
	r.Helper()
	s, err := b.API.Failover(r.ctx)
	r.must(err)
	return s
}

func (r *rig) awaitActive(b *group.Box) {
	r.Helper()
	r.must(b.AwaitActive(r.ctx))
}

func (r *rig) awaitProblem(b *group.Box, text string) {
	r.Helper()
	r.eventually(func(ctx context.Context) error {
		s, err := b.API.Status(ctx)
		if err == nil && !strings.Contains(fmt.Sprint(s.Problems), text) {
			err = fmt.Errorf("%s has no problem with %q: %v", b.Address, text, s.Problems)
		}
		return err
	})
}

func (r *rig) awaitServices() {
	r.Helper()
	r.eventually(r.AskDNS)
	r.eventually(r.AskAPI)
	r.eventually(r.AskIngress)
}
