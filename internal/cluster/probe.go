package cluster

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// These are openshift-install's. They run on the real clock, as the cluster does.
const (
	probeInterval   = 2 * time.Second
	operatorSettle  = 30 * time.Second
	consolePatience = 2 * time.Minute
)

// finding is the first of openshift-install's conditions that does not hold.
type finding struct {
	step   Step
	detail string
}

// probeBootstrap checks the conditions of `openshift-install wait-for
// bootstrap-complete` that follow /version, in its order.
func (a *api) probeBootstrap(ctx context.Context) (found finding, done bool) {
	progress, err := configMaps.get(ctx, a, "kube-system", "bootstrap")
	if err != nil && !apierrors.IsNotFound(err) {
		return finding{StepControlPlane, unreadable("the ConfigMap kube-system/bootstrap", err)}, false
	}
	if progress.Data["status"] != "complete" {
		return finding{StepControlPlane, "the API answers, and bootstrap has not yet handed over to the control plane"}, false
	}

	// An API without the etcd operator has no bootstrap member to wait for.
	etcd, err := etcds.get(ctx, a, "", "cluster")
	if err != nil && !apierrors.IsNotFound(err) {
		return finding{StepEtcd, unreadable("the etcd operator's status", err)}, false
	}
	if err == nil && !etcd.Status.Conditions.holds("EtcdBootstrapMemberRemoved") {
		return finding{StepEtcd, "etcd still has the bootstrap host as a member"}, false
	}
	return finding{}, true
}

// probeInstall checks those of `wait-for install-complete`.
func (a *api) probeInstall(ctx context.Context) (found finding, done bool) {
	version, err := clusterVersions.get(ctx, a, "", "version")
	if err != nil {
		return finding{StepBootstrapComplete, unreadable("the cluster version", err)}, false
	}
	if unmet := version.unmet(); unmet != "" {
		return finding{StepBootstrapComplete, "waiting for the cluster version: " + unmet}, false
	}

	operators, _, err := clusterOperators.list(ctx, a, "")
	if err != nil {
		return finding{StepOperators, unreadable("the cluster operators", err)}, false
	}
	if names := unsettled(operators, time.Now()); len(names) > 0 {
		return finding{StepOperators, "waiting for operators to stop progressing for 30 s: " + strings.Join(names, ", ")}, false
	}

	if !version.withoutConsole() {
		if console, err := routes.get(ctx, a, "openshift-console", "console"); err != nil || console.admittedHost() == "" {
			return finding{StepConsole, "waiting for a router to admit the console's route"}, false
		}
	}
	return finding{}, true
}

func unsettled(operators []operator, now time.Time) (names []string) {
	for _, o := range operators {
		if c := o.Status.Conditions.find("Progressing"); c.Status != "False" || now.Sub(c.Since.Time) <= operatorSettle {
			names = append(names, o.Name)
		}
	}
	return names
}
