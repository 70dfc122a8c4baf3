package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster/kube"
)

// CheckState is a check's outcome.
type CheckState string

// The outcomes. Only a root cause is CheckFailed, and a CheckWarning fails no report.
const (
	CheckPassed  CheckState = "passed"
	CheckFailed  CheckState = "failed"
	CheckSkipped CheckState = "skipped"
	CheckWarning CheckState = "warning"
)

// Check is one sanity check.
type Check struct {
	Name   string     `json:"name"`
	State  CheckState `json:"state"`
	Detail string     `json:"detail"`
	// Follows names the failed check that explains why this one cannot pass.
	Follows  string   `json:"follows,omitempty"`
	Problems []string `json:"problems,omitempty"`
	// Cure is set for a failure and a warning, whose cause is Detail.
	Cure string `json:"cure,omitempty"`
}

// result is what a check found. It passes without problems.
type result struct {
	summary  string
	problems []string
	// cure names the first thing at fault. Without one, the check's usual cure holds.
	cure string
	// causes are the earlier checks whose failure would explain the problems.
	causes []string
	// absent is true when the cluster was built without the part.
	absent bool
	// unsure is true when there was nothing to judge by, and summary says why.
	unsure bool
}

func failing(problem string) result { return result{problems: []string{problem}} }

func (r *result) passes() bool { return len(r.problems) == 0 && !r.absent && !r.unsure }

// add does nothing if problem is empty.
func (r *result) add(subject, problem string) {
	if problem != "" {
		r.problems = append(r.problems, subject+": "+problem)
	}
}

// checker is one run of the checks.
type checker struct {
	// client is nil without a usable kubeconfig, and clientErr then says why.
	client      *kube.Client
	clientErr   error
	dialIngress kube.DialFunc
	pendingCSRs []PendingCSR
	// controlPlanes is the number in the settings, or 0.
	controlPlanes int
	// membership starts with the cached nodes, which checkNodes replaces.
	membership membership

	// The checks set the rest.
	version    string
	consoleURL string
	nodesRead  bool
	// nodesDegraded is true if the nodes' problems may explain later failures.
	nodesDegraded bool
}

func (k *checker) run(ctx context.Context) (checks []Check) {
	for _, c := range []struct {
		name   string
		run    func(context.Context) result
		causes []string
	}{
		{"api", k.checkAPI, nil},
		{"nodes", k.checkNodes, nil},
		{"network", k.checkNetwork, nil},
		{"machine-config-pools", k.checkPools, nil},
		{"ingress", k.checkIngress, []string{"network"}},
		{"canary", k.checkCanary, []string{"network", "ingress"}},
		{"console", k.checkConsole, []string{"network", "ingress", "canary"}},
		{"operators", k.checkOperators, []string{"network"}},
		{"cluster-version", k.checkVersion, []string{"network", "operators"}},
		{"etcd", k.checkEtcd, nil},
	} {
		if len(checks) > 0 && checks[0].State == CheckFailed {
			checks = append(checks, Check{Name: c.name, State: CheckSkipped, Detail: "needs the API", Follows: checks[0].Name})
			continue
		}
		found := c.run(ctx)
		found.causes = append(found.causes, c.causes...)
		// That quorum is at risk is worth telling beside the node that is down.
		if k.nodesDegraded && c.name != "etcd" {
			found.causes = append(found.causes, "nodes")
		}
		checks = append(checks, conclude(c.name, found, checks))
	}
	return checks
}

