package admin

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/timeline"
)

const (
	defaultEntries = 100
	// MaxEntries is the most timeline entries that the API gives at once.
	MaxEntries = 10_000
)

// Entry is a line of a host's timeline, and whose it is.
type Entry = timeline.HostEntry

func (a *API) timeline(r *http.Request) (entries []Entry, err error) {
	limit := defaultEntries
	if text := r.URL.Query().Get("limit"); text != "" {
		if limit, err = strconv.Atoi(text); err != nil || limit < 1 || limit > MaxEntries {
			return nil, ops.InvalidError{Err: fmt.Errorf("the limit is %q: give a number from 1 to %d", text, MaxEntries)}
		}
	}
	name := r.URL.Query().Get("host")
	if name == "" {
		return latest(a.Fleet.Hosts(), limit), nil
	}
	v, err := a.Ops.Lookup(name)
	return latest([]fleet.View{v}, limit), err
}

// latest never holds much more than twice the limit, however many hosts there are.
func latest(views []fleet.View, limit int) []Entry {
	entries := []Entry{}
	var floor time.Time
	trim := func() {
		slices.SortStableFunc(entries, func(a, b Entry) int { return a.Time.Compare(b.Time) })
		if extra := len(entries) - limit; extra > 0 {
			entries = slices.Delete(entries, 0, extra)
			floor = entries[0].Time
		}
	}
	for _, v := range views {
		for _, e := range v.Timeline {
			if !e.Time.Before(floor) {
				entries = append(entries, Entry{MAC: v.MAC(), Hostname: v.Hostname, Entry: e})
			}
		}
		if len(entries) > 2*limit {
			trim()
		}
	}
	trim()
	return entries
}
