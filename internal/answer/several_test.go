package answer_test

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/internal/answer"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/lab/coretest"
	"github.com/bootd/bootd/lab/loopback"
)

const (
	okdSection = "network: {gateway: 198.18.0.254}\ndhcp: {mode: server, range: 198.18.0.100-198.18.0.199}\ncluster: {name: okd, base_domain: example.com}\n"
	labList    = "clusters: [{name: lab, base_domain: example.com, api_address: 198.18.0.4, ingress_address: 198.18.0.5}]\n"
	labDir     = "clusters/lab"
)

// pair is a site with the clusters okd and lab, both past bootstrap.
type pair struct{ *coretest.Site }

func newPair(t *testing.T) pair {
	t.Parallel()
	s := pair{coretest.New(t, okdSection)}
	s.addLab()
	return s
}

func (s pair) addLab() {
	s.Write("bootd.yaml", okdSection+labList)
	s.Write("cluster/build", "9.0.1-0")
	s.Write(labDir+"/build", "9.0.1-0")
	s.Write(labDir+"/metadata.json", `{"clusterName":"lab","clusterID":"lab-1"}`)
	for _, role := range []string{"bootstrap", "master", "worker"} {
		s.Write(labDir+"/"+role+".ign", `{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"/etc/from-lab"}]}}`)
	}
	s.Restart()
	s.bootstrap("okd", "lab")
}

func (s pair) bootstrap(names ...string) {
	for _, name := range names {
		s.Must(s.Clusters.Record(s.Context(), s.Fleet.Site().Of(name).Cluster, cluster.BootstrapComplete))
	}
}

// worker gives machine n the profile of w<n>, at 198.18.0.2<n>.
func (s pair) worker(n byte, more string) *coretest.Machine {
	m := s.Machine(n)
	m.SetProfile(fmt.Sprintf("role: worker\nhostname: w%d\nip: 198.18.0.2%[1]d\n%s", n, more))
	return m
}

func (s pair) installed(n byte, more string) *coretest.Machine {
	s.Helper()
	m := s.worker(n, more)
	s.Must(m.Install())
	return m
}

// serves checks each cluster that has the address of w<n> in its zone, its DHCP
// domain, its balancer and its port 22623.
func (s pair) serves(n byte, want string) {
	s.Helper()
	a, address, hostname := &answer.Answers{Core: s.Core}, netip.AddrFrom4([4]byte{198, 18, 0, 20 + n}), fmt.Sprint("w", n)
	offer, err := answer.DHCP{Answers: a}.Offer(dhcp.Request{MAC: s.Machine(n).MAC})
	s.Must(err)
	for name, dir := range map[string]string{"okd": config.SectionDir, "lab": labDir} {
		domain := name + ".example.com"
		found, _ := answer.Names{Answers: a}.Lookup(hostname + "." + domain)
		got := []bool{
			slices.Contains(found, address),
			slices.Contains(answer.Names{Answers: a}.Reverse(address), hostname+"."+domain),
			offer.Domain == domain,
			slices.Contains(a.Pool(dir, config.IngressHTTPSPort).Backends(), netip.AddrPortFrom(address, config.IngressHTTPSPort)),
			a.Pool(dir, config.MachineConfigPort).Admit(address),
		}
		if slices.Contains(got, name != want) {
			s.Errorf("%s is to be in %s, and for %s its A, PTR, domain, backend and admission are %v", hostname, want, name, got)
		}
	}
}

func TestEachClusterServesOnlyItsOwnHosts(t *testing.T) {
	s := newPair(t)
	machines := []*coretest.Machine{s.worker(1, ""), s.worker(2, "cluster: lab")}
	for range 2 {
		s.serves(1, "okd")
		s.serves(2, "lab")
		for _, m := range machines {
			if m.View().State == boot.StatePending {
				s.Must(m.Install())
			}
		}
	}
	v := machines[1].View()
	explained, err := (&answer.Answers{Core: s.Core}).Explain(v)
	s.Must(err)
	if text := fmt.Sprint(explained.Sources); v.Host.Installed.ClusterID != "lab-1" || !strings.Contains(text, "clusters/lab/worker.ign") || strings.Contains(text, "from-worker") {
		t.Errorf("w2 has the stamp of %q, and a config from %s", v.Host.Installed.ClusterID, text)
	}
	for name, want := range map[string]string{"api.okd": "[198.18.0.1]", "api-int.lab": "[198.18.0.4]", "x.apps.lab": "[198.18.0.5]", "nobody.lab": "[]"} {
		if got, own := (answer.Names{Answers: &answer.Answers{Core: s.Core}}).Lookup(name + ".example.com"); fmt.Sprint(got) != want || !own {
			t.Errorf("%s is %v, authoritative: %t", name, got, own)
		}
	}
}

