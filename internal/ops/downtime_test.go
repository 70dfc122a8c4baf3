package ops_test

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/lab/bmc"
	"github.com/bootd/bootd/lab/coretest"
	"github.com/bootd/bootd/lab/kube"
)

// rack is a running cluster on loopback: cp0, cp1, cp2, w0 and w1. No machine answers
// SSH, so a shutdown has no backup, and goes through the BMCs.
type rack struct {
	*coretest.Site
	api     *kube.StandIn
	servers map[string]*server

	mu     sync.Mutex
	events []string
}

// server is what a BMC switches.
type server struct {
	*coretest.Machine
	rack *rack
	name string
	// A dead one starts no kubelet, and a hung one does not shut down. The rack's lock guards all three.
	on, dead, hung bool
}

func (s *server) change(event string, on bool) {
	s.rack.mu.Lock()
	defer s.rack.mu.Unlock()
	s.on, s.rack.events = on, append(s.rack.events, event+" "+s.name)
}

func (s *server) is(field *bool) bool {
	s.rack.mu.Lock()
	defer s.rack.mu.Unlock()
	return *field
}

func (s *server) IsOn() bool { return s.is(&s.on) }
func (s *server) Off() error { s.change("cut", false); return nil }

func (s *server) Shutdown() error {
	s.change("halt", s.is(&s.hung))
	return nil
}

func (s *server) On(bool) error {
	s.change("on", true)
	if !s.is(&s.dead) {
		s.renewLease(s.rack.Now())
	}
	return nil
}

func (s *server) renewLease(at time.Time) {
	s.rack.api.Apply(fmt.Sprintf("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %s, namespace: kube-node-lease}, spec: {renewTime: '%s'}}",
		s.name, at.Format(time.RFC3339Nano)))
}

func readyNode(name string, cordoned bool) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s}, spec: {unschedulable: %t}, status: {conditions: [{type: Ready, status: 'True'}]}}", name, cordoned)
}

// newRack takes more keys for the `cluster` section, and the hosts that have no BMC.
func newRack(t *testing.T, settings string, withoutBMC ...string) *rack {
	return newRackOf(t, []string{"cp0", "cp1", "cp2", "w0", "w1"}, settings, withoutBMC...)
}

