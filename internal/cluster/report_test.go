package cluster

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/memstore"
)

func podObject(phase, ready string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: ovnkube, namespace: openshift-ovn-kubernetes}, status: {phase: %s, %s}}", phase, conditions("Ready="+ready))
}

func poolObject(ready, degraded int) string {
	return fmt.Sprintf(`{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool, metadata: {name: worker},
		status: {machineCount: 2, readyMachineCount: %d, degradedMachineCount: %d}}`, ready, degraded)
}

func topologyObject(single string) string {
	return "{apiVersion: config.openshift.io/v1, kind: Infrastructure, metadata: {name: cluster}, status: {" + single + "Topology: SingleReplica}}"
}

func ingressObject(spec string, routers int, canary string) string {
	return fmt.Sprintf(`{apiVersion: operator.openshift.io/v1, kind: IngressController, metadata: {name: default, namespace: openshift-ingress-operator},
		spec: {%s}, status: {availableReplicas: %d, %s}}`, spec, routers, conditions("Available=True", "CanaryChecksSucceeding="+canary))
}

func etcdMembers(message, degraded string) string {
	return fmt.Sprintf(`{apiVersion: operator.openshift.io/v1, kind: Etcd, metadata: {name: cluster}, status: {conditions: [
		{type: EtcdMembersAvailable, status: "True", message: %q}, {type: EtcdMembersDegraded, status: %q, message: %[1]q}]}}`, message, degraded)
}

func ingressCAObject(bundle []byte) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: default-ingress-cert, namespace: openshift-config-managed}, data: {ca-bundle.crt: %q}}", bundle)
}

// router serves a page for each name in pages, with a certificate for *.example.com.
type router struct {
	*httptest.Server
	pages sync.Map
}

func newRouter(t *testing.T) *router {
	r := &router{}
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		page, known := r.pages.Load(request.TLS.ServerName)
		if !known {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, page)
	}))
	r.Config.ErrorLog = log.New(io.Discard, "", 0)
	r.StartTLS()
	t.Cleanup(r.Close)
	return r
}

// healthyRig has a cluster of two nodes that passes every check. Its watcher does not run.
func healthyRig(t *testing.T) (*rig, *router) {
	r := newRig(t, installedHost(boot.RoleBootstrap, "b"), installedHost(boot.RoleControlPlane, "cp0"), installedHost(boot.RoleWorker, "w0"))
	router := newRouter(t)
	router.pages.Store("canary.example.com", canaryAnswer)
	router.pages.Store("console.example.com", "OKD")
	r.network.Store(ingressAddress+":443", router.Listener.Addr().String())
	r.apply(nodeObject("cp0", "True"), nodeObject("w0", "True"), podObject("Running", "True"), poolObject(2, 0), ingressObject("", 2, "True"),
		operatorObject("network", "False", "False"), operatorObject("console", "False", "False"), versionObject("False", "False"),
		routeObject(canaryNamespace, "canary", "True"), routeObject(consoleNamespace, "console", "True"), etcdMembers("1 members are available", "False"),
		ingressCAObject(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: router.Certificate().Raw})))
	r.api.Start()
	return r, router
}

func (r *rig) report() Report {
	r.t.Helper()
	report, err := r.Report(r.t.Context())
	must(r.t, err)
	return report
}

// verdict lists the checks that did not pass: a skipped one as "name<cause", any
// other with its detail.
func verdict(report Report) string {
	var all []string
	for _, c := range report.Checks {
		switch {
		case c.State == CheckSkipped && c.Follows != "":
			all = append(all, c.Name+"<"+c.Follows)
		case c.State != CheckPassed:
			all = append(all, fmt.Sprintf("%s %s: %s", c.Name, c.State, c.Detail))
		}
	}
	return strings.Join(all, " | ")
}

