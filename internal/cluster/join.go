package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/profiles"
)

// PendingCSR is a certificate request that bootd has not approved.
type PendingCSR struct {
	Name      string    `json:"name"`
	Signer    string    `json:"signer"`
	Requester string    `json:"requester"`
	Node      string    `json:"node"`
	Created   time.Time `json:"created_at"`
	Reason    string    `json:"reason"`
}

// joiner turns installed hosts into joined ones.
type joiner struct {
	*session
	// warned has the last pass's warnings, so that each is logged once.
	warned, warnings map[string]bool
}

func (s *session) roster() (r roster, live bool) {
	r.hosts = members(s.Fleet.HostsWithRoles())
	r.nodes, live = s.nodes.read()
	if s.api != nil {
		r.domain = s.api.domain
	}
	return r, live
}

// pass makes a request only when there is something to change.
func (j *joiner) pass(ctx context.Context) {
	j.warned, j.warnings = j.warnings, map[string]bool{}
	r, live := j.roster()
	if r.nodes != nil {
		ready := map[string]bool{}
		for _, v := range r.hosts {
			if n, _ := r.nodeOf(v); n.ready() {
				ready[v.Hostname] = true
			}
		}
		j.Fleet.SetReady(ready)
	}
	if !j.reached(allJoined) {
		passed := passedByHosts(members(j.Fleet.HostsWithRoles()), live && j.reached(fleet.BootstrapComplete))
		if err := j.reach(ctx, passed...); err != nil {
			j.warn(ctx, "cannot record the cluster's phase: "+err.Error())
		}
	}
	if !live {
		return
	}
	j.approveAll(ctx, r)
	if j.Config.Cluster != nil {
		j.dressAll(ctx, r)
	}
}

func (j *joiner) warn(ctx context.Context, text string) {
	if j.warnings[text] = true; !j.warned[text] && ctx.Err() == nil {
		j.Log.Warn().Msg(text)
	}
}

func (j *joiner) approveAll(ctx context.Context, r roster) {
	requests, live := j.csrs.read()
	if !live {
		return
	}
	left := []PendingCSR{}
	for _, c := range requests {
		if !c.pending() {
			continue
		}
		name, refusal := r.judge(c, j.Now())
		switch settings := j.Config.Cluster; {
		case refusal != nil:
		case settings == nil:
			refusal = fmt.Errorf("it matches its host, but bootd.yaml has no `cluster` section: run `oc adm certificate approve %s`", c.Name)
		case settings.ManualCSRs:
			refusal = fmt.Errorf("it matches its host, but `cluster.approve_csrs` is off: run `oc adm certificate approve %s`", c.Name)
		default:
			refusal = j.approve(ctx, c, name)
		}
		if refusal != nil {
			left = append(left, PendingCSR{c.Name, c.Spec.Signer, c.Spec.Username, name, c.Created.UTC(), refusal.Error()})
			j.warn(ctx, fmt.Sprintf("CSR %s is left pending: %v", c.Name, refusal))
		}
	}
	slices.SortFunc(left, func(a, b PendingCSR) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name)) })
	j.left.Store(&left)
}

// approve touches a request only in the version that was judged. Any other
// comes through the watch, and is judged then.
func (j *joiner) approve(ctx context.Context, c csr, name string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	object, err := csrs.in(j.api).Get(ctx, c.Name, metav1.GetOptions{})
	if err == nil {
		if object.GetResourceVersion() != c.ResourceVersion {
			return nil
		}
		existing, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
		object.Object["status"] = map[string]any{"conditions": append(existing, map[string]any{
			"type": "Approved", "status": "True", "reason": "BootdApprove", "message": "It matches a host that bootd installed for this cluster.",
		})}
		_, err = csrs.in(j.api).Update(ctx, object, metav1.UpdateOptions{}, "approval")
	}
	if err == nil {
		j.Log.Info().Str("csr", c.Name).Str("node", name).Str("signer", c.Spec.Signer).Msg("approved a CSR")
	} else if !outdated(err) {
		return errors.New("it matches its host, but approving it failed: " + cause(err))
	}
	return nil
}

func outdated(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }

func (j *joiner) dressAll(ctx context.Context, r roster) {
	for _, v := range r.hosts {
		n, exists := r.nodeOf(v)
		if !exists || v.Profile == nil || !installed(v.State) || v.Role == boot.RoleBootstrap {
			continue
		}
		if patch, needed := dress(n, v.Profile.Labels, v.Profile.Taints); needed {
			if err := j.patch(ctx, n.Name, patch); err == nil {
				j.Log.Info().Str("node", n.Name).Msg("gave a node its profile's labels and taints")
			} else if !outdated(err) {
				j.warn(ctx, fmt.Sprintf("cannot give %s its labels and taints: %s", n.Name, cause(err)))
			}
		}
	}
}

func (j *joiner) patch(ctx context.Context, name string, patch nodePatch) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := json.Marshal(patch)
	if err == nil {
		_, err = nodes.in(j.api).Patch(ctx, name, types.MergePatchType, body, metav1.PatchOptions{})
	}
	return err
}

// nodePatch names a version because a merge patch replaces the taints as a whole.
type nodePatch struct {
	Metadata struct {
		ResourceVersion string            `json:"resourceVersion"`
		Labels          map[string]string `json:"labels,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Taints []taint `json:"taints,omitempty"`
	} `json:"spec,omitzero"`
}

// dress adds what a node lacks. Taints do not wait for Ready, when pods would
// already have landed.
func dress(n node, labels map[string]string, taints []profiles.Taint) (patch nodePatch, needed bool) {
	patch.Metadata.ResourceVersion = n.ResourceVersion
	if n.ready() {
		patch.Metadata.Labels = maps.Clone(labels)
		maps.DeleteFunc(patch.Metadata.Labels, func(key, value string) bool {
			has, ok := n.Labels[key]
			return ok && has == value
		})
	}
	merged := slices.Clone(n.Spec.Taints)
	for _, want := range taints {
		if i := slices.IndexFunc(merged, func(t taint) bool { return t.Key == want.Key && t.Effect == want.Effect }); i >= 0 {
			merged[i].Value = want.Value
		} else {
			merged = append(merged, taint{Key: want.Key, Value: want.Value, Effect: want.Effect})
		}
	}
	if !slices.Equal(merged, n.Spec.Taints) {
		patch.Spec.Taints = merged
	}
	return patch, len(patch.Metadata.Labels)+len(patch.Spec.Taints) > 0
}
