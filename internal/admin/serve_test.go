package admin_test

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

func TestOneConnectionTooManyWaitsAndCommandsGoOn(t *testing.T) {
	s := start(t)
	address := strings.TrimPrefix(s.AdminURL, "http://")
	ask := func() net.Conn {
		conn, err := net.Dial("tcp", address)
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = io.WriteString(conn, "GET /api/v1/hosts HTTP/1.1\r\nHost: "+address+"\r\n\r\n")
		must(t, err)
		return conn
	}
	answered := func(conn net.Conn, patience time.Duration) error {
		must(t, conn.SetReadDeadline(time.Now().Add(patience)))
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			return err
		}
		if resp.StatusCode != http.StatusOK {
			t.Errorf("the answer is %s", resp.Status)
		}
		return resp.Body.Close()
	}

	var held net.Conn
	for range 256 {
		held = ask()
		must(t, answered(held, time.Minute))
	}
	extra := ask()
	// Commands come by the socket.
	_, err := s.Admin.Status(t.Context())
	must(t, err)
	if err := answered(extra, 200*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("one connection too many did not wait: %v", err)
	}
	must(t, held.Close())
	must(t, answered(extra, time.Minute))
}
