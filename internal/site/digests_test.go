package site_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

func TestDigestsTellWhatTwoBoxesMustShare(t *testing.T) {
	const host, butane = "profiles/52-54-00-00-00-01.yaml", "profiles/groups/all.bu"
	files := map[string]string{
		"bootd.yaml":           "interface: eth0\ndhcp: {mode: server}\n",
		host:                   "role: worker\nhostname: w0\n",
		butane:                 "variant: fcos\nversion: 1.5.0\nstorage:\n  files:\n    - path: /etc/{{ .hostname }}\n      contents: {local: motd}\n",
		"profiles/groups/motd": "hello",
	}
	digests := func(edits map[string]string) map[string]string {
		dir, all := t.TempDir(), maps.Clone(files)
		maps.Copy(all, edits)
		for name, text := range all {
			path := filepath.Join(dir, name)
			if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
				t.Fatal("cannot write " + path)
			}
		}
		cfg, err := config.Load(dir)
		if err != nil {
			t.Fatal(err)
		}
		snap := site.Load(dir, cfg)
		if len(snap.Problems) > 0 {
			t.Fatal(snap.Problems)
		}
		return snap.Digests()
	}
	before := digests(nil)
	for _, c := range []struct {
		file, text string
		want       []string
	}{
		{"bootd.yaml", "# Box b.\ninterface: eno2\nadmin: {listen: off}\ndhcp:\n  mode: server\n", nil},
		{"bootd.yaml", "interface: eth0\ndhcp: {mode: server, lease_time: 1h}\n", []string{"dhcp.lease_time in bootd.yaml"}},
		{host, "role: worker\nhostname: w0\nlabels: {rack: a}\n", []string{host}},
		{"profiles/groups/motd", "goodbye", []string{site.Results}},
	} {
		after := digests(map[string]string{c.file: c.text})
		maps.DeleteFunc(after, func(name, digest string) bool { return before[name] == digest })
		if got := slices.Sorted(maps.Keys(after)); !slices.Equal(got, c.want) {
			t.Errorf("%q: got %q, want %q", c.text, got, c.want)
		}
	}
}