func TestOnlyRootCausesFail(t *testing.T) {
	type fault = func(*rig, *router)
	apply := func(manifests ...string) fault { return func(r *rig, _ *router) { r.apply(manifests...) } }
	remove := func(manifests ...string) fault {
		return func(r *rig, _ *router) {
			for _, manifest := range manifests {
				r.api.Delete(manifest)
			}
		}
	}
	w0With := func(from, to string) fault { return apply(strings.Replace(nodeObject("w0", "True"), from, to, 1)) }
	sickConsole, sickDNS := operatorObject("console", "False", "True"), operatorObject("dns", "False", "True")
	const calico = "{apiVersion: config.openshift.io/v1, kind: Network, metadata: {name: cluster}, status: {networkType: Calico}}"
	const needAPI = " | nodes<api | network<api | machine-config-pools<api | ingress<api | canary<api | console<api | operators<api | cluster-version<api | etcd<api"

	for name, c := range map[string]struct {
		faults []fault
		want   string
	}{
		"healthy":         {nil, ""},
		"no API":          {[]fault{func(r *rig, _ *router) { r.api.Stop() }}, "api failed: the API does not answer: connection refused" + needAPI},
		"no kubeconfig":   {[]fault{func(r *rig, _ *router) { r.setFiles("first", "{") }}, "api failed: cluster/auth/kubeconfig is not a usable kubeconfig: copy it again from openshift-install's directory" + needAPI},
		"node down":       {[]fault{apply(nodeObject("w0", "Unknown"), podObject("Running", "False"), poolObject(1, 0))}, "nodes failed: w0: Ready=Unknown | network<nodes | machine-config-pools<nodes"},
		"cordoned":        {[]fault{w0With("spec: {}", "spec: {unschedulable: true}")}, "nodes failed: w0: it is cordoned"},
		"config not done": {[]fault{w0With("Done", "Working")}, `nodes failed: w0: its machine config state is "Working", not Done`},
		"config is behind": {[]fault{w0With("Done", "Done, machineconfiguration.openshift.io/currentConfig: a, machineconfiguration.openshift.io/desiredConfig: b")},
			"nodes failed: w0: it runs the machine config a, not yet b"},
		"a missing worker explains only routers": {[]fault{remove(nodeObject("w0", "")), apply(ingressObject("replicas: 2", 1, "True"), sickDNS)},
			"nodes failed: never joined: w0 is installed, and not a node (not seen yet) | ingress<nodes | operators failed: dns: Degraded=True"},
		"a missing control plane explains all": {[]fault{remove(nodeObject("cp0", "")), apply(sickDNS)},
			"nodes failed: never joined: cp0 is installed, and not a node (not seen yet) | operators<nodes"},
		"no nodes":         {[]fault{remove(nodeObject("cp0", ""), nodeObject("w0", "")), func(r *rig, _ *router) { r.fleet.hosts = nil }}, "nodes failed: the cluster has no nodes"},
		"pod not ready":    {[]fault{apply(podObject("Running", "False"), sickDNS)}, "network failed: pod ovnkube: Ready=False | operators<network"},
		"pod has finished": {[]fault{apply(podObject("Succeeded", "False"))}, ""},
		"no pods":          {[]fault{remove(podObject("", ""))}, "network failed: openshift-ovn-kubernetes: it has no pods"},
		"another plugin":   {[]fault{remove(podObject("", "")), apply(calico)}, ""},
		"network operator": {[]fault{apply(operatorObject("network", "True", "False"))}, "network failed: operator network: Progressing=True | operators<network"},
		"pool degraded": {[]fault{apply(poolObject(2, 1), operatorObject("machine-config", "False", "True"))},
			"machine-config-pools failed: worker: 2 of 2 machines are ready, and 1 degraded | operators<machine-config-pools"},
		"no pools":                                {[]fault{remove(poolObject(0, 0))}, "machine-config-pools failed: the cluster has no machine config pools"},
		"one worker needs one router":             {[]fault{apply(ingressObject("", 1, "True"), topologyObject("infrastructure"))}, ""},
		"one control-plane node needs one router": {[]fault{apply(ingressObject("", 1, "True"), topologyObject("controlPlane"))}, ""},
		"a router short":                          {[]fault{apply(ingressObject("", 1, "True"), sickConsole, versionObject("False", "True"))}, "ingress failed: 1 of 2 routers are available | operators<ingress | cluster-version<ingress"},
		"a second fault": {[]fault{apply(ingressObject("", 2, "False"), sickConsole, sickDNS)},
			"ingress failed: controller default: CanaryChecksSucceeding=False | operators failed: console: Degraded=True; dns: Degraded=True"},
		"no cause":       {[]fault{apply(sickConsole)}, "operators failed: console: Degraded=True"},
		"routers closed": {[]fault{func(r *rig, _ *router) { r.network.Delete(ingressAddress + ":443") }}, "canary failed: https://canary.example.com: no route to 198.18.0.6 | console<canary"},
		"not the canary": {[]fault{func(_ *rig, r *router) { r.pages.Store("canary.example.com", "hello") }}, "canary failed: https://canary.example.com: the answer is not the canary's"},
		"no ingress CA": {[]fault{apply(ingressCAObject(nil))},
			"canary failed: the ConfigMap openshift-config-managed/default-ingress-cert has no certificate in ca-bundle.crt | console<canary"},
		"console down":     {[]fault{func(_ *rig, r *router) { r.pages.Delete("console.example.com") }}, "console failed: https://console.example.com: the answer has status 503"},
		"console unrouted": {[]fault{apply(routeObject(consoleNamespace, "console", "False"))}, "console failed: no router has admitted the route openshift-console/console"},
		"console left out": {[]fault{apply(versionWithoutConsole())}, "console skipped: the cluster was installed without it"},
		"etcd member down": {[]fault{apply(etcdMembers("2 of 3 members are available, cp2 is unhealthy", "True"), nodeObject("w0", "False"))},
			"nodes failed: w0: Ready=False | etcd failed: EtcdMembersDegraded=True: 2 of 3 members are available, cp2 is unhealthy"},
		"etcd member not started": {[]fault{apply(etcdMembers("2 of 3 members are available, cp2 has not started", "False"))},
			"etcd failed: EtcdMembersAvailable=True: 2 of 3 members are available, cp2 has not started"},
		"etcd member short": {[]fault{apply(etcdMembers("2 members are available", "False")), func(r *rig, _ *router) { r.Config.Cluster.ControlPlanes = 3 }},
			"etcd failed: it has 2 of the 3 members that the control plane should have"},
		"etcd operator cut off": {[]fault{apply(etcdObject("EtcdMembersControllerDegraded=True"))}, "etcd failed: EtcdMembersControllerDegraded=True"},
		"etcd not reported":     {[]fault{apply(etcdObject("EtcdBootstrapMemberRemoved=True"))}, "etcd warning: bootd cannot ask the members, and the etcd operator does not report on them"},
		"rollout unfinished":    {[]fault{apply(strings.Replace(versionObject("False", "False"), "Completed", "Partial", 1))}, "cluster-version failed: the rollout of 4.19.0 is not Completed"},
	} {
		t.Run(name, func(t *testing.T) {
			r, router := healthyRig(t)
			for _, fault := range c.faults {
				fault(r, router)
			}
			report := r.report()
			if got := verdict(report); got != c.want || report.OK == strings.Contains(c.want, "failed") {
				t.Errorf("ok is %t\ngot  %s\nwant %s", report.OK, got, c.want)
			}
			for _, check := range report.Checks {
				if (check.Cure != "") != (check.State == CheckFailed || check.State == CheckWarning) {
					t.Errorf("%s has %s, and the cure %q", check.Name, check.State, check.Cure)
				}
			}
			eventually(t, "the report's connection is closed", func() bool { return r.api.Connections() == 0 })
		})
	}
}

