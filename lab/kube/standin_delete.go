package kube

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
)

// Has reports whether the object that a YAML manifest names exists.
func (s *StandIn) Has(manifest string) bool {
	s.t.Helper()
	_, key := s.parse(manifest)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects[key] != nil
}

// onNode keeps the pods that a list's field selector asks for by spec.nodeName.
func onNode(items []*unstructured.Unstructured, r request) []*unstructured.Unstructured {
	selector := fields.ParseSelectorOrDie(r.URL.Query().Get("fieldSelector"))
	return slices.DeleteFunc(items, func(item *unstructured.Unstructured) bool {
		node, _, _ := unstructured.NestedString(item.Object, "spec", "nodeName")
		return !selector.Matches(fields.Set{"spec.nodeName": node})
	})
}

// delete honours a precondition on the UID.
func (h handler) delete(w http.ResponseWriter, r request) {
	var options metav1.DeleteOptions
	if err := json.NewDecoder(r.Body).Decode(&options); err != nil && !errors.Is(err, io.EOF) {
		refuse(w, apierrors.NewBadRequest(err.Error()))
		return
	}
	h.remove(w, r, func(object *unstructured.Unstructured) *apierrors.StatusError {
		if p := options.Preconditions; p != nil && p.UID != nil && *p.UID != object.GetUID() {
			return apierrors.NewConflict(r.key.resource.GroupResource(), r.key.name, errors.New("the UID in the precondition does not match"))
		}
		return nil
	})
}

// evict refuses while a budget that selects the pod allows no disruption. No kubelet
// has to stop the pod, so it is gone at once.
func (h handler) evict(w http.ResponseWriter, r request) {
	h.remove(w, r, func(pod *unstructured.Unstructured) *apierrors.StatusError {
		for _, budget := range h.selected(objectKey{resource: policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"), namespace: r.key.namespace}) {
			selector, _, _ := unstructured.NestedStringMap(budget.Object, "spec", "selector", "matchLabels")
			allowed, _, _ := unstructured.NestedInt64(budget.Object, "status", "disruptionsAllowed")
			if allowed == 0 && labels.SelectorFromSet(selector).Matches(labels.Set(pod.GetLabels())) {
				refusal := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
				refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{
					Type: policyv1.DisruptionBudgetCause, Message: "The disruption budget " + budget.GetName() + " allows no disruption",
				}}
				return refusal
			}
		}
		return nil
	})
}

// remove deletes an object unless check, which runs under the lock, refuses.
func (h handler) remove(w http.ResponseWriter, r request, check func(*unstructured.Unstructured) *apierrors.StatusError) {
	h.update(func() {
		object := h.objects[r.key].DeepCopy()
		if object == nil {
			refuse(w, apierrors.NewNotFound(r.key.resource.GroupResource(), r.key.name))
			return
		}
		if refusal := check(object); refusal != nil {
			refuse(w, refusal)
			return
		}
		delete(h.objects, r.key)
		h.record(watch.Deleted, r.key, object)
		reply(w, http.StatusOK, metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusSuccess})
	})
}
