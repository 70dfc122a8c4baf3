//go:build real

package browser

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/bmc"
	"github.com/bootd/bootd/lab/kube"
	"github.com/bootd/bootd/lab/loopback"
)

func wantNoOperation(t *testing.T, site *loopback.Site) {
	t.Helper()
	all, err := site.Admin.Operations(t.Context())
	if err != nil || len(all) > 0 {
		t.Fatalf("%v: %+v", err, all)
	}
}

// withNodes starts a bootstrapped cluster of cp0, cp1, cp2, w0 and w1, whose API is a stand-in.
func withNodes(t *testing.T) (*loopback.Site, *kube.StandIn, []*loopback.Machine) {
	t.Helper()
	site := started(t)
	// etcd's port is fixed, so test programs that run at once need addresses of their own.
	subnet := fmt.Sprintf("127.253.%d.", os.Getpid()&255)
	api := kube.NewStandIn(t, subnet+"100")
	api.ServeEtcd(subnet, "cp0", "cp1", "cp2")
	api.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: bootstrap, namespace: kube-system}, data: {status: complete}}")
	api.Start()
	var machines []*loopback.Machine
	for i, name := range []string{"cp0", "cp1", "cp2", "w0", "w1"} {
		role := map[byte]string{'c': "control-plane", 'w': "worker"}[name[0]]
		m := site.NewMachine()
		m.Drop(fmt.Sprintf("role: %s\nhostname: %s\nip: 127.0.0.1%d\n", role, name, i), boot.StatePending)
		m.Install()
		machines = append(machines, m)
	}
	site.Write("cluster/auth/kubeconfig", api.Kubeconfig(subnet+"100"))
	site.Eventually("the bootstrap is complete", func() bool {
		status, err := site.Admin.Cluster(t.Context())
		return err == nil && status.BootstrapComplete
	})
	return site, api, machines
}

func TestARefusalIsPassedOnlyByASecondAct(t *testing.T) {
	site, api, machines := withNodes(t)
	b := open(t, site, pageOf(machines[0]))
	b.openForm(".title " + action("reinstall"))
	b.shows("dialog", "cordon cp0", "etcd", "once it is drained", "Type cp0")
	b.press(kb.Escape)
	b.lacks("dialog")

	api.Stop()
	b.openForm(".title " + action("reboot"))
	b.choose("dialog .primary")
	b.shows("dialog + dialog", "bootd refuses", "cannot check")
	b.choose(action("force"))
	b.shows(question, "Type force cp0")
	b.press(kb.Escape)
	b.lacks(question)
	b.press(kb.Escape)
	b.lacks("dialog")
	if b.sent("/reboot") > 0 {
		t.Fatal("a reboot was asked for")
	}

	b.more("remove")
	b.shows("dialog", "bootd refuses", "bootd would:", "delete the Node cp0")
	b.lacks("dialog .destroy, [name=confirm]")
	b.look("", "")
	b.choose(action("force"))
	b.shows(question, "Forced", "It had refused")
	b.look("", "")
	b.press("cp0", kb.Enter)
	b.shows(formFault, "type force cp0 exactly")
	wantNoOperation(t, site)
	b.retype("force cp0" + kb.Enter)
	b.shows("dialog .operation header", "The removal of cp0", "done")
	b.look("", "")
	if text := profileText(t, site, machines[0]); !strings.Contains(text, "role: discovery") {
		t.Errorf("the profile is:\n%s", text)
	}
}

func TestErasingNeedsItsOwnPhraseAndTakesOnlyTheDisksThatWereTicked(t *testing.T) {
	site := started(t)
	m := site.NewMachine()
	m.Hardware.Disks = append(m.Hardware.Disks, inventory.Disk{Name: "vdb", Serial: "SECOND", SizeBytes: 960e9, Contents: inventory.Data})
	m.Discover()
	b := open(t, site, pageOf(m))
	b.more("erase")
	b.choose("dialog .primary")
	b.shows(question, "vda", "vdb", "What is on 2 disks", "Nothing brings it back")
	b.press(m.MAC.String(), kb.Enter)
	b.shows(formFault, "Nothing was erased")
	b.press(kb.Escape)
	b.lacks(question)

	b.pick("depth", "Quick")
	b.pick("scope", "Only those")
	b.choose("dialog .primary")
	b.shows(".fault", "Tick at least one")
	b.tabTo("[name=disk-1]")
	b.press(" ")
	b.look("", "")
	b.choose("dialog .primary")
	b.shows(question, "SECOND", "What is on 1 disk", "stays readable")
	b.look("", "")
	wantNoOperation(t, site)
	b.press("erase "+m.MAC.String(), kb.Enter)
	b.shows("dialog .operation", "The erase of")

	url := m.BootEraser()
	if _, answer := m.EraseGuard(url); fmt.Sprint(answer.Disks) != "[/dev/vdb]" {
		t.Fatalf("the machine may erase %+v", answer)
	}
	m.ReportErase(url, inventory.DiskProgress{Device: "/dev/vdb", Method: inventory.Signatures, Percent: 100, Verified: true})
	b.shows("dialog .operation header", "done")
	b.shows("dialog .operation", "SECOND", "cleared")
}

