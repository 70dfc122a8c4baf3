package ops_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/power/restart"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/lab/coretest"
	"github.com/bootd/bootd/lab/kube"
)

func TestAnOutageThatCannotBeCheckedIsRefused(t *testing.T) {
	for _, size := range []int{1, 3} {
		s := coretest.New(t, coretest.Server+fmt.Sprintf("cluster: {name: okd, base_domain: example.com, control_planes: %d}\n", size))
		node, worker := s.Machine(1), s.Machine(2)
		node.SetProfile("role: control-plane\nhostname: cp0\nip: 198.18.0.11\n")
		worker.SetProfile("role: worker\nhostname: w0\nip: 198.18.0.21\n")
		refused := func(m *coretest.Machine, how ops.Outage, force bool) bool {
			end, err := s.Ops.BeginOutage(t.Context(), m.View(), how, force)
			if err == nil {
				end()
			} else if text := err.Error(); !strings.Contains(text, "cannot check") || !strings.Contains(text, "cluster shutdown") || !strings.Contains(text, "--force") {
				t.Error(text)
			}
			return err != nil
		}
		if refused(node, ops.SwitchOff, false) {
			t.Error("it is refused before there is a cluster")
		}
		s.Must(s.Clusters.Record(t.Context(), s.Fleet.Site().Cluster, cluster.BootstrapComplete))
		if !refused(node, ops.SwitchOff, false) || refused(node, ops.Restart, false) != (size > 1) {
			t.Errorf("with %d control-plane nodes, the verdict on one is wrong", size)
		}
		if refused(node, ops.SwitchOff, true) || refused(worker, ops.SwitchOff, false) {
			t.Error("force, or a worker, is refused")
		}
	}
}

func TestEtcdSparesOneNodeAtATime(t *testing.T) {
	subnet := loopbackSubnet()
	address := subnet + "100"
	api := kube.NewStandIn(t, address)
	etcd := api.ServeEtcd(subnet, "cp0", "cp1", "cp2")
	api.Start()
	s := coretest.New(t, coretest.Server)
	s.Write("cluster/auth/kubeconfig", api.Kubeconfig(address))
	var nodes []*coretest.Machine
	for i := range byte(3) {
		nodes = append(nodes, s.Machine(i+1))
		nodes[i].SetProfile(fmt.Sprintf("role: control-plane\nhostname: cp%d\nip: 198.18.0.1%d\n", i, i+1))
	}
	for _, m := range nodes {
		s.Must(m.Install())
	}
	s.Must(s.Clusters.Record(t.Context(), s.Fleet.Site().Cluster, cluster.BootstrapComplete))
	verdict := func(want string, chosen ...*coretest.Machine) {
		t.Helper()
		var views []fleet.View
		for _, m := range chosen {
			views = append(views, m.View())
		}
		if err := s.Ops.CheckSwitch(t.Context(), views, ops.Restart); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	const allowed = "<nil>"
	verdict(allowed, nodes[0])
	verdict("cp0, cp1", nodes[0], nodes[1])
	etcd.Stop("cp2")
	verdict("not healthy now: cp2", nodes[0])
	verdict(allowed, nodes[2])
	etcd.Start("cp2", subnet+"3")

	// etcd takes cp1 for healthy all the while.
	end, err := s.Ops.BeginOutage(t.Context(), nodes[1].View(), ops.Restart, false)
	s.Must(err)
	verdict("counting cp1", nodes[0])
	s.Fleet.Note(nodes[1].MAC, timeline.KindReboot, "restarted by SSH")
	end()
	s.Restart()
	verdict("counting cp1", nodes[0])
	verdict(allowed, nodes[1])
	s.Fleet.Note(nodes[1].MAC, timeline.KindToDisk, "sent to its disk")
	verdict(allowed, nodes[0])

	s.Fleet.Note(nodes[2].MAC, timeline.KindOff, "asked by its BMC to shut down")
	verdict("counting cp2", nodes[0])
	if proposal, err := s.Ops.PreviewRemove(t.Context(), "cp0", ops.Terms{}); err != nil || !strings.Contains(proposal.Refusal, "counting cp2") || len(proposal.Peers) != 2 {
		t.Errorf("a removal gave %+v, %v", proposal, err)
	}
	s.Pass(restart.ShutdownGrace)
	verdict(allowed, nodes[0])
}