func TestWhatCannotBeReadDoesNotPass(t *testing.T) {
	r, _ := healthyRig(t)
	for request, want := range map[string]string{
		"list nodes":              "nodes failed: cannot read the nodes",
		"get clusteroperators":    "network failed: cannot read the network operator",
		"list pods":               "network failed: cannot read the pods of openshift-ovn-kubernetes",
		"list machineconfigpools": "machine-config-pools failed: cannot read the machine config pools",
		"get ingresscontrollers":  "ingress failed: cannot read the default ingress controller",
		"get routes":              "canary failed: cannot read the route openshift-ingress-canary/canary",
		"get configmaps":          "canary failed: cannot read the ConfigMap openshift-config-managed/default-ingress-cert",
		"list clusteroperators":   "operators failed: cannot read the cluster operators",
		"get etcds":               "etcd failed: cannot read the etcd operator's status",
		"get clusterversions":     "cluster-version failed: cannot read the cluster version",
	} {
		r.api.Refuse(request, http.StatusForbidden)
		if got := verdict(r.report()); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		r.api.Refuse(request, 0)
	}
}

func TestTheReportListsHostsAndNodes(t *testing.T) {
	r, _ := healthyRig(t)
	var inv inventory.Inventory
	inv.System.Vendor, inv.CPU.Threads, inv.Disks = "Acme", 8, []inventory.Disk{{SizeBytes: 100}}
	r.fleet.hosts[1].Host.Inventory = &inv
	r.api.Delete(nodeObject("w0", ""))
	r.apply(nodeObject("stranger", "False"), strings.Replace(nodeObject("cp0", "True"), "status: {",
		"status: {nodeInfo: {kubeletVersion: k, osImage: o, kernelVersion: l, containerRuntimeVersion: r}, addresses: [{address: cp0}, {address: 198.18.0.10}], ", 1))
	report := r.report()
	if got := fmt.Sprintln(report.ClusterID, report.Domain, report.Version, report.ConsoleURL); got != "first okd.bootd.invalid 4.19.0 https://console.example.com\n" {
		t.Errorf("got %s", got)
	}
	const want = `[{"name":"cp0","mac":"52:54:00:00:00:01","role":"control-plane","state":"installed","node":"ready","roles":["worker"],"addresses":["198.18.0.10"],` +
		`"hardware":{"vendor":"Acme","product":"","serial":"","cpu":"","threads":8,"memory_bytes":0,"disk_bytes":[100]},"versions":{"kubelet":"k","os":"o","kernel":"l","runtime":"r"}},` +
		`{"name":"w0","mac":"52:54:00:00:00:01","role":"worker","state":"installed","node":"absent","roles":[],"addresses":["198.18.0.21"]},` +
		`{"name":"stranger","node":"not-ready","roles":["worker"],"addresses":[]}]`
	if got, _ := json.Marshal(report.Nodes); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestOnlyAPassingReportAfterTheInstallEndsTheLastPhase(t *testing.T) {
	r, _ := healthyRig(t)
	r.fleet.store(prepared, released, apiAnswered, BootstrapComplete)
	if !r.report().OK || r.fleet.has(reportPassed) {
		t.Fatal("a report counted before the install was complete")
	}
	r.fleet.store(installComplete)
	r.apply(poolObject(1, 0))
	if r.report().OK || r.fleet.has(reportPassed) {
		t.Fatal("a failing report counted")
	}
	r.apply(poolObject(2, 0))
	r.fleet.disk.Fill()
	if _, err := r.Report(t.Context()); !errors.Is(err, memstore.ErrFull) {
		t.Errorf("a full disk gave %v", err)
	}
	r.fleet.mendDisk()
	if phases := r.report().Phases; phases[len(phases)-1].State != PhaseDone {
		t.Errorf("the phases are %+v", phases)
	}
}

func TestARouteIsFetchedOnlyFromATrustedServer(t *testing.T) {
	router := newRouter(t)
	router.pages.Store("up.example.com", "page")
	var network testNetwork
	network.Store("up.example.com:443", router.Listener.Addr().String())
	roots := x509.NewCertPool()
	roots.AddCert(router.Certificate())
	right, otherCA, otherName := identity{"example.com", roots}, identity{"example.com", x509.NewCertPool()}, identity{"example.org", roots}
	for _, c := range []struct {
		trusted []identity
		want    string
	}{
		{[]identity{right}, "page <nil>"},
		{[]identity{otherCA, right}, "page <nil>"},
		{[]identity{otherCA}, "unknown authority"},
		{[]identity{otherName}, "not example.org"},
	} {
		page, err := fetch(t.Context(), network.dial, "up.example.com", c.trusted)
		if got := fmt.Sprintf("%s %v", page, err); !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
