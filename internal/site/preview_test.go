package site

import (
	"io/fs"
	"maps"
	"os"
	"testing"
)

func (f *fixture) files() map[string]string {
	files := map[string]string{}
	f.must(fs.WalkDir(os.DirFS(f.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(f.at(name))
		files[name] = string(data)
		return err
	}))
	return files
}

func TestPreviewIsWhatASaveWouldGive(t *testing.T) {
	for name, edit := range map[string]struct{ file, text string }{
		"a new member of a pool": {"profiles/c.yaml", worker(3, "group: rack")},
		"another group":          {fileB, worker(2, "group: rack")},
		"a name that is taken":   {fileB, worker(2, "hostname: w1")},
		"a broken file":          {fileA, "["},
		"a group":                {"profiles/groups/rack.yaml", "hostname: n{n}"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newSite(t, fileA, worker(1, "group: rack"), fileB, worker(2), "profiles/groups/rack.yaml", "hostname: w{n}\noverwrite: true",
				"profiles/groups/rack.bu", butane+"storage: {files: [{path: '/etc/{{ .hostname }}'}]}")
			before, files := f.Refresh(), f.files()
			preview := f.Preview(edit.file, []byte(edit.text))
			// A build that is forced would show any trace in the loader.
			f.loader.stale = true
			if !sameHosts(f.Refresh(), before) || !maps.Equal(f.files(), files) {
				t.Error("the preview changed the site")
			}
			saved := f.edit(edit.file, edit.text)
			if len(preview.Profiles) != len(saved.Profiles) || len(preview.Problems) != len(saved.Problems) || sameHosts(saved, before) {
				t.Fatalf("got %+v, want %+v", preview, saved)
			}
			for i, want := range saved.Profiles {
				if got := preview.Profiles[i]; got.Hash != want.Hash || holds(got) != holds(want) {
					t.Errorf("got %+v, want %+v", got, want)
				}
			}
		})
	}
}
