package admin

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"syscall"

	"github.com/rs/zerolog"
)

// maxLogged bounds each text that a caller can put in the log.
const maxLogged = 500

// visit is what the guard and the handlers have found out about a request.
type visit struct {
	// body is as it was understood, so it has no field that bootd does not know.
	body []byte
	err  error
	// readOnly is true when the sender lacks the token, and was let in to read.
	readOnly bool
}

type (
	visitKey struct{}
	connKey  struct{}
)

func visitOf(r *http.Request) *visit { return r.Context().Value(visitKey{}).(*visit) }

// audited logs each request that asks for a change or takes secrets away, with
// where it came from and how it ended.
func (a *API) audited(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		v := &visit{}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), visitKey{}, v)))
		if isRead(r) && !givesSecrets(r) || !isAPI(r) {
			return
		}
		var line *zerolog.Event
		message := "request refused"
		if v.err == nil {
			line, message = a.Log.Info(), "request done"
		} else {
			line = a.Log.Warn().Int("status", statusOf(v.err)).Str("error", clip(v.err.Error()))
			if statusOf(v.err) == http.StatusServiceUnavailable {
				message = "request failed" // and may have been done in part
			}
		}
		if v.body != nil {
			line.Str("body", clip(string(v.body)))
		}
		line.Str("request", clip(r.Method+" "+r.URL.Path)).Func(source(r)).Msg(message)
	})
}

func givesSecrets(r *http.Request) bool {
	return r.URL.Path == "/api/v1/backup" || r.URL.Path == "/api/v1/dashboard"
}

// source names the sender. The dashboard is told by the Origin that a browser
// adds, so `via` is the sender's own word; the rest is the kernel's.
func source(r *http.Request) func(*zerolog.Event) {
	return func(line *zerolog.Event) {
		socket, local := r.Context().Value(connKey{}).(*net.UnixConn)
		if !local {
			via := "api"
			if ownOrigin(r) {
				via = "dashboard"
			}
			line.Str("via", via).Str("from", r.RemoteAddr)
			return
		}
		line.Str("via", "socket")
		if peer, err := peerOf(socket); err == nil {
			line.Uint32("uid", peer.Uid).Int32("pid", peer.Pid)
		}
	}
}

func peerOf(socket *net.UnixConn) (peer *syscall.Ucred, err error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	if closed := raw.Control(func(fd uintptr) {
		peer, err = syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	}); closed != nil {
		return nil, closed
	}
	return peer, err
}

func clip(text string) string { return fmt.Sprintf("%.*s", maxLogged, text) }
