package kube

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"
)

// Apply creates or updates the object in a YAML manifest, or subresources of it.
func Apply(ctx context.Context, client dynamic.Interface, manifest string, subresources ...string) error {
	var object unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(manifest), &object); err != nil {
		return err
	}
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	options := metav1.ApplyOptions{FieldManager: "lab" + strings.Join(subresources, ""), Force: true}
	_, err := client.Resource(resource).Namespace(object.GetNamespace()).Apply(ctx, object.GetName(), &object, options, subresources...)
	return err
}
