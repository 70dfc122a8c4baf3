package fleet

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
)

// ErrUnknown means that `discovery.unknown: ignore` keeps a machine from being served.
var ErrUnknown = errors.New("it has no profile, and bootd.yaml says `discovery.unknown: ignore`")

// UnknownCure says how to have bootd serve a machine that it ignores.
func UnknownCure(mac boot.MAC) string {
	return fmt.Sprintf("run `bootd assign %s discovery`, or add that MAC to the profile of its machine", mac)
}

func unknownReason(mac boot.MAC) condition.Condition {
	return condition.New(condition.UnknownIgnored, "gets no boot file, as "+ErrUnknown.Error(), UnknownCure(mac))
}

// ignores reports whether the settings leave a machine unserved. r is nil for one
// without a record. An operator's `rediscover` or `erase` counts as knowing it.
func (in inputs) ignores(r *record) bool {
	if !in.site.Config.Discovery.IgnoreUnknown {
		return false
	}
	return r == nil || in.profileOf(r) == nil && !hasInstalled(r.host) && !r.host.Rediscover && !r.host.EraseOrdered() && r.host.Eraser == nil
}

const maxIgnoredMACs = 16

// ignored is all that bootd keeps of the machines that it does not serve.
type ignored struct {
	log zerolog.Logger

	mu       sync.Mutex
	requests uint64
	macs     []boot.MAC
}

// add counts a request, and gives its refusal.
func (i *ignored) add(mac boot.MAC) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.requests++
	if !slices.Contains(i.macs, mac) {
		i.macs = slices.Insert(i.macs[:min(len(i.macs), maxIgnoredMACs-1)], 0, mac)
		i.log.Info().Stringer("mac", mac).Msg("a machine " + unknownReason(mac).String())
	}
	return ErrUnknown
}

// Ignored counts the requests that `discovery.unknown: ignore` has turned away since
// bootd started, and gives the latest of their MACs that it would still turn away.
func (f *Fleet) Ignored() (requests uint64, macs []boot.MAC) {
	f.ignored.mu.Lock()
	requests, macs = f.ignored.requests, slices.Clone(f.ignored.macs)
	f.ignored.mu.Unlock()
	in := f.inputs()
	f.mu.RLock()
	defer f.mu.RUnlock()
	return requests, slices.DeleteFunc(macs, func(mac boot.MAC) bool { return !in.ignores(f.lookup(in, mac)) })
}
