package fleet

import (
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/profiles"
)

func (f *Fleet) markDraft(id string) {
	f.redraft[id] = struct{}{}
	wake(f.wakeDrafts)
}

// runDrafts keeps one draft for each host that has an inventory and no profile.
func (f *Fleet) runDrafts(ctx context.Context) {
	d := drafter{dir: filepath.Join(f.opts.Dir, "discovered"), written: map[string][sha256.Size]byte{}}
	for {
		select {
		case <-f.wakeDrafts:
		case <-ctx.Done():
			return
		}
		for id, h := range f.takeRedrafts() {
			if err := d.sync(id, h); err != nil {
				f.opts.Log.Warn().Err(err).Msg("cannot update a draft profile; `bootd assign` works without it")
			}
		}
	}
}

// takeRedrafts gives nil for a host that should have no draft.
func (f *Fleet) takeRedrafts() map[string]*host.Host {
	f.mu.Lock()
	defer f.mu.Unlock()
	hosts := map[string]*host.Host{}
	for id := range f.redraft {
		switch r := f.hosts[id]; {
		case r == nil || f.files.profileOf(r) != nil:
			hosts[id] = nil
		case r.host.Inventory != nil:
			h := r.host
			hosts[id] = &h
		}
	}
	clear(f.redraft)
	return hosts
}

type drafter struct {
	dir string
	// written tells bootd's own drafts from those that an operator is editing.
	written map[string][sha256.Size]byte
}

func (d drafter) sync(id string, h *host.Host) error {
	path := filepath.Join(d.dir, id+".yaml")
	if h == nil {
		delete(d.written, id)
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	draft := profiles.Draft(h.MACs, h.Inventory)
	sum := sha256.Sum256(draft)
	if present, err := os.ReadFile(path); err == nil {
		if found := sha256.Sum256(present); found == sum {
			d.written[id] = sum
			return nil
		} else if found != d.written[id] {
			return nil
		}
	}
	d.written[id] = sum
	if err := os.MkdirAll(d.dir, 0o755); err != nil {
		return err
	}
	return atomicfile.Write(path, draft, 0o644)
}
