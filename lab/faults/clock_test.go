//go:build real

package faults

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/lab/hall"
)

const (
	year      = 365 * 24 * time.Hour
	leaseTime = 12 * time.Hour
	// oneAddress makes a lease that is ended too soon, or too late, plain to see.
	oneAddress = "dhcp:\n  mode: server\n  subnets: [{cidr: 10.16.0.0/16, range: 10.16.0.10-10.16.0.10, gateway: 10.16.0.1}]\n"
)

var jumps = map[string]time.Duration{"forward": year, "back": -year}

// A clockRig's bootd has a clock that can be set, and time that can be skipped.
type clockRig struct {
	*rig
	set, skipped time.Duration
}

func newClockRig(t *testing.T, settings string) *clockRig {
	r := &clockRig{rig: newRig(t, settings, 1)}
	r.restart(0)
	return r
}

func (r *clockRig) writeClock() {
	r.must(atomicfile.Write(r.path(clockFile), fmt.Appendln(nil, int64(r.set), int64(r.skipped)), 0o644))
}

// restart sets the clock while bootd is down.
func (r *clockRig) restart(by time.Duration) {
	if r.bootd != nil {
		r.kill()
	}
	r.set += by
	r.writeClock()
	r.startQuickly()
	r.says("serving")
}

func (r *clockRig) tell() {
	r.writeClock()
	r.must(r.bootd.Signal(syscall.SIGUSR1))
	r.eventually(func() error {
		return expect(r.bootd.Count(fmt.Sprintf("clock read: %d %d", r.set, r.skipped)) > 0, "the clock was not read")
	})
}

func (r *clockRig) jump(by time.Duration) {
	r.set += by
	r.tell()
	r.says("the clock has jumped")
}

func (r *clockRig) skip(d time.Duration) {
	r.skipped += d
	r.tell()
}

// holdsForItsTime checks that the pool's one lease ends neither early nor late.
func (r *clockRig) holdsForItsTime() {
	r.Helper()
	r.skip(leaseTime - time.Hour)
	r.hall.Patience = 0
	r.eventually(func() error {
		_, err := r.stranger().Lease(r.ctx, hall.Linux)
		r.must(expect(err != nil, "the address was given twice"))
		return expect(r.bootd.Count("is exhausted") > 0, "bootd has not refused")
	})
	r.hall.Patience = patience
	r.skip(time.Hour)
	r.offersToBoot(r.stranger())
}

func TestALeaseKeepsItsTimeWhenTheClockJumps(t *testing.T) {
	histories := map[string]func(*clockRig){"back, while it is down": func(r *clockRig) { r.restart(-year) }}
	for name, by := range jumps {
		histories[name+", while it runs"] = func(r *clockRig) { r.jump(by) }
		histories[name+", after a restart"] = func(r *clockRig) { r.restart(0); r.jump(by) }
		histories[name+", before a restart"] = func(r *clockRig) { r.jump(by); r.commit(); r.restart(0) }
	}
	histories["a box with no battery, which learns the time late"] = func(r *clockRig) {
		r.restart(-year)
		r.jump(year)
		r.commit()
		r.restart(0)
	}
	for name, history := range histories {
		t.Run(name, func(t *testing.T) {
			r := newClockRig(t, oneAddress)
			r.offersToBoot(r.stranger())
			history(r)
			r.holdsForItsTime()
		})
	}
}

// commit returns once all that bootd has changed so far is on disk.
func (r *clockRig) commit() {
	_, err := r.admin.Rediscover(r.ctx, r.machines[0].MAC.String())
	r.must(err)
}

func (r *clockRig) installedWithAnOrder() *installer {
	r.Helper()
	i := r.installer(r.machines[0])
	r.must(i.goAhead(r.ctx), i.succeed(r.ctx))
	_, err := r.admin.Order(r.ctx, i.MAC.String(), admin.Agreement{})
	r.must(err)
	return i
}

func TestNoJumpOfTheClockProlongsAnOrder(t *testing.T) {
	for name, by := range jumps {
		t.Run(name+", while it runs", func(t *testing.T) {
			r := newClockRig(t, hall.Settings)
			i := r.installedWithAnOrder()
			// A jump forward is also how the end of a suspend looks.
			if r.jump(by); by < 0 {
				r.skip(host.OrderLifetime - time.Hour)
				installs, err := i.boot(r.ctx)
				r.must(err, expect(installs, "the order has lapsed early"))
				r.skip(time.Hour)
			}
			r.must(i.isRefused(r.ctx))
		})
		t.Run(name+", while it is down", func(t *testing.T) {
			r := newClockRig(t, hall.Settings)
			i := r.installedWithAnOrder()
			r.restart(by)
			r.must(i.isRefused(r.ctx))
			r.restart(-by)
			r.must(i.isRefused(r.ctx))
		})
	}
}

func TestAJumpOfTheClockNeitherSettlesAProfileNorMakesAMachineStuck(t *testing.T) {
	for name, by := range jumps {
		t.Run(name, func(t *testing.T) {
			r := newClockRig(t, hall.Settings)
			i := r.installer(r.machines[0])
			edited := time.Now()
			r.must(r.site.Write(i.ProfileFile(), "role: worker\nhostname: edited\n"))
			r.eventually(func() error { return expect(r.detail(i.Machine).Hostname == "edited", "the edit is not in force") })
			_, err := i.boot(r.ctx)
			r.must(err)
			r.jump(by)

			// On a slow box the waits may really be over.
			status, body, err := i.askOnce(r.ctx, http.MethodPost, i.url+"/guard", i.inventory())
			r.must(err, expect(status == http.StatusServiceUnavailable || time.Since(edited) >= host.ProfileDebounce, "the guard got %d: %s", status, body))
			r.skip(host.ProfileDebounce)
			r.must(i.goAhead(r.ctx))
			r.jump(by)
			r.must(expect(r.detail(i.Machine).Stuck == nil, "the machine is stuck at once"))
			r.skip(time.Hour)
			reason := r.detail(i.Machine).Reason
			r.must(expect(strings.HasPrefix(reason, "stuck"), "after an hour without a result, the reason is %q", reason))
		})
	}
}
