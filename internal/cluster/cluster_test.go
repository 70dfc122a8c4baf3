package cluster

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/profiles"
)

func TestPhasesFollowEachOther(t *testing.T) {
	for _, c := range []struct {
		seconds map[fleet.Milestone]int
		want    string
	}{
		{nil, "inventory: active 0, waiting 0, waiting 0, waiting 0, waiting 0, waiting 0"},
		{map[fleet.Milestone]int{prepared: 0, released: 10, apiAnswered: 30}, "control-plane: done 10, done 20, active 70, waiting 0, waiting 0, waiting 0"},
		{
			map[fleet.Milestone]int{prepared: 0, released: 10, apiAnswered: 30, fleet.BootstrapComplete: 40, installComplete: 50},
			"workers: done 10, done 20, done 10, active 60, waiting 0, waiting 0",
		},
		{
			map[fleet.Milestone]int{prepared: 0, released: 10, apiAnswered: 30, fleet.BootstrapComplete: 40, installComplete: 50, allJoined: 60, reportPassed: 65},
			"report: done 10, done 20, done 10, done 20, done 0, done 5",
		},
	} {
		all, current := phases(func(m fleet.Milestone) (time.Time, bool) {
			if s, ok := c.seconds[m]; ok {
				return installTime.Add(time.Duration(s) * time.Second), true
			}
			return time.Time{}, false
		}, installTime.Add(100*time.Second))
		var parts []string
		for _, p := range all {
			parts = append(parts, fmt.Sprint(p.State, " ", p.Seconds))
		}
		if got := string(current) + ": " + strings.Join(parts, ", "); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestHostsEndTheirPhases(t *testing.T) {
	bootstrap, cp := installedHost(boot.RoleBootstrap, "b"), installedHost(boot.RoleControlPlane, "cp0")
	held, joined, reused := cp, cp, bootstrap
	held.State, joined.State = boot.StateHeld, boot.StateJoined
	reused.Profile = &site.Profile{Profile: profiles.Profile{ThenWorker: true}}
	for name, c := range map[string]struct {
		hosts        []fleet.View
		bootstrapped bool
		want         []fleet.Milestone
	}{
		"no bootstrap":      {[]fleet.View{cp}, false, []fleet.Milestone{prepared}},
		"one held":          {[]fleet.View{bootstrap, cp, held}, false, []fleet.Milestone{prepared}},
		"still bootstraps":  {[]fleet.View{bootstrap, joined}, false, []fleet.Milestone{prepared, released}},
		"one only written":  {[]fleet.View{bootstrap, joined, cp}, true, []fleet.Milestone{prepared, released}},
		"a worker is to be": {[]fleet.View{reused, joined}, true, []fleet.Milestone{prepared, released}},
		"all joined":        {[]fleet.View{bootstrap, joined}, true, []fleet.Milestone{prepared, released, allJoined}},
	} {
		if got := passedByHosts(c.hosts, c.bootstrapped); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestTheHostThatIsBehindIsNamed(t *testing.T) {
	member := func(name string, role boot.Role, node NodeState) Member {
		return Member{Hostname: name, Role: role, State: boot.StateInstalled, Node: node, LastStep: "written"}
	}
	hosts := []Member{
		member("b", boot.RoleBootstrap, ""), member("cp0", boot.RoleControlPlane, NodeReady),
		member("cp1", boot.RoleControlPlane, NodeAbsent), member("w0", boot.RoleWorker, NodeNotReady),
	}
	const cp1 = "; cp1 is installed, and not a node (written)"
	for _, c := range []struct {
		step         Step
		bootstrapped bool
		hosts        []Member
		want         finding
	}{
		{StepAPI, false, hosts[:2], finding{StepAPI, "x; b is installed (written)"}},
		{StepControlPlane, false, hosts, finding{StepControlPlane, "x" + cp1}},
		{StepAPI, true, hosts, finding{StepBootstrapComplete, "x" + cp1 + "; w0 is installed, and its node is not Ready (written)"}},
	} {
		if got := explain(finding{c.step, "x"}, c.bootstrapped, c.hosts); got != c.want {
			t.Errorf("got %v, want %v", got, c.want)
		}
	}
}

func TestANodeGetsOnlyWhatItLacks(t *testing.T) {
	labels, taints := map[string]string{"pool": "gpu", "infra": ""}, []profiles.Taint{{Key: "gpu", Value: "yes", Effect: "NoSchedule"}}
	theirs := taint{Key: "gpu", Effect: "NoExecute", TimeAdded: "then"}
	const merged = `"spec":{"taints":[{"key":"gpu","effect":"NoExecute","timeAdded":"then"},{"key":"gpu","value":"yes","effect":"NoSchedule"}]}}`
	for _, c := range []struct {
		ready  string
		labels map[string]string
		taints []taint
		want   string
	}{
		{"False", nil, []taint{theirs}, `{"metadata":{"resourceVersion":"7"},` + merged},
		{"True", labels, []taint{theirs, {Key: "gpu", Value: "no", Effect: "NoSchedule"}}, `{"metadata":{"resourceVersion":"7"},` + merged},
		{"True", map[string]string{"pool": "gpu"}, []taint{{Key: "gpu", Value: "yes", Effect: "NoSchedule"}}, `{"metadata":{"resourceVersion":"7","labels":{"infra":""}}}`},
		{"True", labels, []taint{{Key: "gpu", Value: "yes", Effect: "NoSchedule"}, theirs}, ""},
	} {
		n := nodeAt("w0", c.ready, 0, 0)
		n.ResourceVersion, n.Labels, n.Spec.Taints = "7", c.labels, c.taints
		patch, needed := dress(n, labels, taints)
		if got, _ := json.Marshal(patch); needed != (c.want != "") || needed && string(got) != c.want {
			t.Errorf("got %t and %s, want %s", needed, got, c.want)
		}
	}
}

func newOperator(name, progressing, degraded string, age time.Duration) (o operator) {
	o.Name = name
	o.Status.Conditions = conditions{{Type: "Progressing", Status: progressing}, {Type: "Degraded", Status: degraded}, {Type: "Available", Status: "True"}}
	o.Status.Conditions[0].Since.Time = installTime.Add(-age)
	return o
}

func TestOperatorsMustRestFor30Seconds(t *testing.T) {
	got := unsettled([]operator{
		newOperator("degraded", "False", "True", 31*time.Second), newOperator("recent", "False", "False", 29*time.Second),
		newOperator("busy", "True", "False", time.Hour), {Meta: Meta{Name: "silent"}},
	}, installTime)
	if !slices.Equal(got, []string{"recent", "busy", "silent"}) {
		t.Errorf("got %v", got)
	}
}

func TestOnlyRootCausesFail(t *testing.T) {
	earlier := []Check{{Name: "ingress", State: CheckFailed}}
	console, dns := newOperator("console", "False", "True", 0), newOperator("dns", "False", "True", 0)
	if c := conclude("operators", judgeOperators([]operator{console}), earlier); c.State != CheckSkipped || c.Follows != "ingress" {
		t.Errorf("a consequence gave %+v", c)
	}
	if c := conclude("operators", judgeOperators([]operator{console}), []Check{{Name: "ingress", State: CheckPassed}}); c.State != CheckFailed {
		t.Errorf("a fault without a cause gave %+v", c)
	}
	if c := conclude("operators", judgeOperators([]operator{console, dns}), earlier); c.State != CheckFailed {
		t.Errorf("a second fault gave %+v", c)
	}
}

func TestEveryFaultOfANodeIsFound(t *testing.T) {
	for want, spoil := range map[string]func(*node){
		"":             func(*node) {},
		"Ready=False":  func(n *node) { n.Status.Conditions[0].Status = "False" },
		"cordoned":     func(n *node) { n.Spec.Unschedulable = true },
		"not Done":     func(n *node) { n.Annotations = nil },
		"not yet next": func(n *node) { n.Annotations["machineconfiguration.openshift.io/desiredConfig"] = "next" },
		"never joined": func(n *node) { n.Name = "stranger" },
	} {
		n := nodeAt("w0", "True", 0, 0)
		spoil(&n)
		found, _ := roster{hosts: []fleet.View{installedHost(boot.RoleWorker, "w0")}, nodes: map[string]node{n.Name: n}}.judgeNodes(nil)
		if got := strings.Join(found.problems, ";"); (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAMessageIsOneLineWithoutPasswords(t *testing.T) {
	c := statusCondition{Type: "Degraded", Status: "True", Reason: "Proxy", Message: "cannot reach\nhttp://me:p@ss@proxy:3128/a"}
	if got := c.String(); got != "Degraded=True (Proxy): cannot reach http://…@proxy:3128/a" {
		t.Errorf("got %q", got)
	}
}

func TestARouteIsFetchedOnlyFromATrustedServer(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.TLS.ServerName != "up.example.com" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, "page")
	}))
	defer server.Close()
	address, roots := netip.MustParseAddrPort(server.Listener.Addr().String()), x509.NewCertPool()
	roots.AddCert(server.Certificate())
	right, otherCA, otherName := identity{"example.com", roots}, identity{"example.com", x509.NewCertPool()}, identity{"example.org", roots}
	for _, c := range []struct {
		host    string
		trusted []identity
		want    string
	}{
		{"up", []identity{right}, "page <nil>"},
		{"up", []identity{otherCA, right}, "page <nil>"},
		{"up", []identity{otherCA}, "unknown authority"},
		{"up", []identity{otherName}, "not example.org"},
		{"down", []identity{right}, "503"},
	} {
		page, err := fetch(t.Context(), dialAt(address.Addr()), fmt.Sprintf("%s.example.com:%d", c.host, address.Port()), c.trusted)
		if got := fmt.Sprintf("%s %v", page, err); !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