// conclude makes a Check of a result. One whose problems an earlier failure
// explains is skipped.
func conclude(name string, found result, earlier []Check) Check {
	switch {
	case found.absent:
		return Check{Name: name, State: CheckSkipped, Detail: found.summary}
	case found.unsure:
		return Check{Name: name, State: CheckWarning, Detail: found.summary, Problems: []string{found.summary}, Cure: unsureCure}
	case len(found.problems) == 0:
		return Check{Name: name, State: CheckPassed, Detail: found.summary}
	}
	for _, c := range earlier {
		root := c.Follows
		if c.State == CheckFailed {
			root = c.Name
		}
		if root != "" && slices.Contains(found.causes, c.Name) {
			return Check{Name: name, State: CheckSkipped, Detail: "cannot pass while " + root + " fails", Follows: root, Problems: found.problems}
		}
	}
	return Check{Name: name, State: CheckFailed, Detail: strings.Join(found.problems, "; "), Problems: found.problems, Cure: cmp.Or(found.cure, cures[name])}
}

func (k *checker) checkAPI(ctx context.Context) result {
	if k.client == nil {
		return failing(k.clientErr.Error())
	}
	if err := k.client.Ping(ctx); err != nil {
		return failing(err.Error())
	}
	return result{summary: "answers"}
}

func (k *checker) checkNodes(ctx context.Context) result {
	nodes, err := k.client.Nodes(ctx)
	if err != nil {
		k.nodesDegraded = true
		return failing(err.Error())
	}
	k.nodesRead = true
	found := result{summary: fmt.Sprintf("%d Ready", len(nodes))}
	operations := map[string]string{}
	for _, v := range k.membership.hosts {
		for _, name := range k.membership.nodeNames(v.Hostname) {
			operations[name] = v.Operation.Title
		}
	}
	k.membership.nodes = map[string]*corev1.Node{}
	for _, node := range nodes {
		k.membership.nodes[node.Name] = node
		problem := nodeProblem(node)
		if problem != "" && operations[node.Name] != "" {
			problem += ", while " + operations[node.Name] + " is under way"
		}
		if problem != "" {
			found.cure = cmp.Or(found.cure, nodeCure(node))
		}
		found.add(node.Name, problem)
		if !isReady(node) {
			k.nodesDegraded = true
		}
	}
	for _, v := range k.membership.hosts {
		if !becomesNode(v) || k.membership.nodeOf(v) != nil {
			continue
		}
		subject := "never joined"
		if v.Timeline.Joined() {
			subject = "gone"
		}
		found.add(subject, k.membership.member(v, k.pendingCSRs).String())
		// A worker that never came does no harm to the rest.
		if v.Role == boot.RoleControlPlane {
			k.nodesDegraded = true
		}
	}
	if len(nodes) == 0 && len(found.problems) == 0 {
		k.nodesDegraded = true
		return failing("the cluster has no nodes")
	}
	return found
}

// nodeProblem returns "" for a healthy node.
func nodeProblem(node *corev1.Node) string {
	state := node.Annotations["machineconfiguration.openshift.io/state"]
	current := node.Annotations[currentConfigAnnotation]
	desired := node.Annotations[desiredConfigAnnotation]
	switch {
	case !isReady(node):
		return kube.NodeReady(node).String()
	case node.Spec.Unschedulable:
		return "it is cordoned"
	case state != "Done":
		return fmt.Sprintf("its machine config state is %q, not Done", state)
	case current != desired:
		return fmt.Sprintf("it runs the machine config %s, not yet %s", current, desired)
	}
	return ""
}

// operatorProblem returns "" for a healthy operator.
func operatorProblem(o kube.Operator) string {
	return o.Status.Conditions.Unmet("Degraded=False", "Available=True", "Progressing=False")
}

func (k *checker) checkNetwork(ctx context.Context) result {
	const namespace = "openshift-ovn-kubernetes"
	operator, err := k.client.ClusterOperator(ctx, "network")
	if err != nil {
		return failing(err.Error())
	}
	var found result
	found.add("operator network", operatorProblem(operator))
	plugin, err := k.client.NetworkType(ctx)
	if err == nil && plugin != "" && plugin != "OVNKubernetes" {
		found.summary = "the operator is healthy; the pods of " + plugin + " are not checked"
		return found
	}
	pods, err := k.client.Pods(ctx, namespace)
	if err != nil {
		return failing(err.Error())
	}
	if len(pods) == 0 {
		found.add(namespace, "it has no pods")
	}
	for _, pod := range pods {
		ready := kube.PodReady(pod)
		if pod.Status.Phase != corev1.PodSucceeded && !ready.IsTrue() {
			found.add("pod "+pod.Name, ready.String())
		}
	}
	found.summary = fmt.Sprintf("the operator is healthy, and %d pods are ready", len(pods))
	return found
}

