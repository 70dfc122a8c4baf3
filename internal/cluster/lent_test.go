package cluster

import (
	"fmt"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/profiles"
)

func masterObject(name, ready, current, desired string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s: ""}, annotations: {%s: %q, %s: %q}}, status: {%s}}`,
		name, "node-role.kubernetes.io/master", currentConfigAnnotation, current, desiredConfigAnnotation, desired, conditions("Ready="+ready))
}

func TestALentHostIsKeptUntilItIsSafeAndThenAwaited(t *testing.T) {
	lent := withProfile(installedHost(boot.RoleBootstrap, "cp2"), profiles.Profile{Role: boot.RoleBootstrap, Then: boot.RoleControlPlane})
	lent.Site = &site.Snapshot{Config: &config.Config{}}
	r := newRig(t, lent)
	// By openshift-install's conditions, this cluster is complete.
	r.apply(bootstrapMap("complete"), versionWithoutConsole(), operatorObject("dns", "False", "False"))
	r.start()
	machineConfig := func(name string) string {
		return "{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: " + name + "}}"
	}
	for _, c := range []struct {
		apply []string
		why   string
	}{
		{nil, "cannot read the etcd operator's status"},
		{[]string{nodeObject("w0", "True"), masterObject("cp0", "True", "old", "new"), masterObject("cp1", "False", "", ""), etcdObject("EtcdBootstrapMemberRemoved=True")},
			"1 of the other 2 control-plane nodes are Ready"},
		{[]string{masterObject("cp1", "True", "", "")}, "cp1 has not reported its machine config"},
		{[]string{masterObject("cp1", "True", "old", "old")}, "cp0 wants the machine config new, and cp1 wants old"},
		{[]string{masterObject("cp1", "True", "new", "new")}, "cannot read the machine config new"},
		{[]string{machineConfig("new")}, "cannot read the machine config old"},
	} {
		r.apply(c.apply...)
		r.awaitStep("handover: cp2 cannot be reinstalled yet: " + c.why)
		if r.fleet.facts().Bootstrapped {
			t.Fatalf("bootstrap is complete though %s", c.why)
		}
	}
	r.apply(machineConfig("old"))
	const short = "lent-host: the control plane is one short until it is joined by the former bootstrap host cp2"
	r.awaitStep(short + ", which has no order in force: run `bootd reinstall cp2`")

	second := withProfile(installedHost(boot.RoleControlPlane, "cp2"), profiles.Profile{Role: boot.RoleControlPlane})
	second.Profile.Successor, second.Site = true, lent.Site
	r.fleet.edit(func() { r.fleet.hosts[0] = second })
	r.awaitStep(short + "; cp2 is installed, and not a node")
	r.apply(masterObject("cp2", "True", "new", "new"))
	r.awaitStep("install-complete")
}
