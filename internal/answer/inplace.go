package answer

import (
	"context"
	"encoding/json"
	"net/netip"

	"github.com/bootd/bootd/http"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

// Bootstrap implements http.Backend. The cluster's keys go only in the answer to a
// guard that has passed, so there is no URL at which another client could ask.
func (h HTTP) Bootstrap(ctx context.Context, secret string, client netip.Addr, inv *inventory.Inventory, proof http.Proof) ([]byte, error) {
	h.count("http", "guard")
	view, c, err := h.hostOf(secret)
	if err != nil {
		return nil, err
	}
	if _, err := h.askFleet(ctx, view, c, client, inv, proof, true); err != nil {
		return nil, err
	}
	// The step has made sure that the view's files are those in force.
	answer, err := json.Marshal(inventory.Bootstrap{Files: view.Site.Cluster.InPlace})
	if err != nil || inv.TPMFingerprint() == "" {
		return answer, err
	}
	shared, err := h.tpmSecret(c, inv.TPMFingerprint(), inv.BootID)
	if err != nil {
		return nil, err
	}
	return shared.Seal(answer), nil
}

// Progress implements http.Backend.
func (h HTTP) Progress(secret string, client netip.Addr, progress inventory.Progress, proof http.Proof) error {
	const what = "a note on its timeline"
	view, c, err := h.running(secret)
	if err != nil {
		return err
	}
	if _, err := h.installerAt(view, client, what); err != nil {
		return err
	}
	text, current := view.Host.ProgressText(progress)
	if !current {
		return conflict(fleet.Refuse("this boot has no leave to bootstrap"))
	}
	if err := h.verifyProof(c, view.Host.Inventory.TPMFingerprint(), progress.BootID, proof); err != nil {
		return h.deny(view.MAC(), client, what, err)
	}
	h.Fleet.Note(c.MAC, timeline.KindBootstrap, text)
	return nil
}
