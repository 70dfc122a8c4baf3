package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
)

// CheckState is a check's outcome.
type CheckState string

// The outcomes. Only a root cause is CheckFailed.
const (
	CheckPassed  CheckState = "passed"
	CheckFailed  CheckState = "failed"
	CheckSkipped CheckState = "skipped"
)

// Check is one sanity check.
type Check struct {
	Name   string     `json:"name"`
	State  CheckState `json:"state"`
	Detail string     `json:"detail"`
	// Follows names the failed check that explains why this one cannot pass.
	Follows  string   `json:"follows,omitempty"`
	Problems []string `json:"problems,omitempty"`
}

// result is what a check found. It passes without problems.
type result struct {
	summary  string
	problems []string
	// causes are the earlier checks whose failure would explain the problems.
	causes []string
	// absent is true when the cluster was built without the part.
	absent bool
}

func failing(problem string) result { return result{problems: []string{problem}} }

func (r *result) note(subject, problem string) {
	if problem != "" {
		r.problems = append(r.problems, subject+": "+problem)
	}
}

// examination is one run of the checks.
type examination struct {
	*session
	roster     roster
	version    clusterVersion
	consoleURL string
	// sickNodes is false when the nodes' only fault is that some never came,
	// which does no harm to the rest.
	sickNodes bool
}

func (e *examination) run(ctx context.Context) (checks []Check) {
	for _, c := range []struct {
		name   string
		run    func(context.Context) result
		causes []string
	}{
		{"api", e.checkAPI, nil},
		{"nodes", e.checkNodes, nil},
		{"network", e.checkNetwork, nil},
		{"machine-config-pools", e.checkPools, nil},
		{"ingress", e.checkIngress, []string{"network"}},
		{"canary", e.checkCanary, []string{"network", "ingress"}},
		{"console", e.checkConsole, []string{"network", "ingress", "canary"}},
		{"operators", e.checkOperators, []string{"network"}},
		{"cluster-version", e.checkVersion, []string{"network", "operators"}},
	} {
		if len(checks) > 0 && checks[0].State == CheckFailed {
			checks = append(checks, Check{Name: c.name, State: CheckSkipped, Detail: "needs the API", Follows: checks[0].Name})
			continue
		}
		found := c.run(ctx)
		if found.causes = append(found.causes, c.causes...); e.sickNodes {
			found.causes = append(found.causes, "nodes")
		}
		checks = append(checks, conclude(c.name, found, checks))
	}
	return checks
}

func conclude(name string, found result, earlier []Check) Check {
	switch {
	case found.absent:
		return Check{Name: name, State: CheckSkipped, Detail: found.summary}
	case len(found.problems) == 0:
		return Check{Name: name, State: CheckPassed, Detail: found.summary}
	}
	check := Check{Name: name, State: CheckFailed, Detail: strings.Join(found.problems, "; "), Problems: found.problems}
	for _, c := range earlier {
		if check.Follows == "" && slices.Contains(found.causes, c.Name) {
			if check.Follows = c.Follows; c.State == CheckFailed {
				check.Follows = c.Name
			}
		}
	}
	if check.Follows != "" {
		check.State, check.Detail = CheckSkipped, "cannot pass while "+check.Follows+" fails"
	}
	return check
}

func (e *examination) checkAPI(ctx context.Context) result {
	if e.api == nil {
		return failing(e.unusable)
	}
	if err := e.api.ping(ctx); err != nil {
		return failing(err.Error())
	}
	return result{summary: "answers"}
}

func (e *examination) checkNodes(ctx context.Context) result {
	all, _, err := nodes.list(ctx, e.api, "")
	if err != nil {
		return failing(unreadable("the nodes", err))
	}
	e.roster.nodes = map[string]node{}
	for _, n := range all {
		e.roster.nodes[n.Name] = n
	}
	var found result
	found, e.sickNodes = e.roster.judgeNodes(*e.left.Load())
	return found
}

func (r roster) judgeNodes(left []PendingCSR) (found result, sick bool) {
	found.summary = fmt.Sprintf("%d Ready", len(r.nodes))
	for _, name := range slices.Sorted(maps.Keys(r.nodes)) {
		found.note(name, r.nodes[name].fault())
		sick = sick || !r.nodes[name].ready()
	}
	for _, v := range r.hosts {
		if _, exists := r.nodeOf(v); !exists && becomesNode(v) {
			found.problems = append(found.problems, "never joined: "+r.member(v, left).String())
			sick = sick || v.Role == boot.RoleControlPlane
		}
	}
	if len(r.nodes) == 0 && len(found.problems) == 0 {
		return failing("the cluster has no nodes"), true
	}
	return found, sick
}

