//go:build real

package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/hall"
	"github.com/bootd/bootd/lab/image"
	"github.com/bootd/bootd/lab/loopback"
	"github.com/bootd/bootd/lab/volatile"
)

const patience = 2 * time.Minute

// A rig is a box with a site, and a hall whose first machines have profiles.
type rig struct {
	*testing.T
	ctx      context.Context
	lab      *lab.Lab
	network  *lab.Network
	box      *lab.Host
	hall     *hall.Hall
	site     *lab.Bootd
	admin    client.Client
	machines []*hall.Machine

	// runtimeDir stands for /run/bootd.
	runtimeDir string

	bootd *lab.Program
	disk  *volatile.Disk
	// strangers counts the machines without a profile.
	strangers int
}

func newRig(t *testing.T, settings string, profiles int) *rig {
	t.Parallel()
	r := &rig{T: t, ctx: t.Context(), runtimeDir: loopback.RuntimeDir(t)}
	var err error
	r.lab, err = lab.New(image.Set{})
	r.must(err)
	t.Cleanup(r.close)
	r.network, err = r.lab.Network()
	r.must(err)
	r.box, err = r.lab.Host(r.network, hall.Box)
	r.must(err)
	r.hall, err = hall.New(r.ctx, r.lab, r.network, r.box)
	r.must(err)
	t.Cleanup(r.hall.Close)
	r.hall.Retry, r.hall.Patience = 20*time.Millisecond, patience
	r.site, err = r.box.Bootd(settings)
	r.must(err)
	r.admin, r.machines = client.Client{Dir: r.site.Dir}, r.hall.Machines(0, profiles)
	r.must(hall.Furnish(r.ctx, r.site, 1, r.machines), os.MkdirAll(r.path("state"), 0o700))
	return r
}

func (r *rig) close() {
	if r.bootd != nil {
		_ = r.bootd.Kill()
		if _, lines, _ := r.bootd.Wait(context.Background()); r.Failed() {
			r.Logf("the last bootd said:\n%s", strings.Join(lines[max(0, len(lines)-30):], "\n"))
		}
	}
	if r.site != nil {
		_ = syscall.Unmount(r.path("state"), syscall.MNT_DETACH) // most tests mount nothing
	}
	_ = r.lab.Close()
}

func (r *rig) must(errs ...error) {
	r.Helper()
	if err := errors.Join(errs...); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.site.Dir, name) }

func (r *rig) database() string { return r.path("state/" + store.DatabaseFile) }

func (r *rig) mountVolatile() {
	var err error
	r.disk, err = volatile.Mount(r.path("state"))
	r.must(err)
}

func (r *rig) start(command ...string) {
	var err error
	r.bootd, err = r.box.Start(append([]string{"env", "RUNTIME_DIRECTORY=" + r.runtimeDir}, command...)...)
	r.must(err)
}

// serve starts the real binary.
func (r *rig) serve() {
	r.Helper()
	r.start(r.site.Command("serve")...)
	r.says(`"serving"`)
}

// startQuickly starts this binary as a bootd, and does not wait for it.
func (r *rig) startQuickly() {
	self, err := os.Executable()
	r.must(err)
	r.start(self, serveArg, r.site.Dir)
}

func (r *rig) kill() {
	r.Helper()
	r.must(r.bootd.Kill())
	r.awaitDeath()
}

func (r *rig) awaitDeath() {
	r.Helper()
	status, _, err := r.bootd.Wait(r.ctx)
	if r.must(err); status != -1 {
		r.Fatalf("bootd ended by itself, with status %d", status)
	}
}

// says waits for a line in the log, after the last one that was waited for.
func (r *rig) says(pattern string) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	_, err := r.bootd.Expect(ctx, pattern)
	r.must(err)
}

func (r *rig) eventually(check func() error) {
	r.Helper()
	r.must(retry(r.ctx, check))
}

func retry(ctx context.Context, try func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if err := try(); err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

// expect is an error unless a condition holds.
func expect(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func (r *rig) stranger() *hall.Machine {
	r.strangers++
	return r.hall.Machines(len(r.machines)+r.strangers, 1)[0]
}

// bootFile takes a lease as firmware does.
func (r *rig) bootFile(m *hall.Machine) string {
	r.Helper()
	file, err := m.Lease(r.ctx, hall.Firmware)
	r.must(err)
	return file
}

func (r *rig) offersToBoot(m *hall.Machine) {
	r.Helper()
	r.must(expect(r.bootFile(m) != "", "%s is offered no boot file", m.MAC))
}

// status asks at the admin address.
func (r *rig) status() (status admin.Status, err error) {
	client := http.Client{Transport: &http.Transport{DialContext: r.box.Dial, DisableKeepAlives: true}}
	resp, err := client.Get("http://" + config.DefaultAdmin.String() + "/api/v1/status")
	if err != nil {
		return status, err
	}
	defer resp.Body.Close()
	err = json.NewDecoder(resp.Body).Decode(&status)
	return status, err
}

func (r *rig) detail(m *hall.Machine) (d admin.Detail) {
	r.Helper()
	r.eventually(func() (err error) {
		d, err = r.admin.Host(r.ctx, m.MAC.String())
		return err
	})
	return d
}
