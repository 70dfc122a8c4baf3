package hall

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"time"
)

// A StatusError is an HTTP answer other than 200.
type StatusError struct {
	Status int
	Body   string
}

func (e StatusError) Error() string { return fmt.Sprintf("HTTP status %d: %s", e.Status, e.Body) }

// get gives the answer, unless it is an image: that is only counted.
func (m *Machine) get(ctx context.Context, url string) ([]byte, error) {
	return m.request(ctx, http.MethodGet, url, nil)
}

func post[Message, Answer any](ctx context.Context, m *Machine, url string, message Message, answer *Answer) error {
	body, err := json.Marshal(message)
	if err == nil {
		body, err = m.request(ctx, http.MethodPost, url, body)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(body, answer)
}

// request tries again after a broken connection or a 5xx, as every client in a boot does.
func (m *Machine) request(ctx context.Context, method, url string, body []byte) (answer []byte, err error) {
	err = m.hall.persist(ctx, func(wait time.Duration) (bool, error) {
		var status int
		status, answer, err = m.roundTrip(ctx, method, url, body)
		if err == nil && status != http.StatusOK {
			err = StatusError{status, string(bytes.TrimSpace(answer))}
		}
		if err == nil || status/100 == 4 {
			return false, err
		}
		sleep(ctx, wait)
		return true, err
	})
	return answer, err
}

func (m *Machine) roundTrip(ctx context.Context, method, url string, body []byte) (status int, answer []byte, err error) {
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	server, err := netip.ParseAddrPort(req.URL.Host)
	if err != nil {
		return 0, nil, err
	}
	conn, err := m.hall.Host.DialFrom(m.Address, server)
	if err != nil {
		return 0, nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	req.Close = true
	patient := patientConn{conn, cmp.Or(m.hall.Silence, m.hall.Patience)}
	if err := req.Write(patient); err != nil {
		return 0, nil, err
	}
	resp, err := http.ReadResponse(bufio.NewReader(patient), req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	if resp.Header.Get("Content-Type") == "application/octet-stream" {
		return resp.StatusCode, nil, discard(resp.Body)
	}
	answer, err = io.ReadAll(resp.Body)
	return resp.StatusCode, answer, err
}

// discard reads in larger pieces than io.Discard, to leave the processor to the server.
func discard(r io.Reader) error {
	_, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, r, make([]byte, 64<<10))
	return err
}

// patientConn gives up on silence, however long the whole takes.
type patientConn struct {
	conn     net.Conn
	patience time.Duration
}

func (c patientConn) Read(p []byte) (int, error) {
	_ = c.conn.SetReadDeadline(time.Now().Add(c.patience))
	return c.conn.Read(p)
}

func (c patientConn) Write(p []byte) (int, error) {
	_ = c.conn.SetWriteDeadline(time.Now().Add(c.patience))
	return c.conn.Write(p)
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
