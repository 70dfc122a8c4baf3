package cluster

import (
	"cmp"
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/internal/cluster/kube"
)

// These are openshift-install's. They run on the real clock, as the cluster does.
const (
	operatorSettleTime    = 30 * time.Second
	defaultConsoleTimeout = 2 * time.Minute
)

// progress is the first of openshift-install's conditions that does not hold.
type progress struct {
	step   Step
	detail string
}

var completed = progress{StepInstallComplete, "the cluster is installed"}

// probeUntilComplete keeps c.progress up to date, and calls changed at each new
// step. It returns when the install is complete or ctx ends.
func (c *controller) probeUntilComplete(ctx context.Context, changed func()) {
	var consoleSince time.Time
	// Its only error is the end of ctx.
	_ = wait.PollUntilContextCancel(ctx, c.pollInterval(), true, func(ctx context.Context) (bool, error) {
		if c.milestones().has(installComplete) {
			return true, nil
		}
		next := c.probe(ctx)
		switch {
		case next.step != StepConsole:
			consoleSince = time.Time{}
		case consoleSince.IsZero():
			consoleSince = time.Now()
		case time.Since(consoleSince) > cmp.Or(c.consoleTimeout, defaultConsoleTimeout):
			c.Log.Warn().Msg("no router has admitted the console's route; as for openshift-install, the install counts as complete without it")
			next = c.completeInstall(ctx)
		}
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		last := c.progress.Swap(&next)
		if last.step != next.step {
			c.Log.Info().Str("step", string(next.step)).Str("detail", next.detail).Msg("cluster")
			changed()
		}
		return false, nil
	})
}

// probe checks the conditions in order, and records the milestones that it passes.
func (c *controller) probe(ctx context.Context) progress {
	if err := c.client.Ping(ctx); err != nil {
		return progress{StepAPI, c.whyNoAnswer(err)}
	}
	if err := c.Registry.Record(ctx, c.files, prepared, released, apiAnswered); err != nil {
		return progress{StepControlPlane, "the API answers, but that cannot be recorded: " + err.Error()}
	}
	if !c.milestones().has(BootstrapComplete) {
		check := probeBootstrap
		if c.files.InPlace != nil {
			check = probeInPlace
		}
		waiting, done := check(ctx, c.client)
		if done {
			waiting, done = c.probeHandover(ctx)
		}
		if !done {
			return waiting
		}
		if err := c.Registry.Record(ctx, c.files, BootstrapComplete); err != nil {
			return progress{StepEtcd, "bootstrap is complete, but that cannot be recorded: " + err.Error()}
		}
	}
	waiting, done := c.probeLentHost()
	if done {
		waiting, done = probeInstall(ctx, c.client)
	}
	if !done {
		return waiting
	}
	return c.completeInstall(ctx)
}

// whyNoAnswer words a failed ping. That nothing listens is no fault until the API has once answered.
func (c *controller) whyNoAnswer(err error) string {
	switch {
	case c.milestones().hasAnswered():
	case kube.NoListener(err):
		return "the API is not up yet"
	case kube.NoMachine(err):
		return "the API is not up yet, and no machine answers at its address"
	}
	return err.Error()
}

func (c *controller) completeInstall(ctx context.Context) progress {
	if err := c.Registry.Record(ctx, c.files, installComplete); err != nil {
		return progress{StepConsole, "the install is complete, but that cannot be recorded: " + err.Error()}
	}
	return completed
}

// probeBootstrap checks the conditions of `openshift-install wait-for
// bootstrap-complete` that follow /version, in its order.
func probeBootstrap(ctx context.Context, client *kube.Client) (waiting progress, done bool) {
	bootstrap, err := client.ConfigMap(ctx, "kube-system", "bootstrap")
	if err != nil && !apierrors.IsNotFound(err) {
		return progress{StepControlPlane, err.Error()}, false
	}
	if bootstrap.Data["status"] != "complete" {
		return progress{StepControlPlane, "the API answers, and bootstrap has not yet handed over to the control plane"}, false
	}

	etcd, err := client.Etcd(ctx)
	switch {
	case apierrors.IsNotFound(err) && isPlainKubernetes(ctx, client):
		// It has no bootstrap member to wait for. On OKD a 404 proves nothing, and
		// cmd/openshift-install/create.go of openshift/installer goes on waiting.
	case err != nil:
		return progress{StepEtcd, err.Error()}, false
	case !etcd.Status.Conditions.Get("EtcdBootstrapMemberRemoved").IsTrue():
		return progress{StepEtcd, "etcd still has the bootstrap host as a member"}, false
	}
	return progress{}, true
}

// isPlainKubernetes reports whether the API surely lacks the install config that
// every OKD has. Unlike a custom resource, a ConfigMap is served from the start.
func isPlainKubernetes(ctx context.Context, client *kube.Client) bool {
	_, err := client.ConfigMap(ctx, "kube-system", "cluster-config-v1")
	return apierrors.IsNotFound(err)
}

// probeInstall checks the conditions of `openshift-install wait-for install-complete`.
func probeInstall(ctx context.Context, client *kube.Client) (waiting progress, done bool) {
	version, err := client.ClusterVersion(ctx)
	if err != nil {
		return progress{StepBootstrapComplete, err.Error()}, false
	}
	problem := versionProblem(version)
	if problem != "" {
		return progress{StepBootstrapComplete, "waiting for the cluster version: " + problem}, false
	}

	operators, err := client.ClusterOperators(ctx)
	if err != nil {
		return progress{StepOperators, err.Error()}, false
	}
	names := unsettled(operators, time.Now())
	if len(names) > 0 {
		return progress{StepOperators, "waiting for operators to stop progressing for 30 s: " + strings.Join(names, ", ")}, false
	}

	if !version.ConsoleDisabled() {
		host, err := client.RouteHost(ctx, consoleNamespace, "console")
		if err != nil || host == "" {
			return progress{StepConsole, "waiting for a router to admit the console's route"}, false
		}
	}
	return progress{}, true
}

// versionProblem returns "" once the release is rolled out. It prefers the
// conditions whose messages say why it is not.
func versionProblem(version kube.ClusterVersion) string {
	conditions := version.Status.Conditions
	failing := conditions.Get("Failing")
	if failing.IsTrue() {
		return failing.String()
	}
	return conditions.Unmet("Progressing=False", "Available=True", "Failing=False")
}

// unsettled names the operators that are progressing, or were within operatorSettleTime.
func unsettled(operators []kube.Operator, now time.Time) (names []string) {
	for _, o := range operators {
		progressing := o.Status.Conditions.Get("Progressing")
		if progressing.Status != "False" || now.Sub(progressing.Since.Time) <= operatorSettleTime {
			names = append(names, o.Name)
		}
	}
	return names
}
