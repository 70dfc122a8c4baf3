package ops_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/power"
	"github.com/bootd/bootd/lab/coretest"
	"github.com/bootd/bootd/lab/kube"
)

const (
	nodeSSHPort  = 2222
	etcdOperator = "{apiVersion: operator.openshift.io/v1, kind: Etcd, metadata: {name: cluster}}"
)

var subnets atomic.Int32

// loopbackSubnet gives a test the start of addresses of its own, as etcd's port is fixed.
func loopbackSubnet() string { return fmt.Sprintf("127.%d.%d.", 201+os.Getpid()%50, subnets.Add(1)) }

// nodeRig is a running cluster of cp0, cp1, cp2 and w0, all on loopback. Its
// operations take steps only when the test says so.
type nodeRig struct {
	*coretest.Site
	api   *kube.StandIn
	etcd  *kube.EtcdStandIn
	nodes map[string]*testNode
}

type testNode struct {
	*coretest.Machine
	name, address string
	sshd          net.Listener

	mu       sync.Mutex
	commands []string
}

func newNodeRig(t *testing.T) *nodeRig {
	t.Parallel()
	subnet := loopbackSubnet()
	r := &nodeRig{Site: coretest.New(t, coretest.Server), api: kube.NewStandIn(t, subnet+"100"), nodes: map[string]*testNode{}}
	r.Write("cluster/auth/kubeconfig", r.api.Kubeconfig(subnet+"100"))
	r.Write("profiles/groups/all.yaml", "waive: [address, gateway, dns]\n")
	r.api.Apply(etcdOperator)
	r.etcd = r.api.NewEtcd(subnet+"1", subnet+"2", subnet+"3")
	for i, name := range []string{"cp0", "cp1", "cp2", "w0"} {
		n := &testNode{Machine: r.Machine(byte(i + 1)), name: name, address: fmt.Sprint(subnet, i+1)}
		r.nodes[name] = n
		n.SetProfile(n.profile())
		r.Must(n.Install())
		r.serveSSH(n)
		r.join(n)
	}
	r.api.Start()
	r.Must(r.Clusters.Record(t.Context(), r.Fleet.Site().Cluster, cluster.BootstrapComplete))
	r.watch()
	return r
}

func (n *testNode) isControlPlane() bool { return strings.HasPrefix(n.name, "cp") }

func (n *testNode) profile() string {
	role := map[bool]boot.Role{true: boot.RoleControlPlane, false: boot.RoleWorker}[n.isControlPlane()]
	return fmt.Sprintf("role: %s\nhostname: %s\nip: %s\n", role, n.name, n.address)
}

// watch follows the cluster, as after a start of bootd.
func (r *nodeRig) watch() {
	r.Restarter.SSHPort = nodeSSHPort
	r.Background(r.Watchers.Run)
	r.Eventually("cp0 has joined", func() bool { return r.nodes["cp0"].View().State == boot.StateJoined })
}

func nodeNamed(name string) string {
	return "{apiVersion: v1, kind: Node, metadata: {name: " + name + "}}"
}

func etcdSecret(name string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {namespace: openshift-etcd, name: " + name + "}}"
}

func (r *nodeRig) register(n *testNode, ready string) {
	label := map[bool]string{true: "master", false: "worker"}[n.isControlPlane()]
	r.api.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {node-role.kubernetes.io/%s: ""}},
  status: {addresses: [{type: InternalIP, address: %s}], conditions: [{type: Ready, status: %q}]}}`, n.name, label, n.address, ready))
}

// join does what a new system's kubelet and the etcd operator do.
func (r *nodeRig) join(n *testNode) {
	r.Helper()
	if r.api.Has(nodeNamed(n.name)) {
		r.Fatalf("the old Node %s is still there", n.name)
	}
	r.register(n, "True")
	if n.isControlPlane() {
		r.etcd.Add(n.name, n.address)
		r.api.Apply(etcdSecret("etcd-peer-" + n.name))
	}
}

func (r *nodeRig) kill(n *testNode) {
	_ = n.sshd.Close()
	r.etcd.Stop(n.name)
	r.register(n, "Unknown")
}

// serveSSH records each command, and has it succeed.
func (r *nodeRig) serveSSH(n *testNode) {
	private, public, err := power.NewKey()
	r.Must(err)
	key, err := ssh.ParsePrivateKey(private)
	r.Must(err)
	_, _ = r.Restarter.ReportHostKey(r.Context(), n.View(), n.View().IP, ssh.FingerprintSHA256(public))
	_, err = r.Fleet.Send(r.Context(), n.MAC, host.Trust{Changes: n.View().Changes})
	r.Must(err)
	config := &ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return nil, nil }}
	config.AddHostKey(key)
	n.sshd, err = net.Listen("tcp", fmt.Sprint(n.address, ":", nodeSSHPort))
	r.Must(err)
	r.Cleanup(func() { _ = n.sshd.Close() })
	go func() {
		for {
			conn, err := n.sshd.Accept()
			if err != nil {
				return
			}
			go n.serveSessions(conn, config)
		}
	}()
}

func (n *testNode) serveSessions(conn net.Conn, config *ssh.ServerConfig) {
	_, sessions, global, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(global)
	for session := range sessions {
		channel, requests, err := session.Accept()
		if err != nil {
			return
		}
		exec, open := <-requests
		if !open {
			return
		}
		n.mu.Lock()
		n.commands = append(n.commands, string(exec.Payload[4:]))
		n.mu.Unlock()
		_ = exec.Reply(true, nil)
		_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
		_ = channel.Close()
	}
}

func (n *testNode) ran(command string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.ContainsFunc(n.commands, func(line string) bool { return strings.Contains(line, command) })
}

// pod puts a pod on a node. more is part of its metadata.
func (r *nodeRig) pod(name, node, more string) (manifest string) {
	manifest = fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, namespace: shop, labels: {app: %[1]s}, %s}, spec: {nodeName: %s}}", name, more, node)
	r.api.Apply(manifest)
	return manifest
}

// budget is that of the pod db.
func (r *nodeRig) budget(allowed int) {
	r.api.Apply(fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: keep-db, namespace: shop},
  spec: {selector: {matchLabels: {app: db}}}, status: {disruptionsAllowed: %d}}`, allowed))
}

