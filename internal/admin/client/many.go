package client

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
)

// HostsWhere lists the hosts that a filter chooses.
func (c Client) HostsWhere(ctx context.Context, filter admin.Filter) ([]admin.Host, error) {
	return call[[]admin.Host](ctx, c, http.MethodGet, "/hosts?"+filter.Query(), nil)
}

// CheckOutage refuses if a cluster cannot spare these hosts at once, unless c.Force
// is set. purpose is "reboot" or "off".
func (c Client) CheckOutage(ctx context.Context, purpose string, hosts []admin.Host) error {
	if c.Force {
		return nil
	}
	query := url.Values{"for": {purpose}}
	for _, h := range hosts {
		query.Add("host", h.MAC.String())
	}
	outage, err := call[admin.Outage](ctx, c, http.MethodGet, "/outage?"+query.Encode(), nil)
	if outage.Refusal != "" {
		return kindError{ErrRefused, outage.Refusal}
	}
	return err
}

// FollowWhere is [Client.Follow] for the hosts that a filter chooses. One that stops
// matching is left out of a new list of hosts.
func (c Client) FollowWhere(ctx context.Context, filter admin.Filter, handle func(admin.Event) error, lost func()) error {
	if filter.Query() == "" {
		return c.Follow(ctx, handle, lost)
	}
	// bootd is asked again only when something changes that a filter looks at.
	place := func(h admin.Host) [3]string { return [3]string{string(h.Role), h.Group, h.Cluster} }
	places := map[boot.MAC][3]string{}
	var chosen []admin.Host
	return c.Follow(ctx, func(e admin.Event) (err error) {
		switch {
		case e.Hosts != nil:
			for _, h := range e.Hosts {
				places[h.MAC] = place(h)
			}
		case e.Host == nil:
			delete(places, e.Gone)
			return handle(e)
		case places[e.Host.MAC] != place(*e.Host):
			places[e.Host.MAC] = place(*e.Host)
		case slices.ContainsFunc(chosen, func(h admin.Host) bool { return h.MAC == e.Host.MAC }):
			return handle(e)
		default:
			return nil
		}
		chosen, err = c.HostsWhere(ctx, filter)
		if err != nil {
			return err
		}
		return handle(admin.Event{Hosts: chosen})
	}, lost)
}