func TestAMachineMovesOnlyByAnOrder(t *testing.T) {
	s := newPair(t)
	m := s.installed(1, "")
	s.worker(1, "cluster: lab\noverwrite: true")
	for _, upset := range []func(){func() {}, s.LoseDatabase, func() { s.LoseState(); s.bootstrap("okd", "lab"); s.Must(m.Discover()) }} {
		upset()
		m.Is("installed worker w1 198.18.0.21", `cluster is "okd", the profile says "lab"`)
		s.serves(1, "okd")
		if m.Install() == nil {
			t.Fatal("it was written with no order")
		}
	}
	err := s.Order("w1")
	s.Must(err)
	s.Must(m.Install())
	m.Is("installed worker w1 198.18.0.21")
	s.serves(1, "lab")
}

func TestOneClustersTroubleHoldsOnlyItsOwnHosts(t *testing.T) {
	for _, c := range []struct{ file, text, reason string }{
		{"manifests/lab/a.yaml", "{", "manifests/lab/a.yaml"},
		{labDir + "/worker.ign", "", "clusters/lab/worker.ign is missing"},
		{labDir + "/build", "9.9.9-0", "9.9.9-0"},
		{labDir + "/metadata.json", `{"clusterName":"okd","clusterID":"` + loopback.ClusterID + `"}`, "--cluster lab"},
		{"profiles/groups/lab.yaml", "cluster: lba", `profiles/groups/lab.yaml:1: cluster: bootd.yaml has no cluster "lba"`},
	} {
		t.Run(c.file, func(t *testing.T) {
			s := newPair(t)
			s.Write("profiles/groups/lab.yaml", "cluster: lab")
			s.Write(c.file, c.text)
			if c.text == "" {
				s.Must(os.Remove(s.Path(c.file)))
			}
			s.worker(2, "group: lab").Is("held worker w2 198.18.0.22", c.reason)
			s.installed(1, "").Is("installed worker w1 198.18.0.21")
			// A host whose cluster is mistyped may be meant for any.
			if problems := s.Fleet.Site().Of("okd").Problems; (len(problems) > 0) != strings.HasPrefix(c.file, "profiles/") {
				t.Errorf("okd has the problems %v", problems)
			}
		})
	}
}

func TestEachClusterHasItsOwnTurns(t *testing.T) {
	s := newPair(t)
	s.Write(labDir+"/metadata.json", `{"clusterName":"lab","clusterID":"lab-2"}`)
	s.worker(1, "").Is("pending worker w1 198.18.0.21")
	s.worker(2, "cluster: lab").Is("held worker w2 198.18.0.22", "`bootd cluster status --cluster lab`")
	s.Machine(3).SetProfile("{role: bootstrap, hostname: a, then: worker}")
	s.Machine(4).SetProfile("{role: bootstrap, hostname: b, then: worker, cluster: lab}")
	if got := fmt.Sprint(s.Machine(3).View().Role, " ", s.Machine(4).View().Role); got != "worker bootstrap" {
		t.Errorf("the bootstrap hosts are %s", got)
	}
	// An installed control plane lets its peers start, and one that has yet to move is none of them.
	cp := s.Machine(5)
	cp.SetProfile("{role: control-plane, hostname: cp}")
	s.Must(cp.Install())
	cp.SetProfile("{role: control-plane, hostname: cp, cluster: lab}")
	s.Machine(4).Is("held bootstrap b -", "cp is installed")
}

