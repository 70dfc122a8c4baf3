package site

import (
	"crypto/sha256"
	"fmt"

	"github.com/coreos/ignition/v2/config/v3_6/types"

	"github.com/bootd/bootd/profiles"
	"github.com/bootd/bootd/rootfs"
)

// frame is the translation of what hosts have in common in a Butane template.
// See [profiles.Rendered.Split].
type frame struct {
	fragment profiles.Fragment
	warnings []profiles.Fault
	outline  types.Config
	entries  []entry
	// versions has each that it has given, by the hash of the host's own texts.
	versions map[[sha256.Size]byte]*version
}

// mustRead reports whether a unit has something that the plan or the host checks look for.
func mustRead(unit string) bool {
	return maySetHostname(unit) || len(rootfs.DiskCommands([]types.Unit{{Contents: &unit}})) > 0
}

// translateFrame gives the local files even if it fails.
func translateFrame(config *profiles.Butane) (*frame, inputs, error) {
	var err error
	f := &frame{versions: map[[sha256.Size]byte]*version{}}
	locals := readAtRest(config.Locals(), func() { f.fragment, f.warnings, err = config.Translate() })
	if err != nil {
		return nil, locals, err
	}
	f.outline = profiles.Outline(f.fragment.JSON)
	f.entries = entriesOf(f.outline)
	return f, locals, nil
}

// with gives the version for a host that has these texts of its own.
func (f *frame) with(own []profiles.Text) *version {
	key := sha256.Sum256(fmt.Appendf(nil, "%#v", own))
	if f.versions[key] == nil {
		fragment := f.fragment.With(own)
		// Butane's JSON is compact, so the digest is what the same text has as a plain file.
		f.versions[key] = &version{fragment: fragment, digest: fragment.Sum(), warnings: f.warnings,
			entries: f.entries, identity: identityOf(fragment, f.outline)}
	}
	return f.versions[key]
}
