// Package http is the boot port: the routes that firmware, loaders, installers
// and agents use. It knows their quirks, and asks a backend what to answer.
package http

import (
	"context"
	"errors"
	"io"
	"net/netip"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

// Backend answers the boot port. A [*Refusal] from it is final, fs.ErrNotExist
// is 404, and any other error is 503, which every client in a boot retries.
type Backend interface {
	// Script gives a host's iPXE script. arch is empty unless the URL names it.
	Script(mac boot.MAC, arch boot.Arch, client netip.Addr) (string, error)
	// Preview takes the place of Script for a client that does not say it is
	// iPXE, such as curl or a browser.
	Preview(mac boot.MAC, arch boot.Arch, client netip.Addr) (string, error)
	Announce(mac boot.MAC, client netip.Addr, a inventory.Announcement) (inventory.Standing, error)

	LiveConfig(secret string, client netip.Addr) ([]byte, error)
	// HostConfig gives [ErrSealed] if only SealedConfig has the config.
	HostConfig(secret string, client netip.Addr) ([]byte, error)
	SealedConfig(secret string, client netip.Addr) ([]byte, error)
	Challenge(secret string, client netip.Addr, request inventory.ChallengeRequest) (inventory.Challenge, error)
	Guard(ctx context.Context, secret string, client netip.Addr, inv *inventory.Inventory, proof Proof) (inventory.GoAhead, error)
	// Bootstrap is the early guard of a host that bootstraps in place. It gives an
	// [inventory.Bootstrap] as JSON, which is sealed if the inventory has a TPM's key.
	Bootstrap(ctx context.Context, secret string, client netip.Addr, inv *inventory.Inventory, proof Proof) ([]byte, error)
	Progress(secret string, client netip.Addr, progress inventory.Progress, proof Proof) error
	Result(ctx context.Context, secret string, client netip.Addr, result inventory.Result, proof Proof) error
	EraseChallenge(secret string, client netip.Addr, request inventory.ChallengeRequest) (inventory.Challenge, error)
	EraseGuard(ctx context.Context, secret string, client netip.Addr, inv *inventory.Inventory, proof Proof) (inventory.EraseGoAhead, error)
	EraseReport(ctx context.Context, secret string, client netip.Addr, report inventory.EraseReport, proof Proof) error
	// Unreadable tells that a guard was refused because its inventory could not be read.
	Unreadable(secret string, client netip.Addr, why error)

	// Open gives the file at a clean path, such as /agent/amd64.
	Open(path string, client netip.Addr) (io.ReadSeekCloser, error)
	// Sent tells that a client has read a file to its end.
	Sent(path string, client netip.Addr)
	// Expects reports whether a client is to be served even when there are too many.
	Expects(client netip.Addr) bool
}

// ErrSealed sends the installer to the agent on its own machine.
var ErrSealed = errors.New("the config is sealed to the machine's TPM")

// Proof is a request's [inventory.ProofHeader], with what that must cover.
type Proof struct {
	// Route is the last element of the path.
	Route string
	Body  []byte
	// Value is empty if the request has no such header.
	Value string
}

// Refusal is an answer that asking again will not change.
type Refusal struct {
	// Status is a 4xx code.
	Status int
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }
