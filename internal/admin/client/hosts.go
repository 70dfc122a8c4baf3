package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/rootfs"
)

// Hosts lists every host.
func (c Client) Hosts(ctx context.Context) ([]admin.Host, error) {
	return call[[]admin.Host](ctx, c, http.MethodGet, "/hosts", nil)
}

// Host gives the host with a MAC, hostname or address.
func (c Client) Host(ctx context.Context, name string) (admin.Detail, error) {
	return c.host(ctx, http.MethodGet, name, "", nil)
}

// Ignition gives a host's effective config, with its secrets hidden.
func (c Client) Ignition(ctx context.Context, name string) (rootfs.Explanation, error) {
	return callHost[rootfs.Explanation](ctx, c, http.MethodGet, name, "/ignition", nil)
}

// Assign writes a host's profile.
func (c Client) Assign(ctx context.Context, name string, a admin.Assignment) (admin.Detail, error) {
	return c.host(ctx, http.MethodPatch, name, "/profile", a)
}

// Replace moves a host's profile to another machine, and gives that one.
func (c Client) Replace(ctx context.Context, name string, r admin.Replacement) (admin.Detail, error) {
	return c.host(ctx, http.MethodPost, name, "/replacement", r)
}

// Rediscover has a host boot discovery once.
func (c Client) Rediscover(ctx context.Context, name string) (admin.Detail, error) {
	return c.host(ctx, http.MethodPost, name, "/rediscovery", admin.Override{Force: c.Force})
}

// CancelRediscover calls that off.
func (c Client) CancelRediscover(ctx context.Context, name string) (admin.Detail, error) {
	return c.host(ctx, http.MethodDelete, name, "/rediscovery", nil)
}

// Trust accepts the changes in a host's detail, unless it has changed again since.
func (c Client) Trust(ctx context.Context, shown admin.Detail) (admin.Detail, error) {
	return c.host(ctx, http.MethodPost, shown.MAC.String(), "/trust", admin.Trust{Changes: shown.Changes})
}

// ReportHostKey tells of an SSH host key. It is refused if another is pinned.
func (c Client) ReportHostKey(ctx context.Context, name string, key admin.ShownKey) (admin.Detail, error) {
	return c.host(ctx, http.MethodPost, name, "/ssh-key", key)
}

// Reboot restarts a machine.
func (c Client) Reboot(ctx context.Context, name string) (admin.Detail, error) {
	return c.host(ctx, http.MethodPost, name, "/reboot", admin.Override{Force: c.Force})
}

// Power asks a host's BMC whether the machine is on.
func (c Client) Power(ctx context.Context, name string) (admin.Power, error) {
	return callHost[admin.Power](ctx, c, http.MethodGet, name, "/power", nil)
}

// Switch turns a machine on or off. With now, it cuts the power without asking for a shutdown.
func (c Client) Switch(ctx context.Context, name string, on, now bool) (admin.Power, error) {
	return callHost[admin.Power](ctx, c, http.MethodPut, name, "/power", admin.Power{On: on, Now: now, Force: c.Force})
}

// Cancel withdraws an order.
func (c Client) Cancel(ctx context.Context, name string) (admin.Detail, error) {
	return c.host(ctx, http.MethodDelete, name, "/order", nil)
}

// Forget drops a host, and gives it as it was.
func (c Client) Forget(ctx context.Context, name string) (admin.Detail, error) {
	return c.host(ctx, http.MethodDelete, name, "", nil)
}

// Preview gives the plan that a host would have after an assignment.
func (c Client) Preview(ctx context.Context, name string, a admin.Assignment) (admin.Plan, error) {
	return callHost[admin.Plan](ctx, c, http.MethodPost, name, "/plan", a)
}

// PreviewReplacement gives the plan that a machine would have with a host's profile.
func (c Client) PreviewReplacement(ctx context.Context, name, by string, force bool) (admin.Plan, error) {
	return callHost[admin.Plan](ctx, c, http.MethodGet, name, "/replacement?by="+url.QueryEscape(by)+"&force="+strconv.FormatBool(force), nil)
}

// Plans gives the plan of each host that has a role to install or its own script.
func (c Client) Plans(ctx context.Context) ([]admin.Plan, error) {
	return call[[]admin.Plan](ctx, c, http.MethodGet, "/plans", nil)
}

// PlanCheckout gives what a checkout would change.
func (c Client) PlanCheckout(ctx context.Context, checkout site.Checkout) (admin.CheckoutPlan, error) {
	return call[admin.CheckoutPlan](ctx, c, http.MethodPost, "/checkout/plan", checkout)
}

// Plan gives one host's plan.
func (c Client) Plan(ctx context.Context, name string) (admin.Plan, error) {
	return callHost[admin.Plan](ctx, c, http.MethodGet, name, "/plan", nil)
}

// Timeline gives the latest entries, oldest first: of one host, or of all if
// host is empty. A limit of 0 means the default.
func (c Client) Timeline(ctx context.Context, host string, limit int) ([]admin.Entry, error) {
	query := url.Values{"host": {host}}
	if limit != 0 {
		query.Set("limit", strconv.Itoa(limit))
	}
	return call[[]admin.Entry](ctx, c, http.MethodGet, "/timeline?"+query.Encode(), nil)
}

func (c Client) host(ctx context.Context, method, name, suffix string, body any) (admin.Detail, error) {
	return callHost[admin.Detail](ctx, c, method, name, suffix, body)
}

func callHost[T any](ctx context.Context, c Client, method, name, suffix string, body any) (answer T, err error) {
	if name == "" || name == "." || name == ".." {
		return answer, kindError{ErrNoHost, fmt.Sprintf("%q names no host: give a MAC, a hostname or an address", name)}
	}
	return call[T](ctx, c, method, "/hosts/"+url.PathEscape(name)+suffix, body)
}