func TestAnEraseIsStoppedAndTheHostForgotten(t *testing.T) {
	site := started(t)
	m := site.NewMachine()
	m.Discover()
	b := open(t, site, pageOf(m))
	b.more("erase")
	b.choose("dialog .primary")
	b.shows(question)
	b.press("erase "+m.MAC.String(), kb.Enter)
	b.shows("dialog .operation")
	b.press(kb.Escape)
	b.lacks("dialog")
	b.openForm(".title " + action("cancel-erase"))
	b.choose("dialog .destroy")
	b.lacks(action("cancel-erase"))
	wantNoOrder(t, m)

	b.expected = []string{"404"}
	b.more("forget")
	b.choose("dialog .destroy")
	b.shows("h1", "Hosts")
	if _, err := site.Admin.Host(t.Context(), m.MAC.String()); err == nil {
		t.Error("it is still a host")
	}
}

func TestAHostIsReplacedByADiscoveredMachine(t *testing.T) {
	site := started(t)
	old, other, spare := site.NewMachine(), site.NewMachine(), site.NewMachine()
	old.Drop("role: worker\nhostname: w0\n", boot.StatePending)
	spare.Hardware.System.Serial = "SPARE-7"
	other.Discover()
	spare.Discover()
	b := open(t, site, "")
	b.shows(rowOf(spare), "SPARE-7")
	b.visit(pageOf(old))
	b.more("replace")
	b.fill("by", "52:54:00")
	b.press(kb.Enter)
	b.shows(".field .fault", "no MAC")
	b.pick("spare", other.MAC.String())
	b.fill("by", "52:54:00:aa:bb:09")
	b.lacks("[name=spare]:checked")
	b.pick("spare", spare.MAC.String())
	b.shows("label:has(:checked)", "SPARE-7")
	b.look("", "")
	b.choose("dialog .primary")
	b.shows(question, "SPARE-7", "The old machine loses its name")
	b.look("", "")
	b.expected = []string{"404"}
	b.press("w0", kb.Enter)
	b.shows("h1", "w0")
	b.shows(".overview", spare.MAC.String())
	if d := spare.Await(boot.StatePending, ""); d.Hostname != "w0" || other.Detail().Profile != "" {
		t.Errorf("got %+v", d.Host)
	}
}

// withChassis gives the worker w0, whose BMC is a stand-in.
func withChassis(t *testing.T, site *loopback.Site) (*loopback.Machine, *bmc.Recorder) {
	t.Helper()
	chassis := &bmc.Recorder{}
	m := site.NewMachine()
	m.Drop("role: worker\nhostname: w0\n"+serveBMC(t, site, chassis), boot.StatePending)
	return m, chassis
}

// serveBMC gives the line of a profile that leads to a stand-in.
func serveBMC(t *testing.T, site *loopback.Site, chassis bmc.Machine) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(bmc.Redfish{Login: bmc.Login{Username: "admin", Password: "pw"}, Machines: []bmc.Machine{chassis}}.Serve(listener).Close)
	site.Write("secrets/bmc", "pw")
	return fmt.Sprintf("bmc: {address: 'redfish://%s', username: admin, password_file: secrets/bmc, insecure: true}\n", listener.Addr())
}

// addBMC gives a host that has a profile a BMC, and switches it on.
func addBMC(t *testing.T, site *loopback.Site, m *loopback.Machine) *bmc.Recorder {
	t.Helper()
	chassis := &bmc.Recorder{}
	must(t, chassis.On(false))
	site.Write(m.Detail().Profile, profileText(t, site, m)+serveBMC(t, site, chassis))
	site.Eventually("its BMC answers", func() bool {
		_, err := site.Admin.Power(t.Context(), m.MAC.String())
		return err == nil
	})
	return chassis
}

func TestAHostIsSwitchedByItsBMC(t *testing.T) {
	site := started(t)
	m, _ := withChassis(t, site)
	b := open(t, site, pageOf(m))
	for _, c := range []struct {
		choice, says string
		on           bool
	}{{"Switch on", "it is on", true}, {"Ask", "it is on", true}, {"Cut the power", "power was cut", false}} {
		b.more("power")
		b.pick("action", c.choice)
		b.saveForm()
		b.shows("[role=status]", c.says)
		if power, err := site.Admin.Power(t.Context(), "w0"); err != nil || power.On != c.on {
			t.Errorf("after %s: %+v, %v", c.choice, power, err)
		}
	}
}
