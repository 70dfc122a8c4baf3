package http

import (
	"cmp"
	"context"
	"errors"
	"log"
	"net"
	nethttp "net/http"
	"path"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

const (
	maxHeaderBytes = 16 << 10
	// shutdownGrace lets small answers finish. A download is broken off at once,
	// and its client starts again.
	shutdownGrace = time.Second
)

// Server is the boot port.
type Server struct {
	Backend Backend
	// URL is where machines reach this server, such as http://198.18.0.1:8080.
	URL string
	Log zerolog.Logger

	limits    limits
	downloads *downloads
}

// Serve answers on a TCP listener until ctx ends, and then closes it.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	s.limits = cmp.Or(s.limits, defaultLimits())
	limiter := s.newLimiter()
	s.downloads = newDownloads(l.Addr(), limiter)
	server := &nethttp.Server{
		ConnContext:       limiter.admit,
		ConnState:         limiter.follow,
		Handler:           s.handler(),
		ReadHeaderTimeout: s.limits.header,
		ReadTimeout:       s.limits.request,
		IdleTimeout:       s.limits.idle,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          log.New(s.Log, "", 0),
	}
	var resuming sync.WaitGroup
	defer resuming.Wait()
	resuming.Go(func() { _ = server.Serve(s.downloads) }) // It ends only with the server.
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(l) }()
	select {
	case err := <-stopped:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close()
	}
	<-stopped
	return nil
}

// handler refuses the connections that are over the limits. It cleans paths
// itself: ServeMux would redirect, and UEFI HTTP boot gives up on a redirect.
func (s *Server) handler() nethttp.Handler {
	mux := s.routes()
	return nethttp.HandlerFunc(func(w nethttp.ResponseWriter, r *nethttp.Request) {
		if err, refused := r.Context().Value(overLimit{}).(error); refused {
			w.Header().Set("Connection", "close")
			s.fail(w, r, err)
			return
		}
		r.URL.Path, r.URL.RawPath = path.Clean("/"+r.URL.Path), ""
		mux.ServeHTTP(w, r)
	})
}
