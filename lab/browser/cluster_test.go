//go:build real

package browser

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/installer"
	"github.com/bootd/bootd/lab/kube"
	"github.com/bootd/bootd/lab/loopback"
	"github.com/bootd/bootd/lab/mirror"
)

const (
	plainSite  = "interface: lo\ndhcp: {mode: off}\nnetwork: {gateway: 127.0.0.254}\ndiscovery: {image: kickstart}\n"
	okdSection = "cluster:\n  name: okd\n  base_domain: bootd.invalid\n"

	healthCard = "[aria-label=Health]"
	nextCard   = "[aria-label='Next step']"
	csrsCard   = "[aria-label='Pending CSRs']"
)

// okd is a site whose cluster has a stand-in for its API.
type okd struct {
	*loopback.Site
	api *kube.StandIn
}

// beforeItsAPI gives one whose API does not run yet.
func beforeItsAPI(t *testing.T) okd {
	t.Parallel()
	s := okd{Site: loopback.NewSite(t)}
	s.api = kube.NewStandIn(t, s.TFTP.Addr().String())
	s.Write("bootd.yaml", plainSite+okdSection)
	s.Write("cluster/auth/kubeconfig", s.api.Kubeconfig(kube.Name))
	s.Start()
	return s
}

func bootstrapped(t *testing.T) okd {
	s := beforeItsAPI(t)
	s.api.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: bootstrap, namespace: kube-system}, data: {status: complete}}")
	s.api.Start()
	return s
}

func (s okd) worker(n int) *loopback.Machine {
	m := s.NewMachine()
	m.Drop(fmt.Sprintf("role: worker\nhostname: w%d\nip: %s\n", n, m.Address), boot.StatePending)
	return m
}

func (s okd) setNode(name, ready string) {
	s.api.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, annotations: {machineconfiguration.openshift.io/state: Done}},
		spec: {}, status: {conditions: [{type: Ready, status: %q}]}}`, name, ready))
}

func (s okd) setOperator(name, degraded string) {
	s.api.Apply(fmt.Sprintf(`{apiVersion: config.openshift.io/v1, kind: ClusterOperator, metadata: {name: %s}, status: {conditions: [{type: Available, status: "True"},
		{type: Progressing, status: "False", lastTransitionTime: "2020-01-01T00:00:00Z"}, {type: Degraded, status: %q, message: out of order}]}}`, name, degraded))
}

// installedCluster gives one whose install is complete, with the node w0.
func installedCluster(t *testing.T) (okd, *loopback.Machine) {
	s := bootstrapped(t)
	m := s.worker(0)
	m.Install()
	s.setNode("w0", "True")
	s.api.Apply(`{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}, status: {desired: {version: 4.19.0-okd-scos.19}, history: [{state: Completed}],
		conditions: [{type: Available, status: "True"}, {type: Progressing, status: "False"}, {type: Failing, status: "False"}]}}`)
	s.api.Apply(`{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: console, namespace: openshift-console},
		status: {ingress: [{host: console.apps.okd.bootd.invalid, conditions: [{type: Admitted, status: "True"}]}]}}`)
	s.api.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: ovnkube, namespace: openshift-ovn-kubernetes}, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`)
	s.api.Apply("{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool, metadata: {name: worker}, status: {machineCount: 1, readyMachineCount: 1}}")
	s.setOperator("network", "False")
	m.Await(boot.StateJoined, "")
	return s, m
}

func TestAFinishedClusterShowsItsHealthFirst(t *testing.T) {
	s, m := installedCluster(t)
	b := open(t, s.Site, "#/cluster")
	b.shows("main .stack > :first-child"+healthCard, "4.19.0-okd-scos.19", "https://"+kube.Name, "cluster/auth")
	b.shows(healthCard + " a[href='https://console.apps.okd.bootd.invalid']")
	b.shows("[aria-label=Checks] li", "passed", "nodes", "1 Ready")
	b.shows(csrsCard, "None")

	s.setOperator("storage", "True")
	b.choose(action("check"))
	b.shows(healthCard+" .notice", "The check operators fails", "out of order", "oc describe clusteroperator")

	s.setOperator("storage", "False")
	s.setNode("w0", "False")
	b.shows(healthCard+" .notice", "Not healthy", "The check nodes fails", "w0: Ready=False", "Each host's page")
	b.shows(healthCard+" .behind li:has(a[href='"+pageOf(m)+"'])", "w0", "not Ready")
	b.look("dashboard-health.png", "light")

	b.expected = []string{"net::ERR_"}
	s.api.Stop()
	b.shows(healthCard+" .notice", "The check api fails", "does not answer", "Start up")
	s.Start()
	b.shows(csrsCard, "cannot be read")
	b.until(`!document.querySelector("main").textContent.includes("not up yet")`)
}

