package inventory

import (
	"bytes"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"testing"
)

func FuzzRead(f *testing.F) {
	f.Add(`{"schema_version":1,"boot_id":"b","interfaces":[{"name":"eth0","mac":"52:54:00:aa:bb:01"}],"disks":[{"name":"vda","size_bytes":1,"contents":"empty"}]}`)
	f.Add(`{"schema_version":2,"later":{},"disks":[{"name":"cciss!c0d0","contents":"later","stamp":{"install_id":"i","issued":"2026-01-01T00:00:00Z"}}]}`)
	f.Add(`{"schema_version":1,"disks":[{"name":"../mem"}]}`)
	f.Add(`{"schema_version":1,"disks":[{"name":"vda"},{"name":"vda"}]}`)
	f.Add(`{"schema_version":1,"disks":[{"name":"vda","stamp":{"issued":"2026-01-01T00:00:00+24:00"}}]}`)
	f.Add(`{"schema_version":1,"time":"2026-01-01T00:00:00+24:00"}`)
	f.Fuzz(func(t *testing.T, text string) {
		inv, err := Read(strings.NewReader(text))
		if err != nil {
			return
		}
		paths := map[string]bool{}
		for _, disk := range inv.Disks {
			if p := disk.Path(); paths[p] || path.Clean(p) != p || !strings.HasPrefix(p, "/dev/") || !slices.Contains([]Contents{Empty, Data, CoreOS, Unknown}, disk.Contents) {
				t.Errorf("took the disk %q with %q", p, disk.Contents)
			}
			paths[disk.Path()] = true
		}
		// What is read goes into the store, and one value that cannot would fail every commit.
		stored, err := json.Marshal(inv)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := Read(bytes.NewReader(stored)); err != nil && len(stored) <= MaxBytes {
			t.Errorf("%s does not read back: %v", stored, err)
		}
	})
}
