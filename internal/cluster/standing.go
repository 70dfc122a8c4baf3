package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/site"
)

// The codes of a cluster's next step, beside [condition.ClusterRoles] and [condition.ClusterShutDown].
const (
	NextSettings   condition.Code = "cluster-settings"
	NextPrepare    condition.Code = "cluster-prepare"
	NextKubeconfig condition.Code = "cluster-kubeconfig"
)

// standing is what a cluster waits for.
type standing struct {
	progress
	// next is zero unless it waits for the operator.
	next condition.Condition
	// behind has the hosts that it waits for, and those in trouble. The latter come first.
	behind []Member
}

// String gives it all on one line.
func (s standing) String() string {
	lines := []string{s.detail}
	for _, m := range s.behind {
		lines = append(lines, m.String())
	}
	return strings.Join(lines, "; ")
}

func awaitOperator(step Step, next condition.Condition) standing {
	return standing{progress: progress{step, next.String()}, next: next}
}

// beforeKubeconfig gives the first thing to do for a cluster that bootd cannot
// talk to. unusable says why it cannot.
func beforeKubeconfig(view *site.Snapshot, unusable error) standing {
	dir := view.Dir()
	switch {
	case view.Cluster.Kubeconfig != nil:
		return standing{progress: progress{StepPrepare, unusable.Error()}, next: condition.From(unusable, NextKubeconfig, copyKubeconfig)}
	case len(view.Cluster.Ignition) > 0 || view.Cluster.InPlace != nil:
		return awaitOperator(StepPrepare, condition.New(NextKubeconfig, dir+"/ has Ignition files, and "+dir+"/auth/kubeconfig is missing", copyKubeconfig))
	case view.Config.Cluster == nil:
		return awaitOperator(StepSettings, condition.New(NextSettings, "bootd.yaml has no `cluster` section",
			"add one, such as `cluster: {name: okd, base_domain: example.com, release: 4.19.0-okd-scos.19}`"))
	}
	roles := site.RolesOf(view.Config.Cluster, view.Profiles)
	if fault := roles.Fault(); fault.Code != "" {
		return awaitOperator(StepAssign, fault)
	}
	return awaitOperator(StepPrepare, condition.New(NextPrepare, "the hosts have their roles, and "+dir+"/ has no Ignition files", "run "+view.Config.Command("prepare")))
}

// explain adds the hosts to what the probe has found. While the API does not
// answer, they may put the step back to assign or install.
func explain(p progress, bootstrapped, inPlace bool, hosts []Member) standing {
	needed := func(m Member) bool {
		if bootstrapped {
			return m.Role != boot.RoleBootstrap
		}
		return m.Role != boot.RoleWorker
	}
	awaited := func(m Member) bool { return needed(m) && m.behind() }

	if bootstrapped && slices.Contains([]Step{StepAPI, StepControlPlane, StepEtcd, StepHandover}, p.step) {
		p.step = StepBootstrapComplete
	}
	if p.step == StepAPI {
		roles := []boot.Role{boot.RoleBootstrap, boot.RoleControlPlane}
		if inPlace {
			roles = roles[1:]
		}
		missing := missingRoles(roles, hosts)
		switch {
		case missing != "":
			next := condition.New(condition.ClusterRoles, "no host has the role "+missing, "give it with `bootd assign`")
			return standing{progress: progress{StepAssign, fmt.Sprintf("%s (see `bootd assign`), and %s", next.Cause, p.detail)}, next: next}
		case slices.ContainsFunc(hosts, func(m Member) bool { return needed(m) && !m.State.Installed() }):
			p = progress{StepInstall, "waiting for bootstrap and the control plane to be installed"}
		case !slices.ContainsFunc(hosts, awaited):
			// The first API server runs there.
			awaited = func(m Member) bool { return m.Role == roles[0] }
		}
	}

	var troubled, others []Member
	for _, m := range hosts {
		switch {
		case m.Trouble:
			troubled = append(troubled, m)
		case awaited(m):
			others = append(others, m)
		}
	}
	return standing{progress: p, behind: append(troubled, others...)}
}

// missingRoles gives such words as "bootstrap or control-plane", or "".
func missingRoles(roles []boot.Role, hosts []Member) string {
	var missing []string
	for _, role := range roles {
		if !slices.ContainsFunc(hosts, func(m Member) bool { return m.Role == role }) {
			missing = append(missing, string(role))
		}
	}
	return strings.Join(missing, " or ")
}

// ordinaryReasons come with every install or operation, or are the whole cluster's.
var ordinaryReasons = []condition.Code{
	condition.ClusterFiles, condition.ClusterRoles, condition.WaitingForPeers, condition.WaitingForBootstrap, condition.BootstrapComplete,
	condition.Ordered, condition.ScriptDue, condition.EraseOrdered, condition.Erasing, condition.Drift,
	condition.NodeUnknown, condition.InOperation, condition.ClusterShutDown,
}

func isTrouble(reason condition.Condition) bool {
	return !slices.Contains(ordinaryReasons, reason.Code)
}
