package answer

import (
	"context"
	"errors"
	"net/netip"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/http"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/inventory"
)

// eraser gives the site's discovery image, with the URL that makes its agent ask for leave to erase.
func (a *Answers) eraser(view fleet.View, m boot.Machine) (boot.Linux, error) {
	linux, err := a.discovery(view.Site.Assets, m)
	if err != nil {
		return boot.Linux{}, err
	}
	key, err := a.Store.Key()
	if err != nil {
		return boot.Linux{}, err
	}
	secret := sign(key, claim{MAC: m.MAC, ARM64: m.Arch == boot.ARM64, Ticket: host.EraseTicket(view.Host.Order.ID)})
	return linux.With(boot.EraseArg + "=" + a.URL() + "/erase/" + secret)
}

// EraseChallenge implements http.Backend.
func (h HTTP) EraseChallenge(secret string, client netip.Addr, request inventory.ChallengeRequest) (inventory.Challenge, error) {
	view, c, err := h.hostOf(secret)
	if err != nil {
		return inventory.Challenge{}, err
	}
	if _, err := h.Fleet.Identify(view, client); err != nil {
		return inventory.Challenge{}, h.deny(view.MAC(), client, "a challenge for its TPM", err)
	}
	return h.challenge(c, request)
}

// EraseGuard implements http.Backend.
func (h HTTP) EraseGuard(ctx context.Context, secret string, client netip.Addr, inv *inventory.Inventory, proof http.Proof) (inventory.EraseGoAhead, error) {
	h.count("http", "guard")
	view, c, err := h.hostOf(secret)
	if err != nil {
		return inventory.EraseGoAhead{}, err
	}
	from, err := h.Fleet.Identify(view, client)
	if err == nil {
		err = h.verifyProof(c, inv.TPMFingerprint(), inv.BootID, proof)
	}
	if err != nil {
		return inventory.EraseGoAhead{}, h.denyErase(ctx, c, client, err)
	}
	out, err := h.Fleet.Send(ctx, c.MAC, host.EraseGuard{Ticket: c.Ticket, From: from, Inventory: inv})
	if err != nil {
		return inventory.EraseGoAhead{}, conflict(err)
	}
	return *out.Erase, nil
}

// denyErase also takes the order out of force, or the machine would boot into the same
// refusal again and again.
func (a *Answers) denyErase(ctx context.Context, c claim, client netip.Addr, why error) error {
	denial := a.deny(c.MAC, client, "leave to erase", why)
	refusal, refused := errors.AsType[*http.Refusal](denial)
	if !refused {
		return denial
	}
	if _, err := a.Fleet.Send(ctx, c.MAC, host.EraseDenied{Ticket: c.Ticket, Why: refusal.Reason}); err != nil {
		return conflict(err)
	}
	return denial
}

// EraseReport implements http.Backend.
func (h HTTP) EraseReport(ctx context.Context, secret string, client netip.Addr, report inventory.EraseReport, proof http.Proof) error {
	view, c, err := h.hostOf(secret)
	if err != nil {
		return err
	}
	if !view.Host.Erasing() {
		return conflict(fleet.Refuse("this erase is over"))
	}
	eraser := view.Host.Eraser
	err = h.verifyProof(c, eraser.TPM, eraser.BootID, proof)
	// A long erase may outlast its lease, so a new address counts if it is tied to the host.
	if from, _ := h.Fleet.Identify(view, client); client != eraser.Address && !from.Tied() {
		err = fleet.Refuse("the go-ahead went to another address")
	}
	if err != nil {
		return h.deny(view.MAC(), client, "a report of its erase to be taken", err)
	}
	_, err = h.Fleet.Send(ctx, c.MAC, host.EraseProgress{Ticket: c.Ticket, Report: report})
	return conflict(err)
}