func TestAnAPIThatHasNeverAnsweredIsNotUpYet(t *testing.T) {
	s := beforeItsAPI(t)
	var founders []*loopback.Machine
	for i, role := range []string{"bootstrap", "control-plane", "control-plane", "control-plane"} {
		m := s.NewMachine()
		m.Discover()
		s.Write("profiles/"+m.MAC.Dashes()+".yaml", fmt.Sprintf("role: %s\nhostname: n%d\nip: %s\n", role, i, m.Address))
		founders = append(founders, m)
	}
	for _, m := range founders {
		m.Await(boot.StatePending, "")
		m.Install()
	}
	b := open(t, s.Site, "#/cluster")
	b.shows("[aria-label=Phases]", "Step: api", "the API is not up yet")
	b.lacks(csrsCard)
}

func TestTroubleComesFirstAndIsMarkedInTheChart(t *testing.T) {
	s := bootstrapped(t)
	var workers []*loopback.Machine
	for n := range 8 {
		workers = append(workers, s.worker(n))
	}
	ordered, stuck, failed := workers[0], workers[6], workers[7]
	ordered.Install()
	_, err := s.Admin.Order(t.Context(), ordered.MAC.String(), admin.Agreement{})
	must(t, err)
	stuck.Boot()
	s.Skip(2 * time.Minute)
	url := failed.BootInstaller()
	failed.Write(url)
	failed.Report(url, inventory.Result{Error: "no space; none at all"})

	b := open(t, s.Site, "#/cluster")
	b.shows(".awaited > .behind li:nth-child(1)", "w6", "stuck")
	b.shows(".awaited > .behind li:nth-child(2)", "w7", "in trouble", "no space; none at all")
	b.shows(".awaited summary", "and 2 more")
	b.shows(".lane[data-key='"+stuck.MAC.String()+"'] .now", "stuck")
	b.shows(".lane[data-key='"+ordered.MAC.String()+"'] .now", "ordered")
	b.shows(".under-way p", "The reinstall of w0", "running", "wait until the write has begun")
	b.look("", "")
}

