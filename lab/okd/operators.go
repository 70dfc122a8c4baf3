package okd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/lab/image"
	"github.com/bootd/bootd/lab/installer"
	"github.com/bootd/bootd/lab/kube"
)

const roleLabel = "node-role.kubernetes.io/"

// foundations gives what must exist before any node asks for anything.
func foundations() (manifests []string) {
	add := func(format string, args ...any) { manifests = append(manifests, fmt.Sprintf(format, args...)) }
	for _, name := range strings.Fields("machine-config-operator config-managed ingress-operator ingress-canary console network-operator ovn-kubernetes kube-apiserver-operator") {
		add(`{apiVersion: v1, kind: Namespace, metadata: {name: openshift-%s}}`, name)
	}
	for _, crd := range []struct{ group, kind, scope string }{
		{"config", "ClusterVersion", "Cluster"}, {"config", "ClusterOperator", "Cluster"}, {"config", "Infrastructure", "Cluster"},
		{"config", "Network", "Cluster"}, {"operator", "Etcd", "Cluster"}, {"operator", "IngressController", "Namespaced"},
		{"machineconfiguration", "MachineConfigPool", "Cluster"}, {"route", "Route", "Namespaced"},
		{"machineconfiguration", "MachineConfig", "Cluster"},
	} {
		add(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %ss.%s.openshift.io},
  spec: {group: %[2]s.openshift.io, names: {plural: %[1]ss, kind: %[3]s}, scope: %[4]s,
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
			strings.ToLower(crd.kind), crd.group, crd.kind, crd.scope)
	}
	add(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: node-bootstrapper, namespace: %s}}`, configNamespace)
	add(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: system-bootstrap-node-bootstrapper},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-bootstrapper"},
  subjects: [{kind: ServiceAccount, name: node-bootstrapper, namespace: %s}]}`, configNamespace)
	return manifests
}

// condition is dated a minute before the cluster's start, which saves the 30
// seconds for which an operator must have been steady.
func (c *Cluster) condition(kind string, holds bool, message string) string {
	status := map[bool]string{true: "True", false: "False"}[holds]
	return fmt.Sprintf(`{type: %s, status: %q, reason: Simulated, message: %q, lastTransitionTime: %q}`,
		kind, status, message, c.started.Add(-time.Minute).UTC().Format(time.RFC3339))
}

// operate stands in for every operator until the cluster is closed, and for the signer
// unless the controller manager runs.
func (c *core) operate() {
	ctx := c.cluster.ctx
	for sleep(ctx, pace) && !c.killed.Load() {
		var err error
		if c.etcd == nil {
			if ended := c.server.Ended(); ended != nil && !c.killed.Load() {
				c.cluster.stop(fault{ended})
			}
			err = c.signApproved(ctx)
		}
		if err := errors.Join(err, c.reconcile(ctx)); err != nil && ctx.Err() == nil {
			c.cluster.note("operators: %v", err)
		}
	}
}

// A round works out every object from the nodes that are Ready.
type round struct {
	*core
	ctx context.Context
	err error
	// all and ready have the names of each pool's nodes.
	all, ready map[string][]string
}

func (c *core) reconcile(ctx context.Context) error {
	nodes, err := c.cluster.Nodes(ctx)
	if err != nil {
		return err
	}
	r := &round{core: c, ctx: ctx, all: map[string][]string{}, ready: map[string][]string{}}
	for name, node := range nodes {
		pool := node.pool()
		r.all[pool] = append(r.all[pool], name)
		if node.Ready {
			r.ready[pool] = append(r.ready[pool], name)
		}
	}
	r.put(`{apiVersion: config.openshift.io/v1, kind: Infrastructure, metadata: {name: cluster},
  status: {controlPlaneTopology: %s, infrastructureTopology: %s}}`, r.topologies.ControlPlaneTopology, r.topologies.InfrastructureTopology)
	r.put(`{apiVersion: v1, kind: Secret, metadata: {name: kube-apiserver-to-kubelet-signer, namespace: openshift-kube-apiserver-operator,
  annotations: {auth.openshift.io/certificate-not-after: %q}}}`, c.cluster.SignerExpiry().Format(time.RFC3339))
	r.renderConfigs()
	etcd := r.operateEtcd()
	r.handOver(etcd)
	r.pools()
	r.podNetwork()
	r.operators(r.ingress(), etcd)
	return r.err
}

// put applies a manifest, whose first line names the object, if it has changed.
// Built-in kinds take their status apart from the rest.
func (r *round) put(format string, args ...any) {
	manifest := fmt.Sprintf(format, args...)
	name, _, _ := strings.Cut(manifest, "\n")
	if r.err != nil || r.applied[name] == manifest {
		return
	}
	r.err = kube.Apply(r.ctx, r.admin, manifest)
	if r.err == nil && !strings.Contains(name, ".openshift.io/") && strings.Contains(manifest, "\n  status:") {
		r.err = kube.Apply(r.ctx, r.admin, manifest, "status")
	}
	if r.err == nil {
		r.applied[name] = manifest
	}
}

