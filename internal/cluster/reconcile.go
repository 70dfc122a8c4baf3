package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster/kube"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/profiles"
)

// PendingCSR is a certificate request that bootd has not approved.
type PendingCSR struct {
	Name      string    `json:"name"`
	Signer    string    `json:"signer"`
	Requester string    `json:"requester"`
	Node      string    `json:"node"`
	Created   time.Time `json:"created_at"`
	// Why has the cause and the cure, and Reason is both in words.
	Why    condition.Condition `json:"why"`
	Reason string              `json:"reason"`
}

// reconciler makes nodes of installed hosts: it approves their CSRs, and sets
// their labels and taints. Only one goroutine may use it.
type reconciler struct {
	*controller
	// These hold the warnings of the previous pass and of this one.
	lastWarnings, warnings map[string]bool
	// lost is when the nodes ceased to be readable, on the real clock, or zero.
	lost time.Time
	// passive is true in a pass during which another box may be the active one.
	passive bool
}

// reconcile is one pass. It makes a request only if there is something to
// change, and never on the word of a cache that is not live.
func (r *reconciler) reconcile(ctx context.Context) {
	r.lastWarnings = r.warnings
	r.warnings = map[string]bool{}
	m, live := r.membership()
	r.publishNodes(m, live)
	r.passive = r.Registry.store.Fence(ctx) != nil
	if !r.passive {
		r.recordHostMilestones(ctx, live)
	}
	if !live {
		r.csrsRead.Store(false)
		return
	}
	// Nodes are changed by the site's files, and requests judged by its records.
	if r.passive || r.Fleet.Hold().Code != "" {
		r.approveCSRs(ctx, m)
		return
	}
	r.noticeManualStartup(ctx, m)
	r.deleteRemovedNodes(ctx, m)
	r.approveCSRs(ctx, m)
	if r.config.Cluster != nil {
		r.syncLabelsAndTaints(ctx, m)
	}
}

// publishNodes tells the fleet of the nodes. It passes over the moment between two
// watches. A watch may stay open when etcd has stopped, so the last check counts too.
func (r *reconciler) publishNodes(m membership, live bool) {
	if m.nodes != nil {
		ready, down := m.readyAndDown()
		r.Registry.publish(r.files, func(f *Facts) { f.Ready, f.Down = ready, down })
	} else if r.Registry.Of(r.files).ShutDown {
		r.Registry.publish(r.files, func(f *Facts) { f.Ready, f.Down = nil, nil })
	}
	last := r.lastCheckup.Load()
	switch {
	case live && (last == nil || !last.blind):
		r.lost = time.Time{}
		r.Registry.publish(r.files, func(f *Facts) { f.UnreadSince = time.Time{} })
	case r.lost.IsZero():
		r.lost = time.Now()
	case time.Since(r.lost) >= r.pollInterval():
		r.publishUnread(r.Now().Add(-time.Since(r.lost)))
	}
}

// warn logs a warning once for as long as it lasts.
func (r *reconciler) warn(ctx context.Context, text string) {
	r.warnings[text] = true
	if !r.lastWarnings[text] && ctx.Err() == nil {
		r.Log.Warn().Msg(text)
	}
}

// recordHostMilestones reads the hosts afresh, as the Ready nodes change their states.
func (r *reconciler) recordHostMilestones(ctx context.Context, live bool) {
	if r.milestones().has(allJoined) {
		return
	}
	hosts := members(r.Fleet.HostsWithRoles())
	passed := hostMilestones(hosts, live && r.milestones().has(BootstrapComplete))
	if err := r.Registry.Record(ctx, r.files, passed...); err != nil {
		r.warn(ctx, "cannot record the cluster's phase: "+err.Error())
	}
}

