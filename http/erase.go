package http

import (
	"encoding/json"
	"io"
	nethttp "net/http"

	"github.com/bootd/bootd/inventory"
)

func (s *Server) eraseChallenge(r *nethttp.Request) (reply, error) {
	var request inventory.ChallengeRequest
	if err := decode(r.Body, &request); err != nil {
		return reply{}, badRequest(err)
	}
	return encode(s.Backend.EraseChallenge(r.PathValue("secret"), clientOf(r), request))
}

func (s *Server) eraseGuard(r *nethttp.Request) (reply, error) {
	inv, proof, err := s.readGuard(r)
	if err != nil {
		return reply{}, err
	}
	return encode(s.Backend.EraseGuard(r.Context(), r.PathValue("secret"), clientOf(r), inv, proof))
}

// eraseReport allows for as many bytes as an inventory has, as it too grows with the disks.
func (s *Server) eraseReport(r *nethttp.Request) (reply, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, inventory.MaxBytes))
	if err != nil {
		return reply{}, err // A refusal would make the agent give the erase up.
	}
	var report inventory.EraseReport
	if err := json.Unmarshal(body, &report); err != nil {
		return reply{}, badRequest(err)
	}
	return encode(struct{}{}, s.Backend.EraseReport(r.Context(), r.PathValue("secret"), clientOf(r), report, proofOf(r, body)))
}
