package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster/kube"
)

// checkEtcd asks the members themselves. A firewall may rightly keep bootd from some
// or all of them, and the etcd operator's view counts then.
func (k *checker) checkEtcd(ctx context.Context) result {
	members, err := k.client.EtcdMembers(ctx)
	if err != nil {
		return k.checkEtcdOperator(ctx)
	}
	unhealthy := Etcd{Members: members}.Unhealthy()
	if unhealthy == nil {
		return k.countMembers(len(members))
	}
	names := strings.Join(unhealthy, ", ")
	hasLearner := slices.ContainsFunc(members, func(m kube.EtcdMember) bool { return m.Learner })
	operator := k.checkEtcdOperator(ctx)
	if !hasLearner && operator.passes() {
		return result{summary: "bootd gets no answer from " + names + ", but the etcd operator last found every member healthy", unsure: true}
	}
	return failing(fmt.Sprintf("%d of %d members are healthy, and not %s", len(members)-len(unhealthy), len(members), names))
}

// checkEtcdOperator goes by the etcd operator, which looks at each member once a minute.
// Its conditions and their words are in pkg/operator/etcdmemberscontroller and
// pkg/etcdcli/health.go of openshift/cluster-etcd-operator.
func (k *checker) checkEtcdOperator(ctx context.Context) result {
	etcd, err := k.client.Etcd(ctx)
	if apierrors.IsNotFound(err) && isPlainKubernetes(ctx, k.client) {
		return result{summary: "the cluster has no etcd operator", absent: true}
	}
	if err != nil {
		return failing(err.Error())
	}
	available, degraded := etcd.Status.Conditions.Get("EtcdMembersAvailable"), etcd.Status.Conditions.Get("EtcdMembersDegraded")
	// While the operator cannot reach etcd, it leaves those two as they were.
	cutOff := etcd.Status.Conditions.Get("EtcdMembersControllerDegraded")
	var members int
	_, unread := fmt.Sscanf(available.Message, "%d members are available", &members)
	switch {
	case cutOff.IsTrue():
		return failing(cutOff.String())
	case degraded.IsTrue():
		return failing(degraded.String())
	case available.Status == "":
		return result{summary: "bootd cannot ask the members, and the etcd operator does not report on them", unsure: true}
	case !available.IsTrue() || unread != nil:
		return failing(available.String())
	}
	return k.countMembers(members)
}

// countMembers wants as many members as the settings or the installed hosts call for.
func (k *checker) countMembers(healthy int) result {
	installed := 0
	for _, v := range k.membership.hosts {
		if v.Role == boot.RoleControlPlane && v.State.Installed() {
			installed++
		}
	}
	wanted := max(k.controlPlanes, installed)
	if healthy < wanted {
		return failing(fmt.Sprintf("it has %d of the %d members that the control plane should have", healthy, wanted))
	}
	return result{summary: fmt.Sprintf("%d of %[1]d members are healthy", healthy)}
}