// handOver stops the bootstrap host a round before etcd lets go of it.
func (r *round) handOver(etcd etcdState) {
	if !r.cluster.holds(ShowEtcd) {
		r.put(`{apiVersion: operator.openshift.io/v1, kind: Etcd, metadata: {name: cluster},
  status: {conditions: [%s]}}`, etcd.conditions(r.cluster))
	}
	if len(r.ready[masterPool]) >= r.mastersNeeded() && !r.cluster.holds(CompleteBootstrap) {
		r.put(`{apiVersion: v1, kind: ConfigMap, metadata: {name: bootstrap, namespace: kube-system}, data: {status: complete}}`)
		r.complete.CompareAndSwap(false, r.err == nil)
	}
}

func (r *round) pools() {
	for _, pool := range []string{masterPool, workerPool} {
		all, ready := len(r.all[pool]), len(r.ready[pool])
		r.put(`{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool, metadata: {name: %s},
  status: {machineCount: %d, readyMachineCount: %d, updatedMachineCount: %[3]d, degradedMachineCount: 0, conditions: [%[4]s]}}`,
			pool, all, ready, r.cluster.condition("Updated", all == ready, ""))
	}
}

func (r *round) podNetwork() {
	r.put(`{apiVersion: config.openshift.io/v1, kind: Network, metadata: {name: cluster},
  spec: {networkType: OVNKubernetes}, status: {networkType: OVNKubernetes}}`)
	if r.etcd != nil {
		r.networkWorkloads()
		return
	}
	pod := func(namespace, app, node string) {
		r.put(`{apiVersion: v1, kind: Pod, metadata: {name: %s-%s, namespace: %s, labels: {app: %[1]s}},
  spec: {nodeName: %[2]s, hostNetwork: true, containers: [{name: main, image: %[5]q}]},
  status: {phase: Running, conditions: [%[4]s]}}`, app, node, namespace, r.cluster.condition("Ready", true, ""), image.Idle)
	}
	for _, node := range slices.Concat(r.ready[masterPool], r.ready[workerPool]) {
		pod("openshift-ovn-kubernetes", "ovnkube-node", node)
	}
	if masters := r.ready[masterPool]; len(masters) >= r.controlPlanes {
		pod("openshift-network-operator", "network-operator", slices.Min(masters))
	}
}

// ingress reports whether each of its routers has a node to run on.
func (r *round) ingress() bool {
	routers := 0
	for pool, ready := range r.ready {
		if r.runsRouters(pool) {
			routers += len(ready)
		}
	}
	r.put(`{apiVersion: operator.openshift.io/v1, kind: IngressController, metadata: {name: default, namespace: openshift-ingress-operator},
  status: {domain: apps.%s, availableReplicas: %d, conditions: [%s, %s]}}`, r.domain, min(routers, r.routers),
		r.cluster.condition("Available", routers > 0, ""), r.cluster.condition("CanaryChecksSucceeding", routers > 0, ""))
	if routers == 0 {
		return false
	}
	r.put(`{apiVersion: v1, kind: ConfigMap, metadata: {name: default-ingress-cert, namespace: openshift-config-managed},
  data: {ca-bundle.crt: %q}}`, append(encode("CERTIFICATE", r.router.Certificate[0]), encode("CERTIFICATE", r.ingressCA.Certificate[0])...))
	const route = `{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: %s, namespace: openshift-%s},
  spec: {%s}, status: {ingress: [{host: %s, routerName: default, conditions: [%s]}]}}`
	admitted := r.cluster.condition("Admitted", true, "")
	r.put(route, "canary", "ingress-canary", "subdomain: canary-openshift-ingress-canary, tls: {termination: passthrough}", canaryHost+r.domain, admitted)
	r.put(route, "console", "console", "host: "+consoleHost+r.domain+", tls: {termination: reencrypt}", consoleHost+r.domain, admitted)
	return routers >= r.routers
}

func (r *round) operators(routed bool, etcd etcdState) {
	c := r.cluster
	settled := r.complete.Load() && !c.holds(SettleOperators)
	for name, needsIngress := range map[string]bool{
		"etcd": false, "kube-apiserver": false, "machine-config": false, "network": false, "dns": false,
		"authentication": true, "console": true, "ingress": true, "monitoring": true,
	} {
		c.mu.Lock()
		trouble := c.degraded[name]
		c.mu.Unlock()
		done := settled && (routed || !needsIngress)
		progressing := !done
		if name == "etcd" {
			trouble, progressing = cmp.Or(trouble, etcd.degraded()), progressing || etcd.progressing != ""
		}
		r.put(`{apiVersion: config.openshift.io/v1, kind: ClusterOperator, metadata: {name: %s},
  status: {versions: [{name: operator, version: %s}], conditions: [%s, %s, %s]}}`, name, installer.Release,
			c.condition("Available", done, ""), c.condition("Progressing", progressing, ""), c.condition("Degraded", trouble != "", trouble))
	}
	done, state, progress := false, "Partial", "Working towards "+installer.Release
	// A single node's version ends its bootstrap, which is a step of its own here.
	if routed && (settled || r.inPlace && r.complete.Load()) {
		done, state, progress = true, "Completed", "Cluster version is "+installer.Release
	}
	r.put(`{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version},
  status: {desired: {version: %s}, history: [{state: %s, version: %[1]s}], conditions: [%[3]s, %[4]s, %[5]s]}}`, installer.Release, state,
		c.condition("Available", done, ""), c.condition("Failing", false, ""), c.condition("Progressing", !done, progress))
}
