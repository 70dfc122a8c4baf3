package cluster

import (
	"net/netip"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	lab "github.com/bootd/bootd/lab/kube"
)

func TestAnOutageLosesNothingAndEndsByItself(t *testing.T) {
	r := newRig(t, installedHost(boot.RoleWorker, "w0"), installedHost(boot.RoleWorker, "w1"))
	r.apply(bootstrapMap("complete"), nodeObject("w0", "True"))
	r.start()
	r.awaitReady("w0")
	r.awaitStep("bootstrap-complete: cannot read the cluster version")

	r.api.Stop()
	r.awaitStep("bootstrap-complete: the API does not answer: connection refused; w1 is installed, and not a node")
	r.api.Delete(nodeObject("w0", "True"))
	r.apply(nodeObject("w1", "True"))
	r.awaitPasses()
	r.awaitReady("w0")

	r.api.Start()
	r.awaitReady("w1")
	r.awaitStep("bootstrap-complete: cannot read the cluster version")
}

func TestChangedFilesAreFollowed(t *testing.T) {
	r := newRig(t, installedHost(boot.RoleWorker, "w0"))
	r.apply(bootstrapMap("complete"), nodeObject("w0", "True"))
	stop := r.start()
	r.awaitReady("w0")
	r.awaitStep("bootstrap-complete")

	// Another kubeconfig for the same cluster keeps what is known of it.
	second := lab.NewStandIn(t, loopback)
	r.setFiles("first", second.Kubeconfig(lab.Name))
	r.awaitStep("bootstrap-complete: the API does not answer: no route to " + apiAddress)
	eventually(t, "the first API is let go", func() bool { return r.api.Connections() == 0 })
	r.awaitReady("w0")

	// Another cluster starts from nothing, even before Run has noticed it.
	r.setFiles("second", second.Kubeconfig(lab.Name))
	status := r.Status()
	if status.ClusterID != "second" || status.BootstrapComplete || status.Hosts[0].Node != "" {
		t.Errorf("the new cluster's status is %+v", status)
	}
	r.awaitReady("")
	r.place(second, apiAddress)
	second.Start()
	r.awaitStep("control-plane")

	stop()
	eventually(t, "the second API is let go", func() bool { return second.Connections() == 0 })
}

func TestAnUnusableKubeconfigIsTheFirstStep(t *testing.T) {
	r := newRig(t)
	r.setFiles("first", "")
	r.start()
	r.awaitStep("prepare: the hosts have their roles, and cluster/ has no Ignition files: run `bootd cluster prepare`")
	r.setFiles("first", "{")
	r.awaitStep("prepare: cluster/auth/kubeconfig is not a usable kubeconfig: copy it again")
	r.setFiles("first", `{current-context: c, contexts: [{name: c, context: {cluster: c}}],
		clusters: [{name: c, cluster: {server: "https://api.okd.bootd.invalid", certificate-authority-data: eA==}}]}`)
	r.awaitStep("prepare: cluster/auth/kubeconfig: unable to load root certificates")
	r.setFiles("first", r.api.Kubeconfig(lab.Name))
	r.awaitStep("control-plane")
}

func TestWithoutSettingsTheAPIIsSoughtOnTheControlPlane(t *testing.T) {
	at := func(v fleet.View, address string) fleet.View {
		v.Address = netip.MustParseAddr(address)
		return v
	}
	pending := at(installedHost(boot.RoleControlPlane, "cp1"), "198.18.0.11")
	pending.State = boot.StatePending
	r := newRig(t, at(installedHost(boot.RoleBootstrap, "b"), "198.18.0.9"), pending, at(installedHost(boot.RoleWorker, "w0"), "198.18.0.20"))
	r.Config.Cluster = nil
	r.fleet.store(BootstrapComplete)
	r.place(r.api, "198.18.0.11")
	r.place(r.api, "198.18.0.20")
	r.apply(nodeObject("w0.okd.bootd.invalid", "True"))
	r.start()
	r.awaitStep("bootstrap-complete: the API does not answer: " + lab.Name + " does not resolve")

	r.fleet.edit(func() { r.fleet.hosts[1].State = boot.StateInstalled })
	r.awaitReady("w0") // by the domain in the kubeconfig
}

func TestAnotherNameInTheKubeconfigIsDialledAsItIs(t *testing.T) {
	r := newRig(t)
	r.Config.Cluster.Name = "other"
	r.fleet.store(BootstrapComplete)
	r.start()
	r.awaitStep("bootstrap-complete: the API does not answer: " + lab.Name + " does not resolve")
	r.place(r.api, lab.Name)
	r.awaitStep("bootstrap-complete: cannot read the cluster version")
}
