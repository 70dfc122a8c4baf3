package profiles

import (
	"bytes"
	"fmt"

	baseutil "github.com/coreos/butane/base/util"
	"gopkg.in/yaml.v3"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// standIn is a text that Butane does not get to see. It is a host's own, which
// comes later, unless local is set.
type standIn struct {
	Text
	local *local
}

// setApart puts a frame's stand-ins in its skeleton. Local files get one too, so that
// frames which differ elsewhere share their encoding.
func (r *Rendered) setApart(b *Butane, doc *yaml.Node) {
	for i, p := range placesOf(doc) {
		own, isOwn := r.standIns[p.value.Value]
		s := standIn{Text: own}
		switch {
		case p.isLocal():
			s.standIn = fmt.Sprint(r.from.token, "local", i)
			s.local = &local{r.fill(p.value.Value, asItIs), b.lines.of(p.value.Line)}
			b.locals = append(b.locals, *s.local)
			p.key.Value = "inline"
		case !isOwn:
			continue
		}
		p.value.Value, p.value.Style = s.standIn, yaml.DoubleQuotedStyle
		b.standIns = append(b.standIns, s)
	}
}

// addLocals completes the translation of a frame with its local files. It makes
// sure that each stand-in is in exactly one place.
func (b *Butane) addLocals(f *Fragment) error {
	for _, s := range b.standIns {
		encoded := s.encode(s.standIn)
		if bytes.Count(f.JSON, []byte(encoded)) != 1 {
			return &Fault{File: b.file, Message: "a file or unit is given twice, or has another's place: give each one entry"}
		}
		if s.local == nil {
			continue
		}
		data, err := baseutil.ReadLocalFile(s.local.name, b.dir())
		if err != nil {
			return &Fault{File: b.file, Line: s.local.line,
				Message: fmt.Sprintf("the local file %s cannot be read: check that it is a file, and that bootd's user may read it", yamlfile.Show(s.local.name))}
		}
		f.apart = append(f.apart, encoded, b.cache.encode(s.local.name, data))
	}
	return nil
}
