package kube

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"
)

func parse(manifest string) (*unstructured.Unstructured, schema.GroupVersionResource, error) {
	var object unstructured.Unstructured
	err := yaml.Unmarshal([]byte(manifest), &object)
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	return &object, resource, err
}

// Apply creates or updates the object in a YAML manifest, or subresources of it.
func Apply(ctx context.Context, client dynamic.Interface, manifest string, subresources ...string) error {
	object, resource, err := parse(manifest)
	if err != nil {
		return err
	}
	options := metav1.ApplyOptions{FieldManager: "lab" + strings.Join(subresources, ""), Force: true}
	_, err = client.Resource(resource).Namespace(object.GetNamespace()).Apply(ctx, object.GetName(), object, options, subresources...)
	return err
}
