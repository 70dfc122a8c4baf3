package site

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

const (
	ledgerFile   = "state/pools.json"
	ledgerFormat = 1
)

// seat is what pools have given one host.
type seat struct {
	// Stem and MACs tell the host again. Heir is the MAC that is to replace it.
	Stem string     `json:"stem"`
	MACs []boot.MAC `json:"macs"`
	Heir boot.MAC   `json:"heir,omitzero"`
	// Number is the one in Hostname, and outlives a change of the pattern.
	Number   int        `json:"number,omitempty"`
	Hostname string     `json:"hostname,omitempty"`
	IP       netip.Addr `json:"ip,omitzero"`
	// Left is when the host was found to be in no pool.
	Left time.Time `json:"left,omitzero"`
}

func (s seat) equal(o seat) bool {
	return s.Stem == o.Stem && slices.Equal(s.MACs, o.MACs) && s.Heir == o.Heir &&
		s.Number == o.Number && s.Hostname == o.Hostname && s.IP == o.IP && s.Left.Equal(o.Left)
}

// ledger holds the seats as they are on disk.
type ledger struct {
	path  string
	read  bool
	seats []seat
}

type ledgerContents struct {
	Format int    `json:"format"`
	Seats  []seat `json:"seats"`
}

// load reads the file, unless it has already.
func (g *ledger) load() error {
	if g.read {
		return nil
	}
	var contents ledgerContents
	data, err := yamlfile.ReadBytes(g.path, maxIgnitionSize)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
	case err != nil:
		return err
	case json.Unmarshal(data, &contents) != nil || contents.Format < 1:
		return errors.New("is damaged: restore it from a backup, or remove it to number the hosts that are not installed afresh")
	case contents.Format > ledgerFormat:
		return fmt.Errorf("has format %d, which is newer than this bootd: upgrade bootd", contents.Format)
	}
	g.seats, g.read = contents.Seats, true
	return nil
}

// store returns once the seats are synced.
func (g *ledger) store(seats []seat) error {
	if slices.EqualFunc(seats, g.seats, seat.equal) {
		return nil
	}
	data, err := json.Marshal(ledgerContents{ledgerFormat, seats})
	if err == nil {
		err = atomicfile.Write(g.path, append(data, '\n'), 0o600)
	}
	if err != nil {
		// The path is of a temporary file, and would make each retry a new problem.
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			err = errno
		}
		return fmt.Errorf("%s cannot be written (%w): check that state/ is writable and has room", ledgerFile, err)
	}
	g.seats = seats
	return nil
}

// match gives each host the index of its seat. A file's name outlasts a change
// of machine, and a MAC a rename. The MAC of a host that has been there all
// along comes first, so that files which swap names do not swap numbers.
func match(seats []seat, hosts []*host) map[*host]int {
	type key struct {
		rank int
		stem string
		mac  boot.MAC
	}
	const presentMAC, stem, heir, formerMAC = 0, 1, 2, 3
	index := make(map[key]int, 2*len(seats))
	for i, s := range seats {
		rank := formerMAC
		if s.Left.IsZero() {
			rank = presentMAC
		}
		for _, mac := range s.MACs {
			index[key{rank: rank, mac: mac}] = i
		}
		if _, ok := index[key{rank: stem, stem: s.Stem}]; !ok || s.Left.IsZero() {
			index[key{rank: stem, stem: s.Stem}] = i
		}
		index[key{rank: heir, mac: s.Heir}] = i
	}
	matched, used := make(map[*host]int, len(seats)), make([]bool, len(seats))
	for rank := range formerMAC + 1 {
		for _, h := range hosts {
			for _, mac := range h.MACs {
				k := key{rank: rank, mac: mac}
				if rank == stem {
					k = key{rank: rank, stem: h.source.stem()}
				}
				_, done := matched[h]
				if i, ok := index[k]; ok && !done && !used[i] {
					matched[h], used[i] = i, true
				}
			}
		}
	}
	return matched
}