func TestTheNextStepLeadsToAPreparedCluster(t *testing.T) {
	t.Parallel()
	images := mirror.New(t)
	program, err := installer.Build(t.TempDir(), images.SCOS(images.URL, "", "9.0.20250510-0"))
	must(t, err)
	site := loopback.NewSite(t)
	must(t, os.RemoveAll(filepath.Join(site.Dir, "cluster")))
	site.Start()
	b := open(t, site, "#/cluster")
	b.shows(nextCard, "has no cluster section", "base_domain")
	b.lacks(action("prepare"))

	b.expected = []string{"net::ERR_"}
	site.Write("bootd.yaml", plainSite+okdSection+"  pull_secret: pull-secret.json\n  installer: "+program+"\n")
	site.Start()
	machines := []*loopback.Machine{site.NewMachine(), site.NewMachine(), site.NewMachine()}
	for _, m := range machines {
		m.Discover()
	}
	b.shows(nextCard, "no host has the role control-plane")
	b.shows(nextCard+" a[href='#/']", "Choose hosts")
	b.lacks(action("prepare"))

	for i, m := range machines {
		m.Drop(fmt.Sprintf("role: control-plane\nhostname: cp%d\nip: %s\n", i, m.Address), boot.StateHeld)
	}
	b.choose(action("prepare"))
	b.shows("dialog", "cannot be prepared yet", "cluster.pull_secret", "pull-secret.json")
	b.lacks("dialog button.primary")
	b.press(kb.Escape)
	b.lacks("dialog")

	const secret = "dG9wOnNlY3JldA=="
	site.Write("pull-secret.json", `{"auths":{"registry.invalid":{"auth":"`+secret+`"}}}`)
	release := make(chan struct{})
	images.Break(func(_ http.ResponseWriter, r *http.Request, _ []byte) bool {
		select {
		case <-release:
		case <-r.Context().Done():
		}
		return false
	})
	b.choose(action("prepare"))
	b.shows("dialog tr", "cp2", "bootstrap, then control-plane")
	b.look("", "")
	b.choose("dialog button.primary")
	b.lacks("dialog")
	b.shows(".operation [aria-current]", "Fetch the boot images")
	b.shows("#open-operations", "1")
	b.lacks(action("prepare"))
	b.look("", "")
	close(release)
	b.shows(".operation", "done", "Prepared okd.bootd.invalid")
	b.shows("[aria-label=Phases]", "Step: install")
	b.lacks("#open-operations .unseen")

	b.choose("#to-operations")
	b.shows(".ended li", "The preparation of the cluster okd", "done")
	b.look("", "")
	for _, route := range []string{"operations", "cluster", "cluster/prepare"} {
		if text := eval[string](b, "fetch('api/v1/%s').then(r => r.text())", route); strings.Contains(text, secret) {
			t.Errorf("%s has the pull secret", route)
		}
	}
}

func TestAClusterIsStoppedStartedAndResetAfterOneQuestion(t *testing.T) {
	s, m := installedCluster(t)
	b := open(t, s.Site, "#/cluster")
	b.choose(action("shutdown"))
	b.shows("dialog", "Shut down the cluster okd?", "Type shut down okd", "bootd will", "cordon", "cannot halt w0")
	b.look("", "")
	b.press(kb.Escape)
	b.lacks("dialog")
	if b.sent("POST") > 0 {
		t.Fatal("a form that was closed has changed something")
	}

	s.setNode("w0", "False")
	b.choose(action("approve"))
	b.choose("dialog .actions button:last-child")
	b.shows(".operation", "running")
	b.choose(".title " + action("startup"))
	b.shows("dialog", "bootd refuses", "is under way")
	b.lacks("dialog button.primary, dialog button.destroy")
	b.press(kb.Escape)
	b.choose(action("cancel-operation"))
	b.choose("dialog button.destroy")
	b.shows(".operation header", "cancelled")

	s.api.Stop()
	b.choose(action("shutdown"))
	b.shows("dialog", "bootd refuses", "neither back up nor drain", "bootd would:")
	b.lacks("dialog .destroy")
	b.choose(action("force"))
	b.shows(question, "It had refused", "Type force shut down okd")
	b.press(kb.Escape)

	b.choose(action("reset"))
	b.shows("dialog", "ends this cluster", "w0", "is given up")
	b.look("", "")
	b.tabTo("dialog input")
	b.press("ok", kb.Enter)
	b.shows("dialog [role=alert]", "Nothing was done")
	wantNoOrder(t, m)
	b.press("d", kb.Enter)
	b.shows(nextCard)
	if !m.Detail().Ordered {
		t.Error("the reset has not ordered w0")
	}
}

func TestALostPageIsAsOfItsLastData(t *testing.T) {
	t.Parallel()
	site := started(t)
	b := open(t, site, "#/cluster")
	b.shows("#connection", "Live")
	const setHidden = `Object.defineProperty(document, "hidden", {value: %t, configurable: true}), document.dispatchEvent(new Event("visibilitychange"))`
	b.expected = []string{"net::ERR_"}
	eval[bool](b, setHidden, true)
	heard := eval[string](b, `Promise.all([import("./js/live.js"), import("./js/format.js")]).then(([{live}, {moment}]) => moment(live.heardAt))`)
	site.Stop()
	// The tab stays hidden for two days.
	eval[bool](b, "(now => (Date.now = () => now() + 2 * 86400e3, true))(Date.now)")
	eval[bool](b, setHidden, false)
	b.shows("#offline", "This page is as of "+heard)
}
