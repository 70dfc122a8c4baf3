package http

import (
	"context"
	"io"
	nethttp "net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"
)

func TestABadAgentCostsOneShortError(t *testing.T) {
	says := func(text string) nethttp.HandlerFunc {
		return func(w nethttp.ResponseWriter, _ *nethttp.Request) { _, _ = io.WriteString(w, text) }
	}
	for want, agent := range map[string]nethttp.HandlerFunc{
		"is malformed":     says("\x00\x1b[2J<html>"),
		"has a disk named": says(`{"schema_version":1,"disks":[{"name":"` + strings.Repeat("/", 500_000) + `"}]}`),
		"status 302": func(w nethttp.ResponseWriter, r *nethttp.Request) {
			nethttp.Redirect(w, r, "/elsewhere", nethttp.StatusFound)
		},
		"over 1048576 bytes": func(w nethttp.ResponseWriter, r *nethttp.Request) {
			for r.Context().Err() == nil {
				_, _ = w.Write(make([]byte, 4096))
			}
		},
	} {
		server := httptest.NewServer(agent)
		_, err := Scrape(t.Context(), netip.MustParseAddrPort(server.Listener.Addr().String()))
		if server.Close(); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 200 {
			t.Errorf("got %.300v, want %q", err, want)
		}
	}
}

func TestAnAnswerThatNeverEndsIsGivenUp(t *testing.T) {
	defer func(usual time.Duration) { scraper.Timeout = usual }(scraper.Timeout)
	scraper.Timeout /= 200
	server := httptest.NewServer(nethttp.HandlerFunc(func(w nethttp.ResponseWriter, r *nethttp.Request) {
		for ; r.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			_, _ = io.WriteString(w, " ")
			_ = nethttp.NewResponseController(w).Flush()
		}
	}))
	defer server.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if _, err := Scrape(ctx, netip.MustParseAddrPort(server.Listener.Addr().String())); err == nil || ctx.Err() != nil {
		t.Errorf("got %v, with the test's own patience at %v", err, ctx.Err())
	}
}
