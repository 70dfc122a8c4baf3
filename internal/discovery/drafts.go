package discovery

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

// draft is what is known of one host's file in discovered/.
type draft struct {
	// inventory is the one that it was last made from. It is nil once the host has a profile.
	inventory *inventory.Inventory
	// sum tells bootd's own draft from one that an operator is editing.
	sum [sha256.Size]byte
}

// keepDrafts keeps one draft for each host that has an inventory and no profile.
func (d *Agents) keepDrafts(ctx context.Context) {
	drafts := map[string]draft{}
	wait.Until(func() {
		if err := d.syncDrafts(drafts); err != nil {
			d.opts.Log.Warn().Err(err).Msg("cannot update a draft profile; `bootd assign` works without it")
		}
	}, draftInterval, ctx.Done())
}

// syncDrafts tries each change once, and gives the last failure.
func (d *Agents) syncDrafts(drafts map[string]draft) (err error) {
	discovered := make(map[string]bool, len(drafts))
	var changed []host.Host
	d.opts.Fleet.Each(func(h *host.Host, p *site.Profile) {
		if h.Inventory == nil {
			return
		}
		discovered[h.ID] = true
		wanted := *h
		if p != nil {
			wanted.Inventory = nil
		}
		if last, known := drafts[h.ID]; !known || last.inventory != wanted.Inventory {
			changed = append(changed, wanted)
		}
	})
	for _, h := range changed {
		next := draft{inventory: h.Inventory, sum: drafts[h.ID].sum}
		if h.Inventory == nil {
			err = cmp.Or(d.removeDraft(h.ID), err)
		} else {
			err = cmp.Or(d.writeDraft(h, &next.sum), err)
		}
		drafts[h.ID] = next
	}
	for id, last := range drafts {
		if discovered[id] {
			continue
		}
		delete(drafts, id)
		// An operator's edits outlast the host.
		if present, _ := os.ReadFile(d.draftPath(id)); sha256.Sum256(present) == last.sum {
			err = cmp.Or(d.removeDraft(id), err)
		}
	}
	return err
}

func (d *Agents) draftPath(id string) string {
	return filepath.Join(d.opts.Dir, "discovered", id+".yaml")
}

func (d *Agents) removeDraft(id string) error {
	if err := os.Remove(d.draftPath(id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// writeDraft leaves a file alone unless it is missing or has the given sum, which it updates.
func (d *Agents) writeDraft(h host.Host, sum *[sha256.Size]byte) error {
	path, text := d.draftPath(h.ID), profiles.Draft(h.MACs, h.Inventory)
	present, err := os.ReadFile(path)
	if err == nil && sha256.Sum256(present) != *sum && !bytes.Equal(present, text) {
		return nil
	}
	*sum = sha256.Sum256(text)
	if bytes.Equal(present, text) {
		return nil
	}
	return atomicfile.Save(path, text)
}
