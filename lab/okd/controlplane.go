package okd

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootd/bootd/lab/child"
	"github.com/bootd/bootd/lab/kube"
)

// RunControlPlane gives the cluster what day 2 needs: a member of a real etcd on each
// control-plane machine, the real controller manager and scheduler, and kubelets that
// renew leases and run pods. The one API server is then on a host of its own, at
// 198.18.0.250. Call it before any machine has power. It is not for a single node.
func (c *Cluster) RunControlPlane() (err error) {
	c.servers, err = c.lab.Host(c.network, netip.MustParsePrefix("198.18.0.250/24"))
	return err
}

// controllerFlags has a grace period that outlasts a restart of bootd, whose balancer the kubelets need.
var controllerFlags = []string{
	"--controllers", "disruption,nodelifecycle,taint-eviction-controller,deployment,replicaset,daemonset,podgc,csrsigning",
	"--node-monitor-period", "1s", "--node-monitor-grace-period", "15s", "--node-startup-grace-period", "15s",
}

// startControlPlane starts bootstrap's member of etcd, and all that follows from it.
func (b *boot) startControlPlane(api *core, files map[string][]byte) (err error) {
	if err := api.host.Within(api.server.Open); err != nil {
		return err
	}
	store, err := api.host.ListenAt(netip.MustParseAddrPort("127.0.0.1:2379"))
	if err != nil {
		return err
	}
	c := b.cluster
	context.AfterFunc(c.ctx, func() { store.Close() })
	c.running.Go(func() { relay(c.ctx, store, api.etcd.dialMember) })

	kubeconfig, err := clientcmd.Load(files[adminFile])
	if err != nil {
		return err
	}
	for _, cluster := range kubeconfig.Clusters {
		cluster.Server, cluster.TLSServerName = "https://"+api.server.Endpoint(), "api."+api.domain
	}
	path := func(name string) string { return filepath.Join(c.dir, name) }
	err = clientcmd.WriteToFile(*kubeconfig, path("kubeconfig"))
	save := func(name string, data []byte) string {
		err = errors.Join(err, os.WriteFile(path(name), data, 0o600))
		return path(name)
	}
	api.server.Store = []string{
		"--etcd-servers", "https://" + store.Addr().String(), "--etcd-cafile", save("etcd-ca.crt", api.etcd.bundle),
		"--etcd-certfile", save("etcd-client.crt", api.etcd.client.Cert), "--etcd-keyfile", save("etcd-client.key", api.etcd.client.Key),
	}
	common := []string{"--kubeconfig", path("kubeconfig"), "--leader-elect=false", "--secure-port", "0"}
	controllers := map[string][]string{
		"kube-scheduler": common,
		"kube-controller-manager": slices.Concat(common, controllerFlags, []string{
			"--cluster-signing-cert-file", save("signer.crt", files[tlsDir+"kubelet-signer.crt"]),
			"--cluster-signing-key-file", save("signer.key", files[tlsDir+"kubelet-signer.key"]),
		}),
	}
	if err := errors.Join(err, b.startBootstrapMember(api.etcd)); err != nil {
		return err
	}
	c.running.Go(func() {
		for sleep(c.ctx, pace) {
			api.etcd.refresh(c.ctx)
		}
	})
	c.running.Go(func() {
		if err := api.superviseServers(c.ctx, controllers); err != nil {
			c.stop(fault{err})
		}
	})
	return nil
}

func (e *etcd) dialMember(ctx context.Context) (net.Conn, error) {
	endpoint, err := e.endpoint()
	if err != nil {
		return nil, err
	}
	return dialFrom(ctx, e.host, "tcp", endpoint)
}

// superviseServers starts the API server once etcd has a quorum, and the controllers once
// the API is ready. They end with the last control-plane machine, as static pods would.
func (c *core) superviseServers(ctx context.Context, controllers map[string][]string) (err error) {
	started := false
	running := map[string]*child.Process{}
	stop := func() {
		c.server.Stop()
		for _, process := range running {
			process.Kill()
		}
		clear(running)
		started = false
	}
	defer stop()
	for err == nil && sleep(ctx, pace) {
		_, voters, up := c.etcd.survey()
		switch {
		case started && (len(up) == 0 || c.server.Ended() != nil):
			stop()
		case !started && len(up) > len(voters)/2:
			started, err = true, c.server.Start()
		case started && len(running) == 0 && c.answers(ctx):
			for program, args := range controllers {
				var failed error
				running[program], failed = c.server.Run(program, args)
				err = errors.Join(err, failed)
			}
		default:
			for _, process := range running {
				err = errors.Join(err, process.Ended())
			}
		}
	}
	return err
}

// answers asks what the controller manager does, which exits after ten seconds without it.
func (c *core) answers(ctx context.Context) bool {
	_, err := c.raw.Get().AbsPath("/healthz").DoRaw(ctx)
	return err == nil
}

// Apply creates or updates the objects in YAML manifests, as an administrator.
func (c *Cluster) Apply(ctx context.Context, manifests ...string) (err error) {
	for _, manifest := range manifests {
		err = errors.Join(err, kube.Apply(ctx, c.api().admin, manifest))
	}
	return err
}

// networkWorkloads has the controllers make the pods that podNetwork otherwise makes up.
func (r *round) networkWorkloads() {
	const workload = `{apiVersion: apps/v1, kind: %s, metadata: {name: %s, namespace: %s},
  spec: {selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}},
  spec: {%[4]s, containers: [{name: main, image: %[2]s}]}}}}`
	r.put(workload, "DaemonSet", "ovnkube-node", "openshift-ovn-kubernetes", "tolerations: [{operator: Exists}]")
	r.put(workload, "Deployment", "network-operator", "openshift-network-operator",
		strings.ReplaceAll(`nodeSelector: {ROLE: ""}, tolerations: [{key: ROLE, operator: Exists}]`, "ROLE", roleLabel+masterPool))
}
