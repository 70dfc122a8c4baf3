package fleet

import (
	"encoding/json"
	"maps"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/host"
)

// A running node needs its name and address even when the database is damaged
// or has been moved away, and they may be in no profile. So they are also in a
// plain file, which counts for a MAC until its host is known to be installed
// again, forgotten or replaced.
type identities map[boot.MAC]host.Identity

func (f *Fleet) identitiesPath() string { return filepath.Join(f.opts.Dir, "state", "identities.json") }

func (f *Fleet) readIdentities() {
	data, err := os.ReadFile(f.identitiesPath())
	if err != nil || json.Unmarshal(data, &f.mirrored) != nil {
		f.mirrored = nil
	}
	f.remembered = identities{}
	maps.Copy(f.remembered, f.mirrored)
	f.rememberedIPs = map[netip.Addr]int{}
	for _, id := range f.remembered {
		f.rememberedIPs[id.IP]++
	}
}

func (f *Fleet) unremember(macs []boot.MAC) {
	for _, mac := range macs {
		if id, ok := f.remembered[mac]; ok {
			f.rememberedIPs[id.IP]--
			delete(f.remembered, mac)
		}
	}
}

// kept gives the identity of the system that a MAC's machine runs.
func (f *Fleet) kept(r *record, mac boot.MAC) (host.Identity, bool) {
	if r != nil {
		if id, ok := r.host.Kept(); ok {
			return id, true
		}
	}
	id, ok := f.remembered[mac]
	return id, ok
}

// Identities gives the name and address that each installed machine's MAC keeps.
func (f *Fleet) Identities() map[boot.MAC]host.Identity {
	f.mu.RLock()
	defer f.mu.RUnlock()
	all := maps.Clone(f.remembered)
	for _, r := range f.hosts {
		if id, ok := r.host.Kept(); ok {
			for _, mac := range r.host.MACs {
				all[mac] = id
			}
		}
	}
	return all
}

// mirrorIdentities belongs to the writer.
func (f *Fleet) mirrorIdentities() {
	all := f.Identities()
	if maps.Equal(all, f.mirrored) || f.Down() != nil {
		return
	}
	data, err := json.MarshalIndent(all, "", " ")
	if err == nil && atomicfile.Write(f.identitiesPath(), data, 0o600) == nil {
		f.mirrored = all
	}
}