func (n node) fault() string {
	const prefix = "machineconfiguration.openshift.io/"
	state, current, desired := n.Annotations[prefix+"state"], n.Annotations[prefix+"currentConfig"], n.Annotations[prefix+"desiredConfig"]
	switch {
	case !n.ready():
		return n.Status.Conditions.find("Ready").String()
	case n.Spec.Unschedulable:
		return "it is cordoned"
	case state != "Done":
		return fmt.Sprintf("its machine config state is %q, not Done", state)
	case current != desired:
		return fmt.Sprintf("it runs the machine config %s, not yet %s", current, desired)
	}
	return ""
}

func (o operator) fault() string {
	return o.Status.Conditions.unmet("Degraded=False", "Available=True", "Progressing=False")
}

func (e *examination) checkNetwork(ctx context.Context) result {
	const namespace = "openshift-ovn-kubernetes"
	var found result
	o, err := clusterOperators.get(ctx, e.api, "", "network")
	if err != nil {
		return failing(unreadable("the network operator", err))
	}
	found.note("operator network", o.fault())
	if n, err := networks.get(ctx, e.api, "", "cluster"); err == nil && n.Status.Type != "" && n.Status.Type != "OVNKubernetes" {
		found.summary = "the operator is healthy; the pods of " + n.Status.Type + " are not checked"
		return found
	}
	all, _, err := pods.list(ctx, e.api, namespace)
	if err != nil {
		return failing(unreadable("the pods of "+namespace, err))
	}
	if len(all) == 0 {
		found.note(namespace, "it has no pods")
	}
	for _, p := range all {
		if p.Status.Phase != "Succeeded" {
			found.note("pod "+p.Name, p.Status.Conditions.unmet("Ready=True"))
		}
	}
	found.summary = fmt.Sprintf("the operator is healthy, and %d pods are ready", len(all))
	return found
}

func (e *examination) checkPools(ctx context.Context) result {
	all, _, err := pools.list(ctx, e.api, "")
	if err != nil {
		return failing(unreadable("the machine config pools", err))
	}
	if len(all) == 0 {
		return failing("the cluster has no machine config pools")
	}
	var found result
	var counts []string
	for _, p := range all {
		counts = append(counts, fmt.Sprintf("%s %d/%d", p.Name, p.Status.Ready, p.Status.Machines))
		if s := p.Status; s.Ready != s.Machines || s.Degraded > 0 {
			found.note(p.Name, fmt.Sprintf("%d of %d machines are ready, and %d degraded", s.Ready, s.Machines, s.Degraded))
		}
	}
	found.summary = strings.Join(counts, ", ")
	return found
}

func (e *examination) checkIngress(ctx context.Context) result {
	c, err := ingressControllers.get(ctx, e.api, "openshift-ingress-operator", "default")
	if err != nil {
		return failing(unreadable("the default ingress controller", err))
	}
	wanted := min(2, max(1, len(e.roster.nodes)))
	if c.Spec.Replicas != nil {
		wanted = *c.Spec.Replicas
	}
	found := result{summary: fmt.Sprintf("%d of %d routers are available", c.Status.Available, wanted)}
	if c.Status.Available < wanted {
		// Routers need nodes to run on.
		found.problems, found.causes = []string{found.summary}, []string{"nodes"}
	}
	found.note("controller default", c.Status.Conditions.unmet("Available=True", "CanaryChecksSucceeding=True"))
	return found
}

func (e *examination) checkOperators(ctx context.Context) result {
	all, _, err := clusterOperators.list(ctx, e.api, "")
	if err != nil {
		return failing(unreadable("the cluster operators", err))
	}
	return judgeOperators(all)
}

// operatorCauses has the checks whose failure an operator merely repeats.
var operatorCauses = map[string][]string{
	"ingress":        {"ingress"},
	"console":        {"ingress", "canary"},
	"authentication": {"ingress", "canary"},
	"machine-config": {"machine-config-pools"},
}

func judgeOperators(all []operator) result {
	if len(all) == 0 {
		return failing("the cluster has no operators")
	}
	found := result{summary: fmt.Sprintf("%d available", len(all))}
	for _, o := range all {
		if o.fault() == "" {
			continue
		}
		// A cause counts only if it explains every one.
		if len(found.problems) == 0 {
			found.causes = slices.Clone(operatorCauses[o.Name])
		}
		found.causes = slices.DeleteFunc(found.causes, func(c string) bool { return !slices.Contains(operatorCauses[o.Name], c) })
		found.note(o.Name, o.fault())
	}
	return found
}

func (e *examination) checkVersion(ctx context.Context) result {
	var err error
	if e.version, err = clusterVersions.get(ctx, e.api, "", "version"); err != nil {
		return failing(unreadable("the cluster version", err))
	}
	status := e.version.Status
	if unmet := e.version.unmet(); unmet != "" {
		return failing(unmet)
	}
	if len(status.History) == 0 || status.History[0].State != "Completed" {
		return failing("the rollout of " + status.Desired.Version + " is not Completed")
	}
	return result{summary: status.Desired.Version}
}
