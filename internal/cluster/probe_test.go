package cluster

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster/kube"
)

func etcdObject(condition string) string {
	return "{apiVersion: operator.openshift.io/v1, kind: Etcd, metadata: {name: cluster}, status: {" + conditions(condition) + "}}"
}

func TestAnInstallGoesThroughEveryStep(t *testing.T) {
	r := newRig(t, installedHost(boot.RoleBootstrap, "b"), installedHost(boot.RoleControlPlane, "cp0"))
	background(t, r.Run)
	apply := func(manifests ...string) func() { return func() { r.apply(manifests...) } }
	refuse := func(request string, status int) func() { return func() { r.api.Refuse(request, status) } }
	for _, c := range []struct {
		do    func()
		step  string
		phase PhaseName
	}{
		{apply(), "api: the API is not up yet; b is installed (not seen yet)", PhaseBootstrap},
		{r.api.Start, "control-plane: the API answers, and bootstrap has not yet handed over to the control plane; cp0 is installed, and not a node", PhaseControlPlane},
		{refuse("get configmaps", http.StatusForbidden), "control-plane: cannot read the ConfigMap kube-system/bootstrap: ", PhaseControlPlane},
		{apply(bootstrapMap("progressing"), etcdObject("EtcdBootstrapMemberRemoved=False")), "control-plane: cannot read", PhaseControlPlane},
		{refuse("get configmaps", 0), "control-plane: the API answers, and bootstrap has not", PhaseControlPlane},
		{apply(bootstrapMap("complete")), "etcd: etcd still has the bootstrap host as a member", PhaseControlPlane},
		{refuse("get etcds", http.StatusServiceUnavailable), "etcd: cannot read the etcd operator's status: ", PhaseControlPlane},
		{apply(etcdObject("EtcdBootstrapMemberRemoved=True")), "etcd: cannot read", PhaseControlPlane},
		{refuse("get etcds", 0), "bootstrap-complete: cannot read the cluster version: ", PhaseWorkers},
		{apply(versionObject("True", "True")), "bootstrap-complete: waiting for the cluster version: Failing=True", PhaseWorkers},
		{apply(versionObject("True", "False"), nodeObject("cp0", "True")), "bootstrap-complete: waiting for the cluster version: Progressing=True", PhaseSanity},
		{apply(versionObject("False", "False")), "operators: cannot read the cluster operators: ", PhaseSanity},
		{apply(operatorObject("dns", "True", "False")), "operators: waiting for operators to stop progressing for 30 s: dns", PhaseSanity},
		{apply(routeObject(consoleNamespace, "console", "False"), operatorObject("dns", "False", "True")), "console: waiting for a router", PhaseSanity},
		{apply(routeObject(consoleNamespace, "console", "True")), "install-complete: the cluster is installed", PhaseReport},
	} {
		c.do()
		r.awaitStep(c.step)
		await(t, func() string { return string(r.Status().Phase) }, equal, string(c.phase))
		status := r.Status()
		bootstrapped := !slices.Contains([]PhaseName{PhaseBootstrap, PhaseControlPlane}, c.phase)
		if status.BootstrapComplete != bootstrapped || status.InstallComplete != (c.phase == PhaseReport) {
			t.Fatalf("at %q the status is %+v", c.step, status)
		}
	}

	// The probe ends with the install, and what it found outlasts the API.
	r.awaitVerdict("unhealthy")
	probes := r.api.Requests("get clusterversions")
	r.awaitPasses()
	r.api.Stop()
	r.awaitPasses()
	status := r.Status()
	if status.Step != StepInstallComplete || !status.InstallCompletedAt.Equal(installTime) || r.api.Requests("get clusterversions") != probes {
		t.Errorf("afterwards the status is %+v", status)
	}
}

func TestAnInstallNeedsNoPartThatTheClusterLacks(t *testing.T) {
	r := newRig(t)
	r.apply(bootstrapMap("complete"), versionWithoutConsole(), operatorObject("dns", "False", "False"))
	r.consoleTimeout = time.Hour
	r.start()
	r.awaitStep("install-complete")
}

func TestTheWaitForTheConsoleEnds(t *testing.T) {
	r := newRig(t)
	r.consoleTimeout = testInterval
	r.apply(bootstrapMap("complete"), versionObject("False", "False"), operatorObject("dns", "False", "False"))
	r.start()
	r.awaitStep("install-complete")
	if n := r.log.count("no router has admitted the console's route"); n != 1 {
		t.Errorf("it warned %d times", n)
	}
}

func TestAMilestoneCountsOnlyOnceItIsStored(t *testing.T) {
	for want, stored := range map[string][]Milestone{
		"control-plane: the API answers, but that cannot be recorded: disk full":   nil,
		"etcd: bootstrap is complete, but that cannot be recorded: disk full":      {prepared, released, apiAnswered},
		"console: the install is complete, but that cannot be recorded: disk full": {prepared, released, apiAnswered, BootstrapComplete},
	} {
		r := newRig(t)
		r.fleet.store(stored...)
		r.fleet.disk.Fill()
		r.apply(bootstrapMap("complete"), versionWithoutConsole(), operatorObject("dns", "False", "False"))
		stop := r.start()
		r.awaitStep(want)
		r.fleet.mendDisk()
		r.awaitStep("install-complete")
		stop()
	}
}

func TestOperatorsMustRestFor30Seconds(t *testing.T) {
	operator := func(name, progressing string, age time.Duration) (o kube.Operator) {
		o.Name = name
		o.Status.Conditions = kube.Conditions{{Type: "Progressing", Status: progressing}}
		o.Status.Conditions[0].Since.Time = installTime.Add(-age)
		return o
	}
	got := unsettled([]kube.Operator{
		operator("settled", "False", 31*time.Second), operator("recent", "False", 29*time.Second),
		operator("busy", "True", time.Hour), operator("silent", "", time.Hour),
	}, installTime)
	if strings.Join(got, " ") != "recent busy silent" {
		t.Errorf("got %v", got)
	}
}

func TestOKDsAPIMustShowThatEtcdHasLetGo(t *testing.T) {
	r := newRig(t)
	r.apply(bootstrapMap("complete"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: cluster-config-v1, namespace: kube-system}}")
	r.start()
	r.awaitStep("etcd: cannot read the etcd operator's status")
	if r.Status().BootstrapComplete {
		t.Fatal("a 404 completed bootstrap")
	}
	r.apply(etcdObject("EtcdBootstrapMemberRemoved=True"))
	r.awaitStep("bootstrap-complete")
}
