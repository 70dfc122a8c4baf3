package cluster

import (
	"context"
	"maps"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
)

// relistInterval bounds the harm of a watch that has silently stopped.
const relistInterval = 10 * time.Minute

// mirror is a copy of every object of one kind. client-go's informers would do,
// but after an outage they stay away for up to a minute.
type mirror[T interface{ name() string }] struct {
	mu sync.Mutex
	// objects is nil before the first answer, and outlasts an outage.
	objects map[string]T
	live    bool
}

// read gives the objects by name, and whether they are being kept up to date.
func (m *mirror[T]) read() (objects map[string]T, live bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.objects), m.live
}

func (m *mirror[T]) edit(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

// run calls changed after each change, until ctx ends.
func (m *mirror[T]) run(ctx context.Context, a *api, k kind[T], changed func()) {
	every(ctx, probeInterval, nil, func() {
		values, version, err := k.list(ctx, a, "")
		if err != nil {
			m.edit(func() { m.live = false })
			return
		}
		objects := make(map[string]T, len(values))
		for _, value := range values {
			objects[value.name()] = value
		}
		m.edit(func() { m.objects, m.live = objects, true })
		changed()
		m.follow(ctx, a, k, version, changed)
	})
}

// follow returns at any fault, since the cure for each is a new list.
func (m *mirror[T]) follow(ctx context.Context, a *api, k kind[T], version string, changed func()) {
	ctx, cancel := context.WithTimeout(ctx, relistInterval)
	defer cancel()
	events, err := k.in(a).Watch(ctx, metav1.ListOptions{ResourceVersion: version})
	if err != nil {
		return
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		object, ok := event.Object.(*unstructured.Unstructured)
		if !ok || event.Type == watch.Error {
			return
		}
		value, err := k.decode(object)
		if err != nil {
			return
		}
		m.edit(func() {
			if event.Type == watch.Deleted {
				delete(m.objects, value.name())
			} else {
				m.objects[value.name()] = value
			}
		})
		changed()
	}
}
