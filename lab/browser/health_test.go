//go:build real

package browser

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/bootd/bootd/lab/kube"
)

// serveRoutes adds what an installed cluster lacks to pass every check.
func (s okd) serveRoutes(t *testing.T) {
	t.Helper()
	listener, err := net.Listen("tcp", s.TFTP.Addr().String()+":443")
	must(t, err)
	router := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "Healthcheck requested") }))
	must(t, router.Listener.Close())
	router.Listener = listener
	router.StartTLS()
	t.Cleanup(router.Close)
	s.api.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: default-ingress-cert, namespace: openshift-config-managed}, data: {ca-bundle.crt: %q}}",
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: router.Certificate().Raw})))
	for name, namespace := range map[string]string{"canary": "openshift-ingress-canary", "console": "openshift-console"} {
		s.api.Apply(fmt.Sprintf(`{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: %[1]s, namespace: %[2]s},
			status: {ingress: [{host: %[1]s.example.com, conditions: [{type: Admitted, status: "True"}]}]}}`, name, namespace))
	}
	s.api.Apply(`{apiVersion: operator.openshift.io/v1, kind: IngressController, metadata: {name: default, namespace: openshift-ingress-operator},
		status: {availableReplicas: 1, conditions: [{type: Available, status: "True"}, {type: CanaryChecksSucceeding, status: "True"}]}}`)
	s.api.Apply(`{apiVersion: operator.openshift.io/v1, kind: Etcd, metadata: {name: cluster},
		status: {conditions: [{type: EtcdMembersAvailable, status: "True", message: 3 members are available}]}}`)
}

func (s okd) renewLease(node string, at time.Time) {
	s.api.Apply(fmt.Sprintf("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %s, namespace: kube-node-lease}, spec: {renewTime: %q}}",
		node, at.UTC().Format("2006-01-02T15:04:05.000000Z")))
}

func TestAHealthyClusterIsShutDownAndStartedUp(t *testing.T) {
	s, m := installedCluster(t)
	s.serveRoutes(t)
	chassis := addBMC(t, s.Site, m)
	b := open(t, s.Site, "#/cluster")
	b.choose(action("check"))
	b.shows(healthCard+" .notice.green", "Healthy", "Checked at")
	b.shows(healthCard, "4.19.0-okd-scos.19", "https://"+kube.Name, "cluster/auth")
	b.shows(healthCard + " a[href='https://console.example.com']")
	b.look("", "")

	// No machine here can make a backup, which shows only once it is tried.
	b.openForm(action("shutdown"))
	b.press(kb.Enter)
	b.shows(formFault, "Nothing was done")
	wantNoOperation(t, s.Site)
	b.press("shut down okd", kb.Enter)
	b.shows(".operation", "failed", "cannot back up etcd", "not run")
	b.lacks("dialog")
	b.look("", "")
	b.openForm(action("shutdown"))
	b.choose(action("force"))
	b.shows(question, "Forced")
	b.look("", "")
	b.press("force shut down okd", kb.Enter)

	// The drain waits until the API serves leases.
	b.shows(".operation [aria-current]", "Drain the workers")
	_, err := s.Admin.Report(t.Context())
	must(t, err)
	b.shows(healthCard+" .notice", "The shutdown of the cluster okd is under way", "w0: it is cordoned")
	b.until(`!document.querySelector("main").textContent.includes("Reinstall")`)
	b.lacks(".under-way")
	b.look("", "")
	s.renewLease("w0", time.Now().Add(-time.Minute))
	b.shows(".operation", "w0 is off")
	b.shows(healthCard+" .notice", "Shut down")
	b.look("", "")

	b.openForm(nextCard + " " + action("startup"))
	b.choose("dialog .actions button:last-child")
	b.shows(".operation [aria-current]", "w0 has not been heard from")
	b.look("", "")
	// The install has put the clock of bootd ahead.
	s.renewLease("w0", time.Now().Add(time.Minute))
	b.shows(".operation header", "The startup", "done")
	b.shows(healthCard+" .notice.green", "Healthy")
	if events := chassis.Events(); len(events) != 3 || !slices.Contains(events, "shutdown") || !chassis.IsOn() {
		t.Errorf("its BMC did %v", events)
	}
}
