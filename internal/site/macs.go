package site

import (
	"fmt"
	"slices"

	"github.com/bootd/bootd/boot"
)

// settleMACs decides which version of each host's file is in force. A MAC stays
// with the file that has it. Two files that come for it at once are both
// refused, since the wrong guess would install the wrong system.
func (b *builder) settleMACs(files []*source) {
	files = slices.DeleteFunc(slices.Clone(files), func(s *source) bool { return s.wanted() == nil })
	holders := make(map[boot.MAC]*source, len(files))
	comers := map[boot.MAC][]*source{}
	for _, s := range files {
		for _, mac := range s.wanted().settings.MACs() {
			if holders[mac] == nil && s.kept != nil && slices.Contains(s.kept.settings.MACs(), mac) {
				holders[mac] = s
			} else {
				comers[mac] = append(comers[mac], s)
			}
		}
	}
	var refused []*source
	for _, s := range files {
		if mac, rival := rivalOf(s, holders, comers); rival != nil {
			refused = append(refused, s)
			b.refuse(s, mac, rival)
		} else {
			b.keep(s, s.wanted())
		}
	}
	// A refused edit falls back to the last good version, unless another file has
	// taken up a MAC that the edit let go.
	for _, s := range refused {
		if s.kept != nil && slices.ContainsFunc(s.kept.settings.MACs(), func(mac boot.MAC) bool {
			return slices.ContainsFunc(append(comers[mac], holders[mac]), func(other *source) bool {
				return other != nil && other != s && other.kept != nil && slices.Contains(other.kept.settings.MACs(), mac)
			})
		}) {
			b.keep(s, nil)
		}
	}
}

func rivalOf(s *source, holders map[boot.MAC]*source, comers map[boot.MAC][]*source) (boot.MAC, *source) {
	for _, mac := range s.wanted().settings.MACs() {
		if holder := holders[mac]; holder != nil {
			if holder != s {
				return mac, holder
			}
			continue
		}
		for _, other := range comers[mac] {
			if other != s {
				return mac, other
			}
		}
	}
	return boot.MAC{}, nil
}

func (b *builder) refuse(s *source, mac boot.MAC, rival *source) {
	wanted := s.wanted().settings
	p := Problem{File: s.file, Line: wanted.Line("mac"), MACs: wanted.MACs(),
		Message: fmt.Sprintf("mac: %s is also in %s: keep one file for each machine", mac, rival.file)}
	if s.kept != nil {
		p.MACs = s.kept.settings.MACs()
	}
	b.problems = append(b.problems, p)
}
