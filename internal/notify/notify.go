// Package notify posts to a site's webhooks when something needs its operator, or has
// ended. It only reads what others have published, so it can hold nobody up.
package notify

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
)

// timing is on the real clock.
type timing struct {
	// look is the time between two looks at the site.
	look time.Duration
	// gap is the least time between two posts to a receiver. It doubles with each
	// failure, up to maxGap.
	gap, maxGap time.Duration
}

var defaultTiming = timing{look: 2 * time.Second, gap: 2 * time.Second, maxGap: time.Minute}

// Options are a notifier's surroundings.
type Options struct {
	Store *store.Store
	// Webhooks gives those of the settings that are in force.
	Webhooks func() []config.Webhook
	// Look is called only while there is a webhook.
	Look func() Site
	Now  func() time.Time
	Log  zerolog.Logger
}

// Notifier serves all of a site's webhooks.
type Notifier struct {
	opts    Options
	timing  timing
	tracker *tracker

	mu        sync.Mutex
	receivers map[config.Webhook]*receiver
}

// New declares what has been told in a store that is not open yet.
func New(opts Options) *Notifier {
	return &Notifier{opts: opts, timing: defaultTiming, tracker: newTracker(opts.Store), receivers: map[config.Webhook]*receiver{}}
}

// Run follows the site and its settings until ctx ends. What has not been posted by then is lost.
func (n *Notifier) Run(ctx context.Context) error {
	var senders sync.WaitGroup
	defer senders.Wait()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		receivers := n.follow(ctx, &senders)
		if len(receivers) == 0 {
			n.tracker.forget()
			return
		}
		if n.opts.Store.Passive() {
			return
		}
		events := n.tracker.news(n.opts.Look().observe(), n.opts.Now())
		for _, r := range receivers {
			r.enqueue(events)
		}
	}, n.timing.look)
	return nil
}

// follow starts and stops receivers to suit the settings, and gives those that run.
func (n *Notifier) follow(ctx context.Context, senders *sync.WaitGroup) (running []*receiver) {
	wanted := n.opts.Webhooks()
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, hook := range wanted {
		if n.receivers[hook] != nil {
			continue
		}
		life, stop := context.WithCancel(ctx)
		r := &receiver{hook: hook, timing: n.timing, log: n.opts.Log, stop: stop, wake: make(chan struct{}, 1)}
		n.receivers[hook] = r
		senders.Go(func() { r.run(life) })
	}
	for hook, r := range n.receivers {
		if slices.Contains(wanted, hook) {
			running = append(running, r)
		} else {
			r.stop()
			delete(n.receivers, hook)
		}
	}
	return running
}

// Problems warns of each webhook that keeps failing. It names one by its place in the settings.
func (n *Notifier) Problems() (problems []site.Problem) {
	hooks := n.opts.Webhooks()
	n.mu.Lock()
	defer n.mu.Unlock()
	for i, hook := range hooks {
		if n.receivers[hook] == nil {
			continue
		}
		if err := n.receivers[hook].fault(); err != nil {
			message := fmt.Sprintf("notify[%d] gets no notifications, and bootd keeps trying: %v", i, err)
			problems = append(problems, site.Problem{File: config.FileName, Message: message, Warning: true})
		}
	}
	return problems
}
