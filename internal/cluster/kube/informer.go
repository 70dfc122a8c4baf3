package kube

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// relistInterval bounds the harm of a watch that has silently stopped.
const relistInterval = 10 * time.Minute

// Informer caches every object of one cluster-scoped kind. Its zero value is an
// empty cache.
//
// It runs client-go's reflector for one watch at a time. A cache.SharedInformer
// cannot say whether its watch is open, and backs off for up to a minute.
type Informer[T metav1.Object] struct {
	mu      sync.Mutex
	objects map[string]T
	live    bool
}

// Source is where an Informer of T lists and watches.
type Source[T metav1.Object] struct {
	client *Client
	path   string
}

// Snapshot returns the objects by name, which the caller must not change. The
// map is nil until the first list, and is kept through an outage. live is true
// only while a watch keeps it up to date.
func (i *Informer[T]) Snapshot() (objects map[string]T, live bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.objects, i.live
}

// Run fills the cache until ctx ends, and calls changed after each change of the
// snapshot. When a list fails or a watch ends it lists again, at most once in
// each retry interval.
func (i *Informer[T]) Run(ctx context.Context, source Source[T], retry time.Duration, changed func()) {
	wait.NonSlidingUntilWithContext(withoutLogs(ctx), func(ctx context.Context) { i.listAndWatch(ctx, source, changed) }, retry)
}

func (i *Informer[T]) listAndWatch(ctx context.Context, source Source[T], changed func()) {
	ctx, cancel := context.WithTimeout(ctx, relistInterval)
	defer cancel()
	client := source.client.rest
	lw := listThenWatch{&cache.ListWatch{
		// The reflector's own options would allow a stale list, from the server's cache.
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			return send(ctx, client.Get().AbsPath(source.path).MaxRetries(0)).Get()
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			request := client.Get().AbsPath(source.path).MaxRetries(0)
			events, err := request.Param("watch", "true").Param("resourceVersion", options.ResourceVersion).Watch(ctx)
			if err != nil {
				cancel()
				return nil, err
			}
			i.setLive(true, changed)
			return cancelOnStop{events, cancel}, nil
		},
	}}
	store := cache.NewUndeltaStore(func(all []any) { i.setObjects(all, changed) }, cache.MetaNamespaceKeyFunc)
	// The cure for every error is the next list.
	_ = cache.NewReflector(lw, nil, store, 0).ListAndWatchWithContext(ctx)
	i.setLive(false, changed)
}

func (i *Informer[T]) setObjects(all []any, changed func()) {
	objects := make(map[string]T, len(all))
	for _, item := range all {
		if object, ok := item.(T); ok {
			objects[object.GetName()] = object
		}
	}
	i.mu.Lock()
	i.objects = objects
	i.mu.Unlock()
	changed()
}

func (i *Informer[T]) setLive(live bool, changed func()) {
	i.mu.Lock()
	was := i.live
	i.live = live
	i.mu.Unlock()
	if live != was {
		changed()
	}
}

// listThenWatch turns off streaming lists, which not every OKD release serves.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// cancelOnStop ends the reflector with its watch, so that it does not open another.
type cancelOnStop struct {
	watch.Interface
	cancel context.CancelFunc
}

func (w cancelOnStop) Stop() {
	w.cancel()
	w.Interface.Stop()
}