func newRackOf(t *testing.T, names []string, settings string, withoutBMC ...string) *rack {
	t.Parallel()
	r := &rack{Site: coretest.New(t, coretest.Server), servers: map[string]*server{}}
	r.api = kube.NewStandIn(t, rackAPI())
	r.api.Start()
	r.Address, r.Neighbours = netip.MustParsePrefix("127.64.44.1/24"), map[netip.Addr]boot.MAC{}
	r.Write("bootd.yaml", "network: {gateway: 127.64.44.254, dns: 127.64.44.53, ntp: 127.64.44.123}\ndhcp: {mode: off}\ncluster: {name: okd, base_domain: example.com, "+settings+"}\n")
	r.Write("cluster/auth/kubeconfig", r.api.Kubeconfig(netip.MustParseAddrPort(r.api.Endpoint()).Addr().String()))
	r.Write("password", "secret")
	r.Restart()
	r.Must(r.Clusters.Record(t.Context(), r.Fleet.Site().Cluster, cluster.BootstrapComplete))
	for i, name := range names {
		s := &server{Machine: r.Machine(byte(i + 1)), rack: r, name: name, on: true}
		r.servers[name] = s
		profile := fmt.Sprintf("role: %s\nhostname: %s\nip: 127.64.44.%d\n", map[byte]string{'c': "control-plane", 'w': "worker"}[name[0]], name, 11+i)
		if !slices.Contains(withoutBMC, name) {
			listener, err := net.Listen("tcp4", "127.64.44.1:0")
			r.Must(err)
			t.Cleanup(bmc.Redfish{
				Login: bmc.Login{Username: "admin", Password: "secret"}, Machines: []bmc.Machine{s}, ResetTypes: []string{"On", "ForceOff", "GracefulShutdown"},
			}.Serve(listener).Close)
			profile += "bmc: {username: admin, password_file: password, insecure: true, address: 'redfish://" + listener.Addr().String() + "'}\n"
		}
		s.SetProfile(profile)
		r.Must(s.Install())
		r.api.Apply(readyNode(name, false))
		s.renewLease(r.Now().Add(-time.Minute))
	}
	r.api.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: kube-apiserver-to-kubelet-signer, namespace: openshift-kube-apiserver-operator,
		annotations: {auth.openshift.io/certificate-not-after: "2099-08-05T14:37:50Z"}}}`)
	return r
}

var racks atomic.Uint32

// rackAPI gives each API server an address of its own, so that its port stays free while it is stopped.
func rackAPI() string { return fmt.Sprint("127.64.45.", racks.Add(1)%250+1) }

func (r *rack) propose(action ops.ClusterAction, force bool) ops.Proposal {
	r.Helper()
	p, err := r.Ops.ProposeOnCluster(r.Context(), action, ops.ClusterRequest{Force: force})
	r.Must(err)
	return p
}

func (r *rack) begin(action ops.ClusterAction, force bool) string {
	r.Helper()
	op, err := r.Ops.StartOnCluster(r.Context(), action, ops.ClusterRequest{Force: force})
	r.Must(err)
	return op.ID
}

func (r *rack) progress(id string) ops.Progress {
	r.Helper()
	op, err := r.Ops.Operation(id)
	r.Must(err)
	return op
}

// story gives an operation's state, steps and error as one text.
func (r *rack) story(id string) string {
	op := r.progress(id)
	var steps []string
	for _, s := range op.Steps {
		steps = append(steps, fmt.Sprintf("{%s %s %s}", s.Name, s.State, s.Note))
	}
	return fmt.Sprint(op.State, " ", steps, " ", op.Error)
}

// await waits until an operation's story has a text.
func (r *rack) await(id, text string) {
	r.Helper()
	r.Eventually("the operation says "+text, func() bool { return strings.Contains(r.story(id), text) || !r.progress(id).Open() })
	r.says(r.story(id), text)
}

// timeOut lets the step that says a text run out of time.
func (r *rack) timeOut(id, text string) {
	r.Helper()
	r.await(id, text)
	r.Pass(ops.DefaultTimeout)
}

func (r *rack) end(id string, state ops.State, texts ...string) {
	r.Helper()
	r.Eventually("the operation ends", func() bool { return !r.progress(id).Open() && r.Flush() == nil })
	if r.progress(id).State != state {
		r.Fatalf("want %s, got %s", state, r.story(id))
	}
	r.says(r.story(id), texts...)
}

func (r *rack) says(got any, texts ...string) {
	r.Helper()
	for _, text := range texts {
		if !strings.Contains(fmt.Sprint(got), text) {
			r.Fatalf("%q is missing from %v", text, got)
		}
	}
}

// happened checks the BMCs' events since the last call. Those of a group may come in any order.
func (r *rack) happened(groups ...string) {
	r.Helper()
	r.mu.Lock()
	events := r.events
	r.events = nil
	r.mu.Unlock()
	rest := events
	for _, group := range groups {
		want := strings.Split(group, ", ")
		if len(rest) < len(want) || !slices.Equal(slices.Sorted(slices.Values(rest[:len(want)])), want) {
			r.Fatalf("got %q, want %q", events, groups)
		}
		rest = rest[len(want):]
	}
	if len(rest) > 0 {
		r.Fatalf("got %q, want %q", events, groups)
	}
}

func (r *rack) cordoned(want string) {
	r.Helper()
	var names []string
	for name := range r.servers {
		if is, _, _ := unstructured.NestedBool(r.api.Get(readyNode(name, false)).Object, "spec", "unschedulable"); is {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	if got := strings.Join(names, " "); got != want {
		r.Fatalf("cordoned are %q, want %q", got, want)
	}
}

func (r *rack) status() cluster.Status { return r.Watchers.Of(r.Fleet.Site()).Status() }

// crashAtEachStep crashes bootd once each of the first n steps has been taken, and before it is counted.
func (r *rack) crashAtEachStep(id string, n int) {
	r.Helper()
	for step := range n {
		r.Must(r.Flush())
		failFrom(r.Site, min(step, 1))
		r.Background(r.Ops.Run)
		r.Eventually("a step is lost", func() bool { return r.Store.Down() != nil })
		r.Crash()
		if got := slices.IndexFunc(r.progress(id).Steps, func(s ops.StepProgress) bool { return s.State != ops.Done && s.State != ops.Skipped }); got != step {
			r.Fatalf("after crash %d: %s", step, r.story(id))
		}
	}
	r.Background(r.Ops.Run)
}

const deadline = "must be up again by 2099-08-05 14:37 UTC"

func TestAClusterStopsAndStartsInOrderWithACrashAtEachStep(t *testing.T) {
	r := newRack(t, "")
	r.api.Apply(readyNode("w1", true))
	proposal := r.propose(ops.Shutdown, false)
	r.says(proposal.Warnings, deadline)
	id := r.begin(ops.Shutdown, true)
	r.crashAtEachStep(id, len(proposal.Steps))
	r.end(id, ops.Done, "back up etcd skipped there is no backup", "to stay: w1", "cp0 is off")
	r.happened("halt w0, halt w1", "halt cp0, halt cp1, halt cp2")
	r.cordoned("cp0 cp1 cp2 w0 w1")

	r.LoseDatabase()
	r.says(r.status().Detail, "shut down at", deadline, "bootd cluster startup")
	id = r.begin(ops.Startup, false)
	r.RuntimeDir += "/after-a-reboot"
	r.Crash()
	r.crashAtEachStep(id, len(r.progress(id).Steps)-1)
	// The stand-in has no operators, so its nodes lack a machine config. The cordon of w1 does not excuse that.
	r.timeOut(id, "wait for a clean report running nodes:")
	r.end(id, ops.Failed, "the nodes are back")
	r.happened("on cp0, on cp1, on cp2", "on w0, on w1")
	r.cordoned("w1")
	if status := r.status(); status.Shutdown != nil || !status.ApprovingUntil.IsZero() {
		t.Errorf("the status is %+v", status)
	}
}

func TestAShutdownWithoutABackupOrAnAPINeedsForce(t *testing.T) {
	r := newRack(t, "")
	r.Background(r.Ops.Run)
	r.end(r.begin(ops.Shutdown, false), ops.Failed, "cannot back up etcd", "--force")
	r.cordoned("")
	r.api.Stop()
	r.says(r.propose(ops.Shutdown, false).Refusal, "neither back up nor drain")
	r.happened()
	r.says(r.propose(ops.Shutdown, true).Warnings, "could not read by when")
	r.end(r.begin(ops.Shutdown, true), ops.Done)
	r.happened("halt w0, halt w1", "halt cp0, halt cp1, halt cp2")

	id := r.begin(ops.Startup, false)
	r.timeOut(id, "wait for the API running cannot")
	r.end(id, ops.Failed, "see that the control plane (cp0, cp1, cp2) is switched on")
	r.happened("on cp0, on cp1, on cp2")
}

func TestAMachineThatStaysUpIsNeverCalledOff(t *testing.T) {
	r := newRack(t, "", "w1")
	r.servers["w0"].hung = true
	r.api.Apply(readyNode("stranger", false))
	r.says(r.propose(ops.Shutdown, false).Warnings, "cannot halt w1", "switch on w1 only by Wake-on-LAN", "the node stranger")
	r.Background(r.Ops.Run)
	id := r.begin(ops.Shutdown, true)
	r.timeOut(id, "still up: w0, w1")
	r.end(id, ops.Failed, "failed cannot ask w1", "go down failed still up", "has not seen w0, w1 go down", deadline)
	r.happened("halt w0", "halt cp0, halt cp1, halt cp2")
	r.says(r.status().Detail, "has not seen every machine go")
	r.cordoned("cp0 cp1 cp2 w0 w1")
}

func TestACancelledShutdownUncordonsUntilItHasHalted(t *testing.T) {
	r := newRack(t, "")
	r.api.Apply(readyNode("w1", true))
	r.api.Refuse("list pods", http.StatusInternalServerError)
	r.Background(r.Ops.Run)
	id := r.begin(ops.Shutdown, true)
	r.await(id, "drain the workers running cannot list")
	r.says(r.propose(ops.Startup, false).Refusal, "the shutdown of the cluster okd is under way")
	_, err := r.Ops.Cancel(t.Context(), id)
	r.Must(err)
	r.end(id, ops.Cancelled)
	r.cordoned("w1")
	r.happened()

	// After a reboot of the box, nobody may want it any more.
	id = r.begin(ops.Shutdown, true)
	r.await(id, "drain the workers running cannot list")
	r.RuntimeDir += "/after-a-reboot"
	r.Crash()
	r.Background(r.Ops.Run)
	r.end(id, ops.Failed, "out of date")
	r.cordoned("w1")
	r.happened()
}

func TestADrainGoesOnWithoutWhatCannotLeave(t *testing.T) {
	r := newRack(t, "")
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: app, ownerReferences: [%s]}, spec: {nodeName: w0}}"
	r.api.Apply(fmt.Sprintf(pod, "db", "{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: a, controller: true}"))
	r.api.Apply(fmt.Sprintf(pod, "bare", ""))
	r.api.Refuse("POST pods", http.StatusTooManyRequests)
	r.Background(r.Ops.Run)
	id := r.begin(ops.Shutdown, true)
	r.end(id, ops.Done, "stops with its machine: the pod app/db blocks")
	if strings.Contains(r.story(id), "app/bare") {
		t.Errorf("a pod that nothing would create again was evicted: %s", r.story(id))
	}
}

func TestTheHolderOfTheAPIsAddressIsHaltedLast(t *testing.T) {
	r := newRack(t, "platform: baremetal, api_address: 127.64.44.5, ingress_address: 127.64.44.6")
	r.Neighbours[netip.MustParseAddr("127.64.44.5")] = r.servers["cp1"].MAC
	r.Background(r.Ops.Run)
	r.end(r.begin(ops.Shutdown, true), ops.Done)
	r.happened("halt w0, halt w1", "halt cp0, halt cp2", "halt cp1")
}

func TestAStartupAfterAPowerCutEndsThoughANodeStaysDead(t *testing.T) {
	r := newRack(t, "")
	for _, s := range r.servers {
		s.on = false
	}
	r.servers["w0"].dead = true
	r.Background(r.Ops.Run)
	id := r.begin(ops.Startup, false)
	r.await(id, "wait for the nodes running w0 has not been heard from}")
	r.Crash()
	if r.status().ApprovingUntil.IsZero() {
		t.Error("the window did not outlive a crash")
	}
	r.Background(r.Ops.Run)
	r.Pass(ops.DefaultTimeout)
	r.end(id, ops.Failed, "wait for the nodes failed", "has not seen every node come back (w0 has not been heard from)")
	r.happened("on cp0, on cp1, on cp2", "on w0, on w1")
}

func TestAHostWithAnOrderIsNeitherHaltedNorSwitchedOn(t *testing.T) {
	r := newRack(t, "")
	w1 := r.servers["w1"]
	_, err := r.Fleet.Send(t.Context(), w1.MAC, host.Reinstall{OrderID: "a", Plan: r.planOf(w1)})
	r.Must(err)
	r.says(r.propose(ops.Shutdown, false).Refusal, "of w1 is due")
	r.Background(r.Ops.Run)
	r.end(r.begin(ops.Shutdown, true), ops.Done)
	r.happened("halt w0", "halt cp0, halt cp1, halt cp2")
	r.says(r.propose(ops.Startup, false), "leaves w1 alone", "switch on the workers (w0)")
}

func (r *rack) planOf(s *server) host.Plan {
	plan, err := r.Ops.Plan(s.name)
	r.Must(err)
	return plan.Plan
}

func TestApproveOpensTheWindowAndNothingElse(t *testing.T) {
	r := newRack(t, "")
	r.api.Apply(readyNode("w1", true))
	r.Background(r.Ops.Run)
	for _, cancel := range []bool{true, false} {
		id := r.begin(ops.Approve, false)
		r.await(id, "has not been heard from")
		if r.status().ApprovingUntil.IsZero() {
			t.Error("the window is not open")
		}
		if cancel {
			_, err := r.Ops.Cancel(t.Context(), id)
			r.Must(err)
			r.end(id, ops.Cancelled)
		} else {
			for _, s := range r.servers {
				s.renewLease(r.Now())
			}
			r.end(id, ops.Done)
		}
		if !r.status().ApprovingUntil.IsZero() {
			t.Error("the window is left open")
		}
	}
	r.happened()
	r.cordoned("w1")
}

func TestWithApproveCSRsOffNoWindowOpens(t *testing.T) {
	r := newRack(t, "approve_csrs: false")
	r.says(r.propose(ops.Approve, false).Refusal, "`cluster.approve_csrs` is off")
	startup := r.propose(ops.Startup, false)
	r.says(startup.Warnings, "approve the nodes' CSRs yourself")
	if strings.Contains(fmt.Sprint(startup.Steps), "window") {
		t.Errorf("the steps are %q", startup.Steps)
	}
}

func TestAResetEndsAStartup(t *testing.T) {
	r := newRack(t, "")
	r.Background(r.Ops.Run)
	id := r.begin(ops.Startup, false)
	r.await(id, "has not been heard from")
	_, err := r.Ops.Reset(t.Context(), "", agree)
	r.Must(err)
	r.end(id, ops.Failed, "has been reset")
}

func TestAClusterWithoutWorkersStopsAndStarts(t *testing.T) {
	for _, names := range [][]string{{"cp0"}, {"cp0", "cp1", "cp2"}} {
		t.Run(fmt.Sprint(len(names)), func(t *testing.T) {
			r := newRackOf(t, names, "")
			r.Write("bootd.yaml", fmt.Sprintf("network: {gateway: 127.64.44.254, dns: 127.64.44.53, ntp: 127.64.44.123}\ndhcp: {mode: off}\n"+
				"cluster: {name: okd, base_domain: example.com, control_planes: %d}\n", len(names)))
			r.Restart()
			r.Background(r.Ops.Run)
			id := r.begin(ops.Shutdown, true)
			r.end(id, ops.Done, "cp0 is off")
			if story := r.story(id); strings.Contains(story, "drain") || strings.Contains(story, "workers") {
				t.Error(story)
			}
			r.happened("halt " + strings.Join(names, ", halt "))
			r.cordoned(strings.Join(names, " "))

			// A second shutdown finds it down.
			since := r.status().Shutdown.Since
			r.api.Stop()
			r.Pass(time.Hour)
			r.end(r.begin(ops.Shutdown, false), ops.Done, "cp0 is off")
			if down := r.status().Shutdown; !down.Since.Equal(since) || down.StartBy.IsZero() {
				t.Errorf("it went down at %s, and the status says %s", since, down)
			}

			r.api.Start()
			r.await(r.begin(ops.Startup, false), "wait for a clean report running")
			r.happened("on " + strings.Join(names, ", on "))
			r.cordoned("")
		})
	}
}

func TestAnOrderSwitchesNothingOnWhileTheClusterIsShutDown(t *testing.T) {
	r := newRack(t, "")
	r.Background(r.Ops.Run)
	r.end(r.begin(ops.Shutdown, true), ops.Done)
	r.happened("halt w0, halt w1", "halt cp0, halt cp1, halt cp2")
	r.Must(r.Order("w1"))
	// A machine that is no node is restarted in the round that would have taken w1.
	spare := r.Machine(9)
	spare.SetProfile("role: worker\nhostname: spare\nip: 127.64.44.30\n")
	r.Must(r.Order("spare"))
	r.Pass(time.Minute)
	r.Background(r.Restarter.Run)
	r.Eventually("the spare machine is restarted", func() bool { return r.Flush() == nil && spare.View().Host.Order.Restarted })
	if v := r.servers["w1"].View(); v.Plan != boot.Install || v.Host.Order.Restarted {
		t.Errorf("w1 boots %s, and its order is %+v", v.Plan, v.Host.Order)
	}
	r.happened()
}

func TestAHaltThatIsRepeatedAfterACrashIsNotCalledFailed(t *testing.T) {
	r := newRack(t, "", "w1")
	id := r.begin(ops.Shutdown, true)
	r.crashAtEachStep(id, 4)
	r.await(id, "halt the workers (w0, w1) skipped bootd was stopped during this step")
}