func (r *nodeRig) cordoned(name string) bool {
	on, _, _ := unstructured.NestedBool(r.api.Get(nodeNamed(name)).Object, "spec", "unschedulable")
	return on
}

func (r *nodeRig) guardIsOff() bool {
	_, found, _ := unstructured.NestedMap(r.api.Get(etcdOperator).Object, "spec", "unsupportedConfigOverrides")
	return found
}

func (r *nodeRig) members() string { return strings.Join(r.etcd.Names(), " ") }

// story is an operation's state, its error, and each step that has been reached.
func story(p ops.Progress) string {
	text := fmt.Sprintf("is %s\n%s\n", p.State, p.Error)
	for _, s := range p.Steps {
		if s.State != ops.Pending {
			text += fmt.Sprintf("%s: %s (%s)\n", s.Name, s.State, s.Note)
		}
	}
	return text
}

// until takes steps until an operation's story has each of some texts.
func (r *nodeRig) until(op ops.Progress, texts ...string) ops.Progress {
	r.Helper()
	defer func() {
		if r.Failed() {
			r.T.Log(story(op))
		}
	}()
	r.Eventually(fmt.Sprintf("%s says %q", op.Title, texts), func() bool {
		r.Ops.TakeSteps(r.Context())
		op, _ = r.Ops.Operation(op.ID)
		reached := !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(story(op), text) })
		if !reached && !op.Open() {
			r.Fatalf("%s has ended without %q", op.Title, texts)
		}
		return reached
	})
	return op
}

func (r *nodeRig) remove(name string, terms ops.Terms) ops.Progress {
	r.Helper()
	op, err := r.Ops.Remove(r.Context(), name, terms)
	r.Must(err)
	return op
}

func (r *nodeRig) reinstall(name string, terms ops.Terms) ops.Progress {
	r.Helper()
	_, op, err := r.Ops.StartReinstall(r.Context(), name, terms)
	r.Must(err)
	return op
}

func (r *nodeRig) cancel(op ops.Progress) {
	r.Helper()
	_, err := r.Ops.Cancel(r.Context(), op.ID)
	r.Must(err)
}

// refuses checks that each of the three commands refuses a host, and that its preview says so.
func (r *nodeRig) refuses(name, why string) {
	r.Helper()
	ctx, before := r.Context(), len(r.Ops.Operations())
	_, removal := r.Ops.Remove(ctx, name, ops.Terms{})
	_, _, reinstall := r.Ops.StartReinstall(ctx, name, ops.Terms{})
	_, replacement := r.Ops.Replace(ctx, name, "02:00:00:00:00:63", ops.Terms{})
	for _, err := range []error{removal, reinstall, replacement} {
		if !errors.As(err, new(*fleet.RefusedError)) || !strings.Contains(err.Error(), why) {
			r.Errorf("%s gave %v, want a refusal with %q", name, err, why)
		}
	}
	proposal, err := r.Ops.PreviewRemove(ctx, name, ops.Terms{})
	if err != nil || !strings.Contains(proposal.Refusal, why) || len(r.Ops.Operations()) != before {
		r.Errorf("the preview gave %+v, %v, and the operations are %+v", proposal, err, r.Ops.Operations())
	}
}
