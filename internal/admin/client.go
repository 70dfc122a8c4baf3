package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"

	"github.com/bootd/bootd/rootfs"
)

// The kinds of a client's errors, for errors.Is.
var (
	ErrNotRunning = errors.New("bootd is not running")
	ErrNoHost     = errors.New("no such host")
	// ErrRefused means that bootd will not do it as it was asked, or as things stand.
	ErrRefused = errors.New("refused")
)

// kindError is of a kind, and does not say so in its message.
type kindError struct {
	kind    error
	message string
}

func (e kindError) Error() string { return e.message }
func (e kindError) Unwrap() error { return e.kind }

// Client reaches the bootd that serves a site directory.
type Client struct {
	Dir string
}

// Hosts lists every host.
func (c Client) Hosts(ctx context.Context) ([]Host, error) {
	return call[[]Host](ctx, c, http.MethodGet, "/hosts", nil)
}

// Host gives the host with a MAC, hostname or address.
func (c Client) Host(ctx context.Context, name string) (Detail, error) {
	return c.host(ctx, http.MethodGet, name, "", nil)
}

// Ignition gives a host's effective config, with its secrets hidden.
func (c Client) Ignition(ctx context.Context, name string) (rootfs.Explanation, error) {
	return callHost[rootfs.Explanation](ctx, c, http.MethodGet, name, "/ignition", nil)
}

// Assign writes a host's profile.
func (c Client) Assign(ctx context.Context, name string, a Assignment) (Detail, error) {
	return c.host(ctx, http.MethodPatch, name, "/profile", a)
}

// Replace moves a host's profile to another machine, and gives that one.
func (c Client) Replace(ctx context.Context, name string, r Replacement) (Detail, error) {
	return c.host(ctx, http.MethodPost, name, "/replacement", r)
}

// Rediscover has a host boot discovery once.
func (c Client) Rediscover(ctx context.Context, name string) (Detail, error) {
	return c.host(ctx, http.MethodPost, name, "/rediscovery", nil)
}

// CancelRediscover calls that off.
func (c Client) CancelRediscover(ctx context.Context, name string) (Detail, error) {
	return c.host(ctx, http.MethodDelete, name, "/rediscovery", nil)
}

// Reboot restarts a machine.
func (c Client) Reboot(ctx context.Context, name string) (Detail, error) {
	return c.host(ctx, http.MethodPost, name, "/reboot", nil)
}

// Power asks a host's BMC whether the machine is on.
func (c Client) Power(ctx context.Context, name string) (Power, error) {
	return callHost[Power](ctx, c, http.MethodGet, name, "/power", nil)
}

// Switch turns a machine on or off.
func (c Client) Switch(ctx context.Context, name string, on bool) (Power, error) {
	return callHost[Power](ctx, c, http.MethodPut, name, "/power", Power{On: on})
}

// Cancel withdraws an order.
func (c Client) Cancel(ctx context.Context, name string) (Detail, error) {
	return c.host(ctx, http.MethodDelete, name, "/order", nil)
}

// Forget drops a host, and gives it as it was.
func (c Client) Forget(ctx context.Context, name string) (Detail, error) {
	return c.host(ctx, http.MethodDelete, name, "", nil)
}

func (c Client) host(ctx context.Context, method, name, suffix string, body any) (Detail, error) {
	return callHost[Detail](ctx, c, method, name, suffix, body)
}

func callHost[T any](ctx context.Context, c Client, method, name, suffix string, body any) (answer T, err error) {
	if name == "" || name == "." || name == ".." {
		return answer, kindError{ErrNoHost, fmt.Sprintf("%q names no host: give a MAC, a hostname or an address", name)}
	}
	return call[T](ctx, c, method, "/hosts/"+url.PathEscape(name)+suffix, body)
}

func call[T any](ctx context.Context, c Client, method, path string, body any) (answer T, err error) {
	resp, err := c.request(ctx, method, path, body)
	if err != nil {
		return answer, err
	}
	defer resp.Body.Close()
	err = json.NewDecoder(resp.Body).Decode(&answer)
	return answer, err
}

// request gives a successful answer, whose body the caller closes.
func (c Client) request(ctx context.Context, method, path string, body any) (resp *http.Response, err error) {
	var encoded []byte
	if body != nil {
		if encoded, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, "http://bootd/api/v1"+path, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	transport := http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, c.Dir) },
		DisableKeepAlives: true,
	}
	resp, err = transport.RoundTrip(req)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("no permission to reach bootd in %s: run this with sudo, or as the user that runs `bootd serve`", c.Dir)
	case err != nil:
		return nil, kindError{ErrNotRunning, fmt.Sprintf("bootd is not running in %s: start it with `bootd serve` or `systemctl start bootd`, or name its site with --dir; if state/ was removed under it, restart it", c.Dir)}
	case resp.StatusCode == http.StatusOK:
		return resp, nil
	}
	defer resp.Body.Close()
	refusal := failure{Error: "bootd answered " + resp.Status + ": it may be another version than this command"}
	_ = json.NewDecoder(resp.Body).Decode(&refusal)
	switch {
	case refusal.Code == codeNoHost:
		return nil, kindError{ErrNoHost, refusal.Error}
	case resp.StatusCode == http.StatusConflict || resp.StatusCode == http.StatusBadRequest:
		return nil, kindError{ErrRefused, refusal.Error}
	}
	return nil, errors.New(refusal.Error)
}
