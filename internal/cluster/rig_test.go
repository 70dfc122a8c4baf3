package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	lab "github.com/bootd/bootd/lab/kube"
)

const (
	// No other package's tests use this address, so a stopped server's port stays free.
	loopback     = "127.64.43.2"
	testInterval = 5 * time.Millisecond
	// These exist only in a testNetwork.
	apiAddress, ingressAddress = "198.18.0.5", "198.18.0.6"
)

var installTime = time.Date(2026, 5, 1, 12, 0, 0, 5e8, time.UTC)

func TestMain(m *testing.M) {
	// The machine's own proxy is not on a testNetwork.
	_ = os.Setenv("NO_PROXY", "*")
	goleak.VerifyTestMain(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await waits until got returns a text that matches want.
func await(t *testing.T, got func() string, matches func(got, want string) bool, want string) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(time.Millisecond) {
		last := got()
		if matches(last, want) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("timed out:\ngot  %s\nwant %s", last, want)
		}
	}
}

func equal(a, b string) bool { return a == b }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	await(t, func() string { return fmt.Sprint(what, ": ", holds()) }, equal, what+": true")
}

// background calls run until the test ends, or stop is called.
func background(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		must(t, <-done)
	})
	t.Cleanup(stop)
	return stop
}

// testNetwork maps a host:port to a listener of the test's. Nothing else is
// dialled, and no name is looked up.
type testNetwork struct{ sync.Map }

// resets stands for a listener that ends each connection before the dial returns.
const resets = "resets"

func (n *testNetwork) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if listener, known := n.Load(address); known {
		if listener == resets {
			return nil, &net.OpError{Op: "dial", Err: syscall.ECONNRESET}
		}
		return new(net.Dialer).DialContext(ctx, network, listener.(string))
	}
	name, _, _ := net.SplitHostPort(address)
	if net.ParseIP(name) == nil {
		return nil, &net.DNSError{Name: name, IsNotFound: true}
	}
	return nil, errors.New("no route to " + name)
}

type testLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *testLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *testLog) count(text string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), text)
}

// rig is a Watcher between a fake fleet and a stand-in API server, neither of
// which runs yet.
type rig struct {
	*Watcher
	t       *testing.T
	Config  *config.Config
	fleet   *fakeFleet
	api     *lab.StandIn
	network testNetwork
	log     testLog
}

func clusterSettings() *config.Cluster {
	return &config.Cluster{Name: "okd", BaseDomain: "bootd.invalid", APIAddress: netip.MustParseAddr(apiAddress), IngressAddress: netip.MustParseAddr(ingressAddress)}
}

func newRig(t *testing.T, hosts ...fleet.View) *rig {
	cfg := &config.Config{Cluster: clusterSettings()}
	r := &rig{t: t, Config: cfg, fleet: newFakeFleet(t, cfg, hosts...), api: lab.NewStandIn(t, loopback)}
	r.Watcher = &Watcher{
		Fleet: r.fleet, Registry: r.fleet.registry, Now: r.fleet.Now, Log: zerolog.New(&r.log),
		interval: testInterval, dial: r.network.dial,
	}
	r.place(r.api, apiAddress)
	r.setFiles("first", r.api.Kubeconfig(lab.Name))
	return r
}

// start runs both the API and the watcher.
func (r *rig) start() (stop func()) {
	r.api.Start()
	return background(r.t, r.Run)
}

// place makes an API server reachable at a name or an address.
func (r *rig) place(api *lab.StandIn, host string) {
	_, port, _ := net.SplitHostPort(api.Endpoint())
	r.network.Store(net.JoinHostPort(host, port), api.Endpoint())
}

func (r *rig) setFiles(id, kubeconfig string) {
	files := site.Cluster{ID: id}
	if kubeconfig != "" {
		files.Kubeconfig = []byte(kubeconfig)
	}
	r.fleet.edit(func() { r.fleet.site.Cluster = files })
}

func (r *rig) apply(manifests ...string) {
	r.t.Helper()
	for _, manifest := range manifests {
		r.api.Apply(manifest)
	}
}

// awaitStep waits for a "step: detail" that starts with want.
func (r *rig) awaitStep(want string) {
	r.t.Helper()
	await(r.t, func() string {
		status := r.Status()
		return fmt.Sprintf("%s: %s", status.Step, status.Detail)
	}, strings.HasPrefix, want)
}

func (r *rig) awaitReady(hostnames string) {
	r.t.Helper()
	await(r.t, r.fleet.readyHosts, equal, hostnames)
}

// awaitPasses waits until the reconciler has made several whole passes.
func (r *rig) awaitPasses() {
	r.t.Helper()
	reads := func() (n int) {
		r.fleet.edit(func() { n = r.fleet.hostReads })
		return n
	}
	before := reads()
	// A pass reads the hosts twice at most.
	eventually(r.t, "the reconciler runs", func() bool { return reads() > before+12 })
}

// conditions takes such texts as "Ready=True", and dates them an hour back.
func conditions(texts ...string) string {
	var all []string
	for _, text := range texts {
		kind, status, _ := strings.Cut(text, "=")
		all = append(all, fmt.Sprintf("{type: %s, status: %q, lastTransitionTime: %q}", kind, status, time.Now().Add(-time.Hour).Format(time.RFC3339)))
	}
	return "conditions: [" + strings.Join(all, ", ") + "]"
}

func bootstrapMap(status string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: bootstrap, namespace: kube-system}, data: {status: " + status + "}}"
}

func nodeObject(name, ready string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Node, spec: {}, metadata: {name: %s, labels: {node-role.kubernetes.io/worker: ""},
		annotations: {machineconfiguration.openshift.io/state: Done}}, status: {%s}}`, name, conditions("Ready="+ready))
}

func operatorObject(name, progressing, degraded string) string {
	return fmt.Sprintf("{apiVersion: config.openshift.io/v1, kind: ClusterOperator, metadata: {name: %s}, status: {%s}}",
		name, conditions("Available=True", "Progressing="+progressing, "Degraded="+degraded))
}

func versionObject(progressing, failing string) string {
	return fmt.Sprintf(`{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}, status: {desired: {version: 4.19.0},
		history: [{state: Completed}], capabilities: {knownCapabilities: [Console], enabledCapabilities: [Console]}, %s}}`,
		conditions("Available=True", "Progressing="+progressing, "Failing="+failing))
}

func versionWithoutConsole() string {
	return strings.Replace(versionObject("False", "False"), "enabledCapabilities: [Console]", "enabledCapabilities: []", 1)
}

func routeObject(namespace, name, admitted string) string {
	return fmt.Sprintf("{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: %s, namespace: %s}, status: {ingress: [{host: %[1]s.example.com, %[3]s}]}}",
		name, namespace, conditions("Admitted="+admitted))
}
