package failover

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/store"
)

// moved stands for a box in the records that a move to etcd makes.
const moved = "moved"

// digests has one for each of a box's files.
type digests map[string]string

func recordKey(box, file string) string { return box + " " + file }

func byBox(records map[string]string) map[string]digests {
	all := map[string]digests{}
	for key, digest := range records {
		box, file, _ := strings.Cut(key, " ")
		if all[box] == nil {
			all[box] = digests{}
		}
		all[box][file] = digest
	}
	return all
}

func (d digests) sum() string {
	text, _ := json.Marshal(d) // Any such map encodes, in the order of its keys.
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

func differences(a, b digests) []string {
	differing := map[string]bool{}
	for _, d := range []digests{a, b} {
		for file := range d {
			if a[file] != b[file] {
				differing[file] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(differing))
}

// notAsIn gives the files that differ. [site.Results] differs whenever a profile does, so it
// is listed only alone, and only if both sides have it.
func (d digests) notAsIn(other digests) []string {
	files := differences(d, other)
	if len(files) > 1 || d[site.Results] == "" || other[site.Results] == "" {
		return slices.DeleteFunc(files, func(name string) bool { return name == site.Results })
	}
	return files
}

func describe(differing []string) string {
	const most = 3
	names := strings.Join(differing[:min(len(differing), most)], ", ")
	if len(differing) > most {
		names += fmt.Sprintf(" and %d more", len(differing)-most)
	}
	return "this box's files differ from the last active box's (" + names + ")"
}

// whileStopped leaves out the digest that needs the hosts' numbers, which only a running bootd has.
func whileStopped(snap *site.Snapshot) digests {
	d := snap.Digests()
	delete(d, site.Results)
	return d
}

// RecordsOf gives a site's files as records, for a store that no box has been active on yet.
// Without them, the first box to get the address would go on with whatever files it has.
func RecordsOf(snap *site.Snapshot) store.Records {
	records := store.Records{store.Files: {}}
	for file, digest := range whileStopped(snap) {
		records[store.Files][recordKey(moved, file)], _ = json.Marshal(digest) // Any string encodes.
	}
	return records
}

// CheckFiles refuses the files of a stopped bootd if a store has recorded others.
func CheckFiles(snap *site.Snapshot, stored store.Records) error {
	records := map[string]string{}
	for key, value := range stored[store.Files] {
		records[key] = strings.Trim(string(value), `"`) // A digest needs no escapes.
	}
	own := whileStopped(snap)
	for _, theirs := range byBox(records) {
		if differing := own.notAsIn(theirs); len(differing) > 0 {
			return errors.New(describe(differing))
		}
	}
	return nil
}
