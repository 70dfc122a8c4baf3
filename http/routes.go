package http

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	nethttp "net/http"
	"net/netip"
	"path"
	"strconv"
	"strings"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

const (
	maxMessageBytes = 64 << 10

	textType = "text/plain; charset=utf-8"
	jsonType = "application/json"
)

// reply is a small answer.
type reply struct {
	contentType string
	body        []byte
	// location makes it a redirect.
	location string
}

func (s *Server) routes() *nethttp.ServeMux {
	mux := nethttp.NewServeMux()
	for pattern, answer := range map[string]func(*nethttp.Request) (reply, error){
		"GET /healthz":                        func(*nethttp.Request) (reply, error) { return text("ok\n", nil) },
		"GET /{$}":                            func(*nethttp.Request) (reply, error) { return text("bootd\n", nil) },
		"GET /boot.ipxe":                      s.chain,
		"GET /boot.ipxe.0":                    s.chain, // dnsmasq's pxe-service may add the .0
		"GET /ipxe":                           s.labelledScript,
		"GET /hosts/{mac}/boot.ipxe":          func(r *nethttp.Request) (reply, error) { return s.script(r, r.PathValue("mac")) },
		"POST /hosts/{mac}/announce":          s.announce,
		"GET /install/{secret}/live.ign":      s.liveConfig,
		"GET /install/{secret}/config.ign":    s.config,
		"GET /install/{secret}/config.sealed": s.sealedConfig,
		"POST /install/{secret}/challenge":    s.challenge,
		"POST /install/{secret}/bootstrap":    s.bootstrap,
		"POST /install/{secret}/progress":     s.progress,
		"POST /install/{secret}/guard":        s.guard,
		"POST /install/{secret}/result":       s.result,
		"POST /erase/{secret}/challenge":      s.eraseChallenge,
		"POST /erase/{secret}/guard":          s.eraseGuard,
		"POST /erase/{secret}/report":         s.eraseReport,
	} {
		mux.HandleFunc(pattern, func(w nethttp.ResponseWriter, r *nethttp.Request) {
			rep, err := answer(r)
			if err != nil {
				s.fail(w, r, err)
				return
			}
			if rep.location != "" {
				w.Header().Set("Location", rep.location)
				send(w, nethttp.StatusTemporaryRedirect, rep)
				return
			}
			send(w, nethttp.StatusOK, rep)
		})
	}
	// Without its own route, /assets would be redirected to /assets/.
	for _, pattern := range []string{"/discovery.ks", "/agent/{arch}", "/ipxe/{name...}", "/assets", "/assets/{path...}"} {
		mux.HandleFunc("GET "+pattern, s.file)
	}
	s.refuseMatchboxRoutes(mux)
	return mux
}

func (s *Server) chain(*nethttp.Request) (reply, error) { return text(boot.ChainScript(s.URL), nil) }

func (s *Server) script(r *nethttp.Request, macText string) (reply, error) {
	mac, err := parseNIC(macText)
	if err != nil {
		return reply{}, err
	}
	var arch boot.Arch
	if name := r.URL.Query().Get("arch"); name != "" {
		if arch, err = boot.ParseArch(name); err != nil {
			return reply{}, badRequest(err)
		}
	}
	if r.Method == nethttp.MethodHead {
		return text("", nil) // fetching a profile's own script spends an order
	}
	if !strings.HasPrefix(r.UserAgent(), "iPXE/") {
		return text(s.Backend.Preview(mac, arch, clientOf(r)))
	}
	return text(s.Backend.Script(mac, arch, clientOf(r)))
}

func (s *Server) announce(r *nethttp.Request) (reply, error) {
	mac, err := parseNIC(r.PathValue("mac"))
	if err != nil {
		return reply{}, err
	}
	var a inventory.Announcement
	if err := decode(r.Body, &a); err != nil && !errors.Is(err, io.EOF) {
		return reply{}, badRequest(err)
	}
	return encode(s.Backend.Announce(mac, clientOf(r), a))
}

func (s *Server) liveConfig(r *nethttp.Request) (reply, error) {
	body, err := s.Backend.LiveConfig(r.PathValue("secret"), clientOf(r))
	return reply{contentType: jsonType, body: body}, err
}

func (s *Server) config(r *nethttp.Request) (reply, error) {
	body, err := s.Backend.HostConfig(r.PathValue("secret"), clientOf(r))
	if errors.Is(err, ErrSealed) {
		return reply{contentType: textType, location: "http://" + inventory.UnsealAddress + "/config.ign"}, nil
	}
	return reply{contentType: jsonType, body: body}, err
}

func (s *Server) sealedConfig(r *nethttp.Request) (reply, error) {
	body, err := s.Backend.SealedConfig(r.PathValue("secret"), clientOf(r))
	return reply{contentType: "application/octet-stream", body: body}, err
}

func (s *Server) challenge(r *nethttp.Request) (reply, error) {
	var request inventory.ChallengeRequest
	if err := decode(r.Body, &request); err != nil {
		return reply{}, badRequest(err)
	}
	return encode(s.Backend.Challenge(r.PathValue("secret"), clientOf(r), request))
}

func proofOf(r *nethttp.Request, body []byte) Proof {
	return Proof{Route: path.Base(r.Pattern), Body: body, Value: r.Header.Get(inventory.ProofHeader)}
}

