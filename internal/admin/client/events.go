package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
)

// Events passes each event to handle, until that fails, ctx ends or the stream
// does. The last is an [ErrNotRunning]. It never gives nil.
func (c Client) Events(ctx context.Context, handle func(admin.Event) error) error {
	resp, err := c.request(ctx, http.MethodGet, "/events", nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return c.readEvents(ctx, resp.Body, handle)
}

func (c Client) readEvents(ctx context.Context, stream io.Reader, handle func(admin.Event) error) error {
	var name string
	for lines := bufio.NewReader(stream); ; {
		line, err := lines.ReadBytes('\n')
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return kindError{ErrNotRunning, fmt.Sprintf("bootd in %s ended the event stream: it has stopped, or this command read too slowly", c.Dir)}
		}
		switch field, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte(": ")); string(field) {
		case "event":
			name = string(value)
		case "data":
			if err := deliver(name, value, handle); err != nil {
				return err
			}
		}
	}
}

func deliver(name string, data []byte, handle func(admin.Event) error) error {
	var e admin.Event
	var gone admin.Gone
	field, known := map[string]any{
		"hosts": &e.Hosts, "host": &e.Host, "gone": &gone, "entry": &e.Entry, "cluster": &e.Cluster, "operation": &e.Operation, "problems": &e.Problems,
	}[name]
	if !known {
		return nil // a later bootd's
	}
	err := json.Unmarshal(data, field)
	e.Gone = gone.MAC
	if err == nil && e.Hosts == nil && e.Host == nil && e.Gone == (boot.MAC{}) && e.Entry == nil && e.Cluster == nil && e.Operation == nil && e.Problems == nil {
		err = errors.New("it is empty")
	}
	if err != nil {
		return fmt.Errorf("cannot read the event %s (%w): bootd may be another version than this command", name, err)
	}
	return handle(e)
}