func TestAHostnameHasOneOwnerInTheSite(t *testing.T) {
	s := newPair(t)
	s.installed(1, "")
	for _, name := range []string{"w1", "w1.lab.example.com"} {
		s.Machine(2).SetProfile("{role: worker, cluster: lab, hostname: " + name + "}")
		s.Machine(2).Is("held worker "+name+" -", "belongs to "+s.Machine(1).File())
	}
}

func TestAResetLeavesTheOtherCluster(t *testing.T) {
	s := newPair(t)
	own, other, leaving, coming := s.installed(1, "cluster: lab"), s.installed(2, ""), s.installed(3, "cluster: lab"), s.installed(4, "")
	s.worker(3, "")
	s.worker(4, "cluster: lab")
	agree := func(ops.ResetPlan) bool { return true }
	if _, err := s.Ops.Reset(t.Context(), "", agree); err == nil {
		t.Fatal("a cluster that was not named is reset")
	}
	done, err := s.Ops.Reset(t.Context(), "lab", agree)
	s.Must(err)
	_, err = os.Stat(s.Path(done.Archive + "/metadata.json"))
	s.Must(err)
	own.Is("held worker w1 198.18.0.21", "clusters/lab/worker.ign is missing")
	other.Is("installed worker w2 198.18.0.22")
	s.serves(1, "lab")
	s.serves(2, "okd")
	s.serves(4, "okd")
	if leaving.View().Host.Ordered() || coming.View().Host.Ordered() || !strings.HasPrefix(done.Archive, "cluster-archive/lab/") {
		t.Errorf("the reset has ordered %d hosts, and archived to %s", len(done.Plans), done.Archive)
	}
}

func TestASecondClusterChangesNoInstallOfTheFirst(t *testing.T) {
	s := pair{coretest.New(t, okdSection)}
	m := s.worker(1, "")
	before := m.View().Profile.Hash
	s.Write("manifests/lab/disk.yaml", `{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: a, labels: {machineconfiguration.openshift.io/role: worker}},
  spec: {config: {ignition: {version: 3.2.0}, storage: {disks: [{device: /dev/vdb, wipeTable: true}]}}}}`)
	s.addLab()
	for _, more := range []string{"", "cluster: okd"} {
		if s.worker(1, more).View().Profile.Hash != before {
			t.Errorf("with %q, the hash has changed", more)
		}
	}
	if snap := s.Fleet.Site(); len(snap.Of("lab").MachineConfigs[boot.RoleWorker]) != 1 || len(snap.Of("okd").MachineConfigs) != 0 {
		t.Error("the MachineConfig is not lab's alone")
	}
}

func TestAmongListedClustersAProfileMustNameOne(t *testing.T) {
	s := newPair(t)
	m := s.installed(1, "")
	s.Must(os.Rename(s.Path("cluster"), s.Path("clusters/okd")))
	s.Write("bootd.yaml", strings.Replace(okdSection, "cluster: {", "clusters:\n- {", 1)+"- "+strings.Trim(strings.TrimPrefix(labList, "clusters: "), "[]\n"))
	s.Restart()
	s.worker(2, "").Is("held worker w2 198.18.0.22", "name one of okd, lab, here or in a group")
	if v := m.View(); v.Foreign || !v.In("clusters/okd") {
		t.Errorf("w1 has left its cluster: %v", v.Reasons)
	}
	s.Write("profiles/groups/all.yaml", "cluster: okd")
	s.worker(2, "").Is("pending worker w2 198.18.0.22")
	m.Is("installed worker w1 198.18.0.21")
}

func TestARunningControlPlaneGrowsOnlyByItsSetting(t *testing.T) {
	s := newPair(t)
	for n := byte(1); n <= 4; n++ {
		s.Machine(n).SetProfile(fmt.Sprintf("{role: control-plane, hostname: cp%d, cluster: lab}", n))
		if n < 4 {
			s.Must(s.Machine(n).Install())
		}
	}
	s.Machine(4).Is("held control-plane cp4 -", "`clusters[0].control_planes` is 3")
	s.Write("bootd.yaml", okdSection+strings.Replace(labList, "lab,", "lab, control_planes: 4,", 1))
	s.Restart()
	s.Must(s.Machine(4).Install())
}