// readGuard reads the question of either guard.
func (s *Server) readGuard(r *nethttp.Request) (*inventory.Inventory, Proof, error) {
	var body bytes.Buffer
	inv, err := inventory.Read(io.TeeReader(r.Body, &body))
	if err == nil && inv.BootID == "" {
		err = errors.New("the inventory has no boot_id, and a go-ahead holds for one boot only")
	}
	if err != nil {
		s.Backend.Unreadable(r.PathValue("secret"), clientOf(r), err)
		return nil, Proof{}, badRequest(err)
	}
	return inv, proofOf(r, body.Bytes()), nil
}

func (s *Server) guard(r *nethttp.Request) (reply, error) {
	inv, proof, err := s.readGuard(r)
	if err != nil {
		return reply{}, err
	}
	return encode(s.Backend.Guard(r.Context(), r.PathValue("secret"), clientOf(r), inv, proof))
}

func (s *Server) bootstrap(r *nethttp.Request) (reply, error) {
	inv, proof, err := s.readGuard(r)
	if err != nil {
		return reply{}, err
	}
	body, err := s.Backend.Bootstrap(r.Context(), r.PathValue("secret"), clientOf(r), inv, proof)
	return reply{contentType: "application/octet-stream", body: body}, err
}

func (s *Server) progress(r *nethttp.Request) (reply, error) {
	var progress inventory.Progress
	var body bytes.Buffer
	if err := decode(io.TeeReader(r.Body, &body), &progress); err != nil {
		return reply{}, badRequest(err)
	}
	return encode(struct{}{}, s.Backend.Progress(r.PathValue("secret"), clientOf(r), progress, proofOf(r, body.Bytes())))
}

func (s *Server) result(r *nethttp.Request) (reply, error) {
	var result inventory.Result
	var body bytes.Buffer
	if err := decode(io.TeeReader(r.Body, &body), &result); err != nil {
		return reply{}, badRequest(err)
	}
	return encode(struct{}{}, s.Backend.Result(r.Context(), r.PathValue("secret"), clientOf(r), result, proofOf(r, body.Bytes())))
}

func (s *Server) file(w nethttp.ResponseWriter, r *nethttp.Request) {
	f, err := s.Backend.Open(r.URL.Path, clientOf(r))
	if err != nil {
		s.fail(w, r, err)
		return
	}
	switch path.Ext(r.URL.Path) {
	case ".efi":
		w.Header().Set("Content-Type", "application/efi") // EDK II goes by it
	case ".ks":
		w.Header().Set("Content-Type", textType)
	default:
		w.Header().Set("Content-Type", "application/octet-stream")
	}
	name, client, isGet := r.URL.Path, clientOf(r), r.Method == nethttp.MethodGet
	s.downloads.serve(w, r, f, func() {
		defer f.Close()
		// The offset tells how far the client got, and leaves sendfile in play.
		if _, err := f.Read(make([]byte, 1)); isGet && errors.Is(err, io.EOF) {
			s.Backend.Sent(name, client)
		}
	})
}

// fail logs the route and never the path, which may hold an install's secret.
func (s *Server) fail(w nethttp.ResponseWriter, r *nethttp.Request, err error) {
	status, reason := nethttp.StatusServiceUnavailable, err.Error()
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		status = refusal.Status
	} else if errors.Is(err, fs.ErrNotExist) {
		status, reason = nethttp.StatusNotFound, "not found"
	}
	level := zerolog.DebugLevel
	if status == nethttp.StatusBadRequest && strings.HasSuffix(r.Pattern, "/guard") {
		level = zerolog.WarnLevel // the machine restarts, and will fail again
	}
	s.Log.WithLevel(level).Str("route", r.Pattern).Stringer("client", clientOf(r)).Int("status", status).Str("reason", reason).Msg("not served")
	rep, _ := encode(inventory.Refusal{Reason: reason}, nil)
	send(w, status, rep)
}

// send always gives a length, as iPXE is very slow without one.
func send(w nethttp.ResponseWriter, status int, rep reply) {
	w.Header().Set("Content-Type", rep.contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(rep.body)))
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(rep.body)
}

func text(body string, err error) (reply, error) {
	return reply{contentType: textType, body: []byte(body)}, err
}

func encode[T any](value T, err error) (reply, error) {
	if err != nil {
		return reply{}, err
	}
	var body bytes.Buffer
	err = json.NewEncoder(&body).Encode(value)
	return reply{contentType: jsonType, body: body.Bytes()}, err
}

// decode reads the whole body, as a proof covers all of it. An empty one is io.EOF.
func decode[T any](body io.Reader, into *T) error {
	data, err := io.ReadAll(io.LimitReader(body, maxMessageBytes))
	if err == nil {
		err = json.NewDecoder(bytes.NewReader(data)).Decode(into)
	}
	if err != nil {
		return fmt.Errorf("the body must be JSON of at most %d bytes: %w", maxMessageBytes, err)
	}
	return nil
}

func badRequest(err error) error { return &Refusal{nethttp.StatusBadRequest, err.Error()} }

func parseNIC(text string) (boot.MAC, error) {
	mac, err := boot.ParseMAC(text)
	if err == nil && !mac.IsUnicast() {
		err = fmt.Errorf("%s is not the MAC of a NIC", mac)
	}
	if err != nil {
		return mac, badRequest(err)
	}
	return mac, nil
}

func clientOf(r *nethttp.Request) netip.Addr {
	client, _ := netip.ParseAddrPort(r.RemoteAddr)
	return client.Addr().Unmap()
}