// approveCSRs approves the requests that it may, and puts the rest in pendingCSRs.
func (r *reconciler) approveCSRs(ctx context.Context, m membership) {
	csrs, live := r.csrs.Snapshot()
	if !live {
		r.csrsRead.Store(false)
		return
	}
	pending := []PendingCSR{}
	for _, csr := range m.pendingInTurn(csrs) {
		node, err := m.validateCSR(csr, r.Now())
		if renewal, is := errors.AsType[renewalError](err); is {
			err = r.admitRenewal(ctx, renewal)
		}
		if err == nil {
			err = r.approve(ctx, csr, node)
		}
		if err != nil {
			why := whyPending(csr.Name, err)
			pending = append(pending, PendingCSR{csr.Name, csr.Spec.SignerName, csr.Spec.Username, node, csr.CreationTimestamp.UTC(), why, why.String()})
			r.warn(ctx, fmt.Sprintf("CSR %s is left pending: %s", csr.Name, why))
		}
	}
	slices.SortFunc(pending, func(a, b PendingCSR) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name)) })
	r.pendingCSRs.Store(&pending)
	r.csrsRead.Store(true)
}

// pendingInTurn returns the pending requests, those of the control plane first.
func (m membership) pendingInTurn(csrs map[string]*kube.CSR) []*kube.CSR {
	var first, rest []*kube.CSR
	for _, csr := range csrs {
		if !isPending(csr) {
			continue
		}
		// validateCSR reports these errors.
		_, name, _ := parseRequest(csr.Spec.Request)
		v, _ := m.installedAs(name)
		if v.Role == boot.RoleControlPlane {
			first = append(first, csr)
		} else {
			rest = append(rest, csr)
		}
	}
	return append(first, rest...)
}

// approve takes a valid request, and returns why it stays pending, or nil. A
// request that has changed since is validated again in a later pass.
func (r *reconciler) approve(ctx context.Context, csr *kube.CSR, node string) error {
	switch {
	case r.config.Cluster == nil:
		return refusef(CSRManual, "it matches its host, but bootd.yaml has no `cluster` section")
	case r.config.Cluster.ManualCSRs:
		return refusef(CSRManual, "it matches its host, but `cluster.approve_csrs` is off")
	case r.passive:
		return refusef(CSRAutomatic, "it matches its host, and is for the active box to approve")
	}
	err := r.client.ApproveCSR(ctx, csr, "BootdApprove", "It matches a host that bootd installed for this cluster.")
	if err == nil {
		r.Log.Info().Str("csr", csr.Name).Str("node", node).Str("signer", csr.Spec.SignerName).Msg("approved a CSR")
	} else if !kube.IsStale(err) {
		return refusef(CSRFailed, "it matches its host, but %v", err)
	}
	return nil
}

// syncLabelsAndTaints adds what each node lacks of its profile, and removes nothing.
func (r *reconciler) syncLabelsAndTaints(ctx context.Context, m membership) {
	for _, v := range m.hosts {
		node := m.nodeOf(v)
		if node == nil || v.Profile == nil || v.Moving() || !v.State.Installed() || v.Role == boot.RoleBootstrap {
			continue
		}
		// Taints do not wait for Ready, by when pods would have been scheduled.
		taints := mergeTaints(node.Spec.Taints, v.Profile.Taints)
		var wanted map[string]string
		if isReady(node) {
			wanted = v.Profile.Labels
		}
		if labels.SelectorFromValidatedSet(wanted).Matches(labels.Set(node.Labels)) && slices.Equal(taints, node.Spec.Taints) {
			continue
		}
		err := r.client.PatchNode(ctx, node, wanted, taints)
		if err == nil {
			r.Log.Info().Str("node", node.Name).Msg("gave a node its profile's labels and taints")
		} else if !kube.IsStale(err) {
			r.warn(ctx, err.Error())
		}
	}
}

// mergeTaints returns a copy of have with the wanted taints set. A taint is
// identified by its key and effect.
func mergeTaints(have []corev1.Taint, want []profiles.Taint) []corev1.Taint {
	merged := slices.Clone(have)
	for _, t := range want {
		taint := corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)}
		i := slices.IndexFunc(merged, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
		if i < 0 {
			merged = append(merged, taint)
		} else {
			merged[i].Value = taint.Value
		}
	}
	return merged
}
