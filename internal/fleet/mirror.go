package fleet

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/timeline"
)

// mirror is what a running cluster needs even when the database is damaged or
// has been moved away: a node whose disk comes first never shows its stamp
// again, and its address may be in no profile. It is a plain file, written
// behind, and holds nothing that could cause a write to a disk.
type mirror struct {
	Hosts      []mirroredHost        `json:"hosts"`
	Milestones map[string]*time.Time `json:"milestones"`
}

type mirroredHost struct {
	MACs    []boot.MAC   `json:"macs"`
	Number  uint32       `json:"number"`
	Install host.Install `json:"install"`
}

func (f *Fleet) mirrorPath() string { return filepath.Join(f.opts.Dir, "state", "installed.json") }

// recall fills a fleet that has no database, or a new one.
func (f *Fleet) recall() {
	var m mirror
	if data, err := os.ReadFile(f.mirrorPath()); err != nil || json.Unmarshal(data, &m) != nil {
		return
	}
	maps.Copy(f.milestones, m.Milestones)
	maps.Copy(f.pending.Milestones, m.Milestones)
	for _, known := range m.Hosts {
		if len(known.MACs) == 0 || f.byMAC[known.MACs[0]] != nil {
			continue
		}
		r := &record{host: host.New(known.MACs[0])}
		r.host.MACs, r.host.Number, r.host.Installed = known.MACs, known.Number, &known.Install
		// `then: worker` may have had its one order.
		r.host.ReusedInstall = known.Install.ID
		f.add(r)
		f.note(r, timeline.KindInstalled, "known as installed from state/installed.json, the database being lost")
	}
}

// updateMirror belongs to the writer.
func (f *Fleet) updateMirror() {
	f.mu.Lock()
	if !f.mirrorDue || f.down != nil {
		f.mu.Unlock()
		return
	}
	f.mirrorDue = false
	m := mirror{Milestones: maps.Clone(f.milestones)}
	for _, r := range f.hosts {
		if h := r.host; h.Installed != nil {
			m.Hosts = append(m.Hosts, mirroredHost{h.MACs, h.Number, *h.Installed})
		}
	}
	f.mu.Unlock()

	data, err := json.Marshal(m)
	if err != nil || atomicfile.Write(f.mirrorPath(), data, 0o600) != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.mirrorDue = true
	}
}
