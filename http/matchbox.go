package http

import (
	"errors"
	nethttp "net/http"
)

// labelledScript is Matchbox's /ipxe. Of its labels, only mac and arch count.
func (s *Server) labelledScript(r *nethttp.Request) (reply, error) {
	mac := r.URL.Query().Get("mac")
	if mac == "" {
		return reply{}, badRequest(errors.New("bootd knows a machine by its MAC, and by no other label: chain to /boot.ipxe, or to /ipxe?mac=${netX/mac:hexhyp}"))
	}
	return s.script(r, mac)
}

// refuseMatchboxRoutes explains the routes that bootd does not have. Ignition
// shows a 4xx and stops, where it would retry a 503 for ever.
func (s *Server) refuseMatchboxRoutes(mux *nethttp.ServeMux) {
	const elsewhere = ": serve the file from another server, or from assets/ if it holds no secret"
	refuse := func(path, reason string) {
		mux.HandleFunc("GET "+path, func(w nethttp.ResponseWriter, r *nethttp.Request) {
			s.fail(w, r, &Refusal{nethttp.StatusGone, "this is bootd, not Matchbox, and " + reason})
		})
	}
	signed := []string{"/boot.ipxe", "/boot.ipxe.0", "/ipxe"}
	for path, reason := range map[string]string{
		"/ignition": "it gives an Ignition config only to an install that it has started: boot the machine from /boot.ipxe, or serve another system's config from another server",
		"/cloud":    "it has no cloud configs" + elsewhere,
		"/generic":  "it has no generic configs" + elsewhere,
		"/metadata": "it serves no metadata: use `vars` in the host's Butane template",
		"/grub":     "its GRUB config goes by TFTP: boot iPXE with /boot.ipxe, or set `secure_boot` and let bootd name the loader",
	} {
		refuse(path, reason)
		signed = append(signed, path)
	}
	for _, path := range signed {
		for _, ending := range []string{".sig", ".asc"} {
			refuse(path+ending, "it signs no answers: take the check of signatures out of the client")
		}
	}
}