func (k *checker) checkPools(ctx context.Context) result {
	all, err := k.client.MachineConfigPools(ctx)
	if err != nil {
		return failing(err.Error())
	}
	if len(all) == 0 {
		return failing("the cluster has no machine config pools")
	}
	var found result
	var counts []string
	for _, p := range all {
		machines, ready, degraded := p.Status.MachineCount, p.Status.ReadyMachineCount, p.Status.DegradedMachineCount
		counts = append(counts, fmt.Sprintf("%s %d/%d", p.Name, ready, machines))
		if ready != machines || degraded > 0 {
			found.add(p.Name, fmt.Sprintf("%d of %d machines are ready, and %d degraded", ready, machines, degraded))
		}
	}
	found.summary = strings.Join(counts, ", ")
	return found
}

func (k *checker) checkIngress(ctx context.Context) result {
	c, err := k.client.DefaultIngressController(ctx)
	if err != nil {
		return failing(err.Error())
	}
	single, err := k.client.SingleReplica(ctx)
	if err != nil {
		return failing(err.Error())
	}
	wanted := min(2, max(1, len(k.membership.nodes)))
	// See pkg/operator/controller/ingress/replicas.go of openshift/cluster-ingress-operator.
	if single {
		wanted = 1
	}
	if c.Spec.Replicas != nil {
		wanted = *c.Spec.Replicas
	}
	found := result{summary: fmt.Sprintf("%d of %d routers are available", c.Status.AvailableReplicas, wanted)}
	if c.Status.AvailableReplicas < wanted {
		found.problems = []string{found.summary}
		found.causes = []string{"nodes"} // routers need nodes to run on
	}
	found.add("controller default", c.Status.Conditions.Unmet("Available=True", "CanaryChecksSucceeding=True"))
	return found
}

// operatorCauses has the checks whose failure an operator merely repeats.
var operatorCauses = map[string][]string{
	"ingress":        {"ingress"},
	"console":        {"ingress", "canary"},
	"authentication": {"ingress", "canary"},
	"machine-config": {"machine-config-pools"},
}

func (k *checker) checkOperators(ctx context.Context) result {
	operators, err := k.client.ClusterOperators(ctx)
	if err != nil {
		return failing(err.Error())
	}
	if len(operators) == 0 {
		return failing("the cluster has no operators")
	}
	found := result{summary: fmt.Sprintf("%d available", len(operators))}
	for _, o := range operators {
		problem := operatorProblem(o)
		if problem == "" {
			continue
		}
		// A cause counts only if it explains every unhealthy operator.
		if len(found.problems) == 0 {
			found.causes = slices.Clone(operatorCauses[o.Name])
		}
		found.causes = slices.DeleteFunc(found.causes, func(c string) bool { return !slices.Contains(operatorCauses[o.Name], c) })
		found.cure = cmp.Or(found.cure, operatorCure(o.Name))
		found.add(o.Name, problem)
	}
	return found
}

func (k *checker) checkVersion(ctx context.Context) result {
	version, err := k.client.ClusterVersion(ctx)
	if err != nil {
		return failing(err.Error())
	}
	k.version = version.Status.Desired.Version
	problem := versionProblem(version)
	if problem != "" {
		return failing(problem)
	}
	history := version.Status.History
	if len(history) == 0 || history[0].State != "Completed" {
		return failing("the rollout of " + k.version + " is not Completed")
	}
	return result{summary: k.version}
}
