package site

import (
	"crypto/sha256"
	"fmt"

	"github.com/bootd/bootd/internal/site/config"
)

// Results is the name, among a snapshot's digests, for all that the profiles would install.
// It alone differs when an embedded file or a last good version does.
const Results = "a file that a profile embeds"

// Digests gives a short hash of each file, image and section of the settings that the
// snapshot was made from. Two boxes with the same site give the same.
func (s *Snapshot) Digests() map[string]string {
	short := func(sum [sha256.Size]byte) string { return fmt.Sprintf("%.8x", sum) }
	digests := make(map[string]string, len(s.origin.sums))
	for file, sum := range s.origin.sums {
		digests[file] = short(sum)
		// Its bytes are read, but its hosts do not have them yet.
		if s.origin.loading[file] {
			digests[file] += ", still loading"
		}
	}
	for key, value := range s.Config.Shared() {
		digests[key+" in "+config.FileName] = short(sha256.Sum256([]byte(value)))
	}
	for _, set := range s.Assets {
		digests[fmt.Sprintf("the %s image %s for %s", set.Kind, set.Build, set.Arch)] = fmt.Sprint(set.SizeBytes)
	}
	var hashes []byte
	for _, p := range s.Profiles {
		hashes = append(hashes, p.Hash[:]...)
	}
	digests[Results] = short(sha256.Sum256(hashes))
	return digests
}
