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

	"github.com/bootd/bootd/internal/cluster"
)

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

// Assign writes a host's profile.
func (c Client) Assign(ctx context.Context, name string, a Assignment) (Detail, error) {
	body, err := json.Marshal(a)
	if err != nil {
		return Detail{}, err
	}
	return c.host(ctx, http.MethodPatch, name, "/profile", body)
}

// Reinstall places an order.
func (c Client) Reinstall(ctx context.Context, name string) (Detail, error) {
	return c.host(ctx, http.MethodPost, name, "/order", nil)
}

// Cancel withdraws an order.
func (c Client) Cancel(ctx context.Context, name string) (Detail, error) {
	return c.host(ctx, http.MethodDelete, name, "/order", nil)
}

// Forget drops a host, and gives it as it was.
func (c Client) Forget(ctx context.Context, name string) (Detail, error) {
	return c.host(ctx, http.MethodDelete, name, "", nil)
}

// Cluster tells how far the cluster has come.
func (c Client) Cluster(ctx context.Context) (cluster.Status, error) {
	return call[cluster.Status](ctx, c, http.MethodGet, "/cluster", nil)
}

func (c Client) host(ctx context.Context, method, name, suffix string, body []byte) (Detail, error) {
	if name == "" || name == "." || name == ".." {
		return Detail{}, fmt.Errorf("%q names no host: give a MAC, a hostname or an address", name)
	}
	return call[Detail](ctx, c, method, "/hosts/"+url.PathEscape(name)+suffix, body)
}

func call[T any](ctx context.Context, c Client, method, path string, body []byte) (answer T, err error) {
	req, err := http.NewRequestWithContext(ctx, method, "http://bootd/api/v1"+path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	transport := http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, c.Dir) },
		DisableKeepAlives: true,
	}
	resp, err := transport.RoundTrip(req)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return answer, fmt.Errorf("no permission to reach bootd in %s: run this as the user that runs `bootd serve`", c.Dir)
	case err != nil:
		return answer, fmt.Errorf("bootd is not running in %s: start it with `bootd serve`, or name its site with --dir", c.Dir)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		refusal := failure{Error: "bootd answered " + resp.Status + ": it may be another version than this command"}
		_ = json.NewDecoder(resp.Body).Decode(&refusal)
		return answer, errors.New(refusal.Error)
	}
	err = json.NewDecoder(resp.Body).Decode(&answer)
	return answer, err
}
