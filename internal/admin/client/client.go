// Package client calls the admin API of a running bootd over its socket.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/bootd/bootd/internal/admin"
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
	// ClusterName is the cluster that calls are about. It may be "" while there is one.
	ClusterName string
	// Force has a restart or a switch go past the refusal that protects etcd's quorum.
	Force bool
}

func call[T any](ctx context.Context, c Client, method, path string, body any) (answer T, err error) {
	resp, err := c.request(ctx, method, path, body)
	if err != nil {
		return answer, err
	}
	defer resp.Body.Close()
	err = json.NewDecoder(resp.Body).Decode(&answer)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = c.cutOff()
	}
	return answer, err
}

// cutOff is the error of a request that bootd may have carried out before it stopped.
func (c Client) cutOff() error {
	return kindError{ErrNotRunning, fmt.Sprintf("bootd in %s stopped before it had answered: once it runs again, `bootd hosts` and `bootd operations` show what it has done", c.Dir)}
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
	var connected atomic.Bool
	transport := http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := admin.Dial(ctx, c.Dir)
			connected.Store(err == nil)
			return conn, err
		},
		DisableKeepAlives: true,
	}
	resp, err = transport.RoundTrip(req)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("no permission to reach bootd in %s: run this with sudo, or as the user that runs `bootd serve`", c.Dir)
	case err != nil && connected.Load():
		return nil, c.cutOff()
	case err != nil:
		return nil, kindError{ErrNotRunning, fmt.Sprintf("bootd is not running in %s: start it with `bootd serve` or `systemctl start bootd`, or name its site with --dir; if state/ was removed under it, restart it", c.Dir)}
	case resp.StatusCode == http.StatusOK:
		return resp, nil
	}
	defer resp.Body.Close()
	refusal := admin.Failure{Error: "bootd answered " + resp.Status + ": it may be another version than this command"}
	_ = json.NewDecoder(resp.Body).Decode(&refusal)
	switch {
	case refusal.Code == admin.CodeNoHost:
		return nil, kindError{ErrNoHost, refusal.Error}
	case resp.StatusCode == http.StatusConflict || resp.StatusCode == http.StatusBadRequest:
		return nil, kindError{ErrRefused, refusal.Error}
	}
	return nil, errors.New(refusal.Error)
}
