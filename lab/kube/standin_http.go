package kube

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/watch"
)

// resourcePath captures the group, namespace, resource, name and subresource.
var resourcePath = regexp.MustCompile(`^/(?:api|apis/([^/]+))/v1(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?(?:/([^/]+))?$`)

type handler struct {
	*StandIn
	clientCAs *x509.CertPool
}

type request struct {
	*http.Request
	key               objectKey
	verb, subresource string
}

func (r request) String() string { return r.verb + " " + r.key.resource.Resource }

func (r request) refusal(status int) *apierrors.StatusError {
	return apierrors.NewGenericServerResponse(status, r.verb, r.key.resource.GroupResource(), r.key.name, "refused", 0, false)
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	certs := r.TLS.PeerCertificates
	if len(certs) > 0 {
		_, err := certs[0].Verify(x509.VerifyOptions{Roots: h.clientCAs, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
		if err != nil {
			refuse(w, apierrors.NewUnauthorized("Unauthorized"))
			return
		}
	}
	parts := resourcePath.FindStringSubmatch(r.URL.Path)
	switch {
	case r.URL.Path == "/version": // anyone may ask
		reply(w, http.StatusOK, map[string]string{"major": "1", "minor": "34"})
	case len(certs) == 0:
		refuse(w, apierrors.NewForbidden(schema.GroupResource{}, "", errors.New(`User "system:anonymous" cannot get `+r.URL.Path)))
	case parts == nil:
		http.NotFound(w, r)
	default:
		key := objectKey{schema.GroupVersionResource{Group: parts[1], Version: "v1", Resource: parts[3]}, parts[2], parts[4]}
		h.serveResource(w, request{r, key, verb(r, key.name), parts[5]})
	}
}

func verb(r *http.Request, name string) string {
	switch {
	case r.Method == http.MethodPut:
		return "update"
	case r.Method == http.MethodPatch:
		return "patch"
	case r.Method != http.MethodGet:
		return r.Method
	case name != "":
		return "get"
	case r.URL.Query().Get("watch") == "true":
		return "watch"
	}
	return "list"
}

func (h handler) serveResource(w http.ResponseWriter, r request) {
	// A real server warns of deprecations in this way.
	w.Header().Set("Warning", `299 - "this is a stand-in"`)
	h.mu.Lock()
	h.requests[r.String()]++
	status := h.refusals[r.String()]
	kind := h.kinds[r.key.resource]
	object := h.objects[r.key]
	items := h.selected(r.key)
	version := len(h.events)
	h.mu.Unlock()

	switch {
	case status != 0:
		refuse(w, r.refusal(status))
	case kind == "":
		http.NotFound(w, r.Request)
	case r.verb == "list":
		reply(w, http.StatusOK, map[string]any{
			"apiVersion": r.key.resource.GroupVersion().String(), "kind": kind + "List",
			"metadata": metav1.ListMeta{ResourceVersion: strconv.Itoa(version)}, "items": onNode(items, r),
		})
	case r.verb == "watch":
		h.watch(w, r)
	case r.verb == "get" && object == nil:
		refuse(w, apierrors.NewNotFound(r.key.resource.GroupResource(), r.key.name))
	case r.verb == "get":
		reply(w, http.StatusOK, object)
	case r.verb == "patch" && r.Header.Get("Content-Type") != string(types.MergePatchType):
		refuse(w, r.refusal(http.StatusUnsupportedMediaType))
	case r.verb == "patch" && r.subresource == "":
		h.write(w, r, patch)
	case r.verb == "update" && r.subresource == "approval" && kind == "CertificateSigningRequest":
		h.write(w, r, approve)
	case r.verb == http.MethodDelete && r.subresource == "":
		h.delete(w, r)
	case r.verb == http.MethodPost && r.subresource == "eviction":
		h.evict(w, r)
	default:
		refuse(w, r.refusal(http.StatusMethodNotAllowed))
	}
}

// watch streams the changes after the version that a list gave.
func (h handler) watch(w http.ResponseWriter, r request) {
	next, err := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	if err != nil || next < 1 {
		refuse(w, apierrors.NewBadRequest("the stand-in watches only from the resourceVersion of a list"))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	stream := json.NewEncoder(w)
	for {
		h.mu.Lock()
		events, compacted, changed := h.events, h.compacted, h.changed
		refused := h.refusals[r.String()] != 0
		h.mu.Unlock()
		if refused {
			return
		}
		if next < compacted {
			expired := apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", next, compacted))
			_ = stream.Encode(map[string]any{"type": watch.Error, "object": statusOf(expired)})
			return
		}
		for ; next < len(events); next++ {
			if events[next].key.in(r.key) {
				_ = stream.Encode(events[next])
			}
		}
		w.(http.Flusher).Flush()
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}

// write stores what edit makes of a copy of the object, unless the body names
// another version than the stored one.
func (h handler) write(w http.ResponseWriter, r request, edit func(object, body map[string]any) *field.Error) {
	var body unstructured.Unstructured
	if err := json.NewDecoder(r.Body).Decode(&body.Object); err != nil {
		refuse(w, apierrors.NewBadRequest(err.Error()))
		return
	}
	resource := r.key.resource.GroupResource()
	h.update(func() {
		object := h.objects[r.key].DeepCopy()
		if object == nil {
			refuse(w, apierrors.NewNotFound(resource, r.key.name))
			return
		}
		if !slices.Contains([]string{"", object.GetResourceVersion()}, body.GetResourceVersion()) {
			refuse(w, apierrors.NewConflict(resource, r.key.name, errors.New("the object has been modified")))
			return
		}
		if invalid := edit(object.Object, body.Object); invalid != nil {
			refuse(w, apierrors.NewInvalid(object.GroupVersionKind().GroupKind(), r.key.name, field.ErrorList{invalid}))
			return
		}
		h.store(r.key, object)
		reply(w, http.StatusOK, object)
	})
}

// patch leaves the status alone, which is a subresource.
func patch(object, body map[string]any) *field.Error {
	delete(body, "status")
	merge(object, body)
	path := field.NewPath("spec", "taints")
	seen := map[[2]any]bool{}
	for _, taint := range entries(object, "spec", "taints") {
		id := [2]any{taint["key"], taint["effect"]}
		if !slices.Contains([]any{"NoSchedule", "PreferNoSchedule", "NoExecute"}, taint["effect"]) {
			return field.Invalid(path, taint["effect"], "unsupported effect")
		}
		if seen[id] {
			return field.Duplicate(path, id)
		}
		seen[id] = true
	}
	return nil
}

// merge is RFC 7386.
func merge(object, changes map[string]any) {
	for key, value := range changes {
		switch value := value.(type) {
		case nil:
			delete(object, key)
		case map[string]any:
			inner, isMap := object[key].(map[string]any)
			if !isMap {
				inner = map[string]any{}
			}
			merge(inner, value)
			object[key] = inner
		default:
			object[key] = value
		}
	}
}

// approve takes only the conditions from the body.
func approve(object, body map[string]any) *field.Error {
	path := field.NewPath("status", "conditions")
	seen := map[any]bool{}
	for _, c := range entries(body, "status", "conditions") {
		if seen[c["type"]] {
			return field.Duplicate(path, c["type"])
		}
		if c["type"] == "Approved" && c["status"] != "True" {
			return field.Invalid(path, c["status"], "must be True")
		}
		seen[c["type"]] = true
	}
	if seen["Approved"] && seen["Denied"] {
		return field.Invalid(path, "Approved", "Approved and Denied conditions are mutually exclusive")
	}
	for _, c := range entries(object, "status", "conditions") {
		if !seen[c["type"]] {
			return field.Forbidden(path, fmt.Sprintf("updates may not remove a condition of type %q", c["type"]))
		}
	}
	conditions, _, _ := unstructured.NestedSlice(body, "status", "conditions")
	merge(object, map[string]any{"status": map[string]any{"conditions": conditions}})
	return nil
}

// entries returns the objects in a list.
func entries(object map[string]any, path ...string) (all []map[string]any) {
	list, _, _ := unstructured.NestedSlice(object, path...)
	for _, item := range list {
		entry, _ := item.(map[string]any)
		all = append(all, entry)
	}
	return all
}

func statusOf(err *apierrors.StatusError) metav1.Status {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return status
}

func refuse(w http.ResponseWriter, err *apierrors.StatusError) {
	reply(w, int(err.Status().Code), statusOf(err))
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
