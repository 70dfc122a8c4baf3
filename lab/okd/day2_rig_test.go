//go:build real

package okd_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/lab/okd"
	"github.com/bootd/bootd/lab/volatile"
)

// A day2 is a rig with a real etcd and controller manager, on which bootd is killed at each
// step of each operation. The kill comes when the step has done its work and is about to be
// stored, so that every step is also done twice.
type day2 struct {
	*rig
	copyPath string
	// dead gets a value at each kill, for the test's goroutine to start bootd again.
	dead chan struct{}

	mu sync.Mutex
	// killedAt has the highest count of done steps that each operation has tried to store.
	killedAt map[string]int
	kills    map[string]int
	err      error
}

func newDay2(t *testing.T) *day2 {
	d := &day2{rig: newRig(t), copyPath: filepath.Join(t.TempDir(), "copy.db"), dead: make(chan struct{}, 1), killedAt: map[string]int{}, kills: map[string]int{}}
	d.must(d.rack.RunControlPlane())
	d.rack.Bootd.Kill()
	disk, err := volatile.Mount(filepath.Join(d.rack.Bootd.Dir, "state"))
	d.must(err)
	t.Cleanup(func() {
		d.rack.Bootd.Kill()
		d.must(disk.Detach())
	})
	disk.Intercept(store.DatabaseFile, d.allowWrite)
	d.serve()
	return d
}

func (d *day2) serve() {
	d.Helper()
	err := d.rack.Bootd.Serve(d.ctx)
	if len(d.dead) == 0 {
		d.must(err)
	}
}

// allowWrite kills the writer in place of a commit that counts another step as done.
// bbolt commits by writing one of its first two pages.
func (d *day2) allowWrite(offset int, after func() []byte) bool {
	if offset >= 2*os.Getpagesize() {
		return true
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	stored, err := d.doneSteps(after())
	d.err = errors.Join(d.err, err)
	allowed := true
	for id, done := range stored {
		if done > d.killedAt[id] {
			d.killedAt[id], allowed = done, false
			d.kills[id]++
		}
	}
	if !allowed {
		pid := d.rack.Bootd.Pid()
		d.dead <- struct{}{}
		_ = syscall.Kill(pid, syscall.SIGKILL) // The test may have been quicker.
	}
	return allowed
}

func (d *day2) doneSteps(database []byte) (map[string]int, error) {
	if err := os.WriteFile(d.copyPath, database, 0o600); err != nil {
		return nil, err
	}
	db, err := bbolt.Open(d.copyPath, 0o600, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	done := map[string]int{}
	return done, db.View(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte(store.Operations)).ForEach(func(id, record []byte) error {
			var op struct{ Done int }
			err := json.Unmarshal(record, &op)
			done[string(id)] = op.Done
			return err
		})
	})
}

// eventually also starts bootd again after each kill.
func (d *day2) eventually(what string, holds func() bool) {
	d.Helper()
	d.rig.eventually(what, func() bool {
		for len(d.dead) > 0 {
			<-d.dead
			d.rack.Bootd.Kill() // This waits for its end.
			d.serve()
		}
		return holds()
	})
}

// operations gives nil while bootd is down.
func (d *day2) operations() (all []ops.Progress) {
	out, err := d.rack.Bootd.Run(d.ctx, "operations", "--json")
	if err == nil {
		d.must(json.Unmarshal([]byte(out), &all))
	}
	return all
}

// begin runs a command in the background, and gives the ID of the operation that it starts.
// The command itself mostly loses its connection.
func (d *day2) begin(command string) (id string) {
	d.Helper()
	d.step("bootd " + command)
	before := len(d.operations())
	program, err := d.rack.Start(strings.Fields(command)...)
	d.must(err)
	ended := make(chan []string, 1)
	go func() {
		_, lines, _ := program.Wait(d.ctx) // The operation's state is what counts.
		ended <- lines
	}()
	d.eventually("the operation", func() bool {
		over, all := len(ended) > 0, d.operations()
		if len(all) > before {
			id = all[before].ID
		} else if over && all != nil {
			d.Fatalf("it started no operation:\n%s", strings.Join(<-ended, "\n"))
		}
		return id != ""
	})
	return id
}

// stall is how long an operation may stay as it is.
const stall = 2 * time.Minute

// follow logs an operation's steps until enough returns true. It fails if the operation does.
func (d *day2) follow(id, what string, enough func(ops.Progress) bool) {
	d.Helper()
	var last ops.StepProgress
	changed := time.Now()
	d.eventually(what, func() bool {
		all := d.operations()
		i := slices.IndexFunc(all, func(op ops.Progress) bool { return op.ID == id })
		if i < 0 {
			return false
		}
		if step := currentStep(all[i]); step != last {
			last, changed = step, time.Now()
			d.step(fmt.Sprintf("  %s: %s %s", step.Name, step.State, step.Note))
		}
		equal(d.rig, "waiting for "+what+", nothing has changed for "+stall.String(), time.Since(changed) > stall, false)
		equal(d.rig, "the error of "+all[i].Title, all[i].Error, "")
		return enough(all[i])
	})
}

func currentStep(op ops.Progress) ops.StepProgress {
	i := slices.IndexFunc(op.Steps, func(step ops.StepProgress) bool { return step.State == ops.Running || step.State == ops.Stuck })
	if i < 0 {
		i = len(op.Steps) - 1
	}
	return op.Steps[i]
}

// awaitNote waits until the current step's name and note, joined by ": ", match a pattern.
func (d *day2) awaitNote(id, pattern string) {
	d.Helper()
	d.follow(id, "a step that says "+pattern, func(op ops.Progress) bool {
		equal(d.rig, op.Title+" is open, with no step that says "+pattern, op.Open(), true)
		step := currentStep(op)
		return regexp.MustCompile(pattern).MatchString(step.Name + ": " + step.Note)
	})
}

// finish waits until an operation is done, and checks that bootd was killed at each of its steps.
func (d *day2) finish(id string) (ended ops.Progress) {
	d.Helper()
	d.follow(id, "the operation's end", func(op ops.Progress) bool {
		ended = op
		return !op.Open()
	})
	for _, step := range ended.Steps {
		if step.State != ops.Done {
			d.step(fmt.Sprintf("  %s: %s %s", step.Name, step.State, step.Note))
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.must(d.err)
	equal(d.rig, "kills during "+ended.Title, d.kills[id], len(ended.Steps))
	return ended
}

// install switches the machines on, and waits for a cluster with three members of etcd.
// From then on, the loss of its quorum fails the test.
func (d *day2) install(machines ...*okd.Machine) {
	d.Helper()
	d.run("cluster prepare --no-images")
	for _, m := range machines {
		m.PowerOn()
	}
	d.eventually("the install", func() bool { return d.status().InstallComplete })
	d.awaitEtcd("cp0 cp1 cp2")
	d.rack.RequireQuorum(true)
	d.step("installed")
}

func (d *day2) awaitEtcd(want string) {
	d.Helper()
	d.eventually("the members "+want, func() bool {
		members, err := d.rack.EtcdMembers(d.ctx)
		return err == nil && members == want
	})
}
