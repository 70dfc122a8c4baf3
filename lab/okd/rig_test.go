//go:build real

package okd_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/image"
	"github.com/bootd/bootd/lab/okd"
)

// patience bounds a whole test.
const patience = 15 * time.Minute

var (
	images image.Set
	// interrupted ends on Ctrl-C, which fails every wait and so runs every cleanup.
	interrupted context.Context
)

func TestMain(m *testing.M) {
	err := lab.Enter()
	if err == nil {
		interrupted, _ = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		images, err = image.Build(interrupted)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

// A rig is a rack whose methods fail the test.
type rig struct {
	*testing.T
	rack    *okd.Rack
	ctx     context.Context
	started time.Time
}

// newRig starts bootd.
func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, started: time.Now()}
	ctx, cancel := context.WithTimeout(interrupted, patience)
	t.Cleanup(cancel)
	l, err := lab.New(images)
	r.must(err)
	t.Cleanup(func() { r.must(l.Close()) })
	r.rack, err = okd.NewRack(ctx, l, images)
	r.must(err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n" + l.Tails(30) + r.rack.Journal())
		}
		r.must(errors.Join(l.Fault(), r.rack.Close()))
	})
	r.ctx = r.rack.Context()
	r.must(r.rack.Bootd.Serve(r.ctx))
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) step(text string) {
	r.Helper()
	r.Logf("%3.0f s: %s", time.Since(r.started).Seconds(), text)
}

// machine adds one with its power off, and with a profile unless that is empty.
func (r *rig) machine(profile string) *okd.Machine {
	r.Helper()
	m, err := r.rack.Machine()
	r.must(err)
	if profile != "" {
		r.must(r.rack.Assign(m, profile))
	}
	return m
}

func controlPlane(n int) string {
	return fmt.Sprintf("{role: control-plane, hostname: cp%d, ip: 198.18.0.1%d}", n, n+1)
}

// controlPlaneWithOneBMC adds three control-plane machines, of which cp1 has a BMC.
func (r *rig) controlPlaneWithOneBMC() (cp0, cp1, cp2 *okd.Machine) {
	r.Helper()
	cp0, cp1, cp2 = r.machine(controlPlane(0)), r.machine(""), r.machine(controlPlane(2))
	bmc, err := r.rack.AddBMC(cp1, netip.MustParseAddr("198.18.0.212"))
	r.must(err)
	r.must(r.rack.Assign(cp1, "{role: control-plane, hostname: cp1, ip: 198.18.0.12, "+bmc+"}"))
	return cp0, cp1, cp2
}

func (r *rig) run(command string) string {
	r.Helper()
	out, err := r.rack.Run(strings.Fields(command)...)
	r.must(err)
	return out
}

// fail runs a command that must not succeed.
func (r *rig) fail(command string) string {
	r.Helper()
	out, err := r.rack.Run(strings.Fields(command)...)
	r.must(context.Cause(r.ctx))
	if err == nil {
		r.Fatalf("bootd %s succeeded:\n%s", command, out)
	}
	return out
}

func (r *rig) await(state string, machines ...*okd.Machine) {
	r.Helper()
	for _, m := range machines {
		_, err := r.rack.Bootd.AwaitState(r.ctx, m.MAC.String(), state)
		r.must(err)
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for !holds() {
		select {
		case <-r.ctx.Done():
			r.Fatalf("waiting for %s: %v", what, context.Cause(r.ctx))
		case <-time.After(300 * time.Millisecond):
		}
	}
}

func (r *rig) status() okd.Status {
	r.Helper()
	status, err := r.rack.Status()
	r.must(err)
	return status
}

func (r *rig) node(name string) okd.Node {
	r.Helper()
	nodes, err := r.rack.Nodes(r.ctx)
	r.must(err)
	return nodes[name]
}

type report struct {
	SchemaVersion int `json:"schema_version"`
	OK            bool
	Version       string
	Checks        []struct{ Name, State, Detail string }
	Nodes         []struct {
		Name, State      string
		Roles, Addresses []string
	}
	Phases []struct{ Name, State string }
}

// report checks that the exit status goes with the verdict.
func (r *rig) report() (rep report, text string) {
	r.Helper()
	text, err := r.rack.Bootd.Run(r.ctx, "cluster", "report", "--json")
	if bad := json.Unmarshal([]byte(text), &rep); bad != nil || rep.OK != (err == nil) {
		r.Fatalf("the report ended with %v:\n%s", err, text)
	}
	return rep, text
}

// cleanReport waits for the balancer and the pools to catch up with the last
// node, and gives a line for each node.
func (r *rig) cleanReport() string {
	r.Helper()
	var rep report
	var text string
	defer func() {
		if r.Failed() {
			r.Log(text)
		}
	}()
	r.eventually("a clean report", func() bool {
		rep, text = r.report()
		return rep.OK
	})
	equal(r, "checks", len(rep.Checks), 11)
	// The last is independence, which warns of a cluster that needs the box.
	for _, check := range rep.Checks[:10] {
		equal(r, check.Name, check.State, "passed")
	}
	var lines []string
	for _, n := range rep.Nodes {
		lines = append(lines, fmt.Sprint(n.Name, " ", n.State, " ", n.Roles, n.Addresses))
	}
	return strings.Join(lines, "\n")
}

func equal[T comparable](r *rig, what string, got, want T) {
	r.Helper()
	if got != want {
		r.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func matches(r *rig, what, got, pattern string) {
	r.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		r.Fatalf("%s: got %q, want a match of %q", what, got, pattern)
	}
}
