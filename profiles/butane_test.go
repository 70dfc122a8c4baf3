package profiles

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const header = "variant: fcos\nversion: 1.5.0\n"

func translate(site, text string) (Fragment, []Fault, error) {
	b, err := ParseButane(site, "profiles/a.bu", []byte(text))
	if err != nil {
		return Fragment{}, nil, err
	}
	return b.Translate()
}

func embedding(local string) string {
	return header + "storage:\n  files:\n    - path: /etc/a\n      contents:\n        local: " + local + "\n"
}

func TestButane(t *testing.T) {
	root := t.TempDir()
	site := filepath.Join(root, "site")
	at := func(name string) string { return filepath.Join(site, name) }
	if err := errors.Join(os.MkdirAll(at("profiles"), 0o755), os.Mkdir(at("state"), 0o700),
		os.WriteFile(at("motd"), []byte("hello"), 0o644), os.WriteFile(at("state/key"), []byte("SECRET"), 0o600),
		os.WriteFile(at("../outside"), []byte("SECRET"), 0o600), syscall.Mkfifo(at("profiles/fifo"), 0o600),
		os.Symlink("../motd", at("profiles/inside")), os.Symlink("../state/key", at("profiles/key")),
		os.Symlink(root, at("profiles/out")), os.Symlink("..", at("profiles/up"))); err != nil {
		t.Fatal(err)
	}
	got, warnings, err := translate(site, "\ufeff---\r\n"+strings.ReplaceAll(embedding("inside"), "\n", "\r\n")+"---\n")
	if err != nil || len(warnings) > 0 || !strings.Contains(string(got.JSON), "data:,hello") {
		t.Errorf("got %s, %v, %v", got.JSON, warnings, err)
	}
	if _, warnings, err = translate(site, "variant: fcos\nversion: 1.7.0\n"); err != nil || len(warnings) != 1 || !strings.Contains(warnings[0].Error(), "a.bu:2: Ignition spec 3.6.0") {
		t.Errorf("got %v, %v", warnings, err)
	}
	const user = header + "passwd:\n  users:\n    - name: core\n"
	for text, want := range map[string]string{
		"":                                 ": the variant or version is missing",
		"variant: fcos\nversion: 9.0.0\n":  ":2: the variant or version is missing",
		header + "storag: {}\n":            ":3: storag: unused key storag",
		header + "---\nstorage: {}\n":      ":3: a second YAML document",
		header + "variant: fcos\n":         ":3: is not valid Butane",
		user + "      uid: SECRET\n":       ":6: is not valid Butane",
		user + "      uid: !!int SECRET\n": ": is not valid Butane",
		header + "storage:\n  files:\n    - path: /a\n      contents: {source: \"http://u:SECRET@a b/\"}\n": ":6: storage.files.0.contents.source",
		header + "systemd:\n  units:\n    - name: a.service\n      contents: \"[Service]\\nSECRET\\n\"\n":   ":6: systemd.units.0.contents",
		strings.Repeat("a: 1\n", maxKeys+1):              ": has far too many keys",
		embedding("missing"):                             `:7: the local file "missing" cannot be found`,
		embedding("../../outside"):                       `:7: the local file "../../outside" is outside profiles`,
		embedding("out/outside"):                         `:7: the local file "out/outside" leads out of the site`,
		embedding("key"):                                 `:7: the local file "key" leads to state/`,
		embedding("fifo"):                                `:7: the local file "fifo" is or holds a special file`,
		header + "storage:\n  trees:\n    - local: up\n": `:5: the local file "up" leads to state/`,
		user + "      gecos: &k out/outside\n      ssh_authorized_keys_local: [*k]\n": `:7: the local file "out/outside" leads out`,
	} {
		if _, _, err := translate(site, text); err == nil || !strings.HasPrefix(err.Error(), "profiles/a.bu"+want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestParseIgnition(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeff" + `{"ignition":{"version":"3.5.0"}}`:         "",
		"{\n" + `"ignition":{"version":"3.6.0"}}`:             "warning a.ign:2: Ignition spec 3.6.0 is newer",
		`{"ignition":{"version":"3.2.0"},` + "\n" + `"x": 1}`: "warning a.ign:2: x: unused key",
		"":                                 "a.ign: is not whole, valid JSON",
		"{\n\n\"SECRET":                    "a.ign:3: is not whole, valid JSON",
		`{"ignition":{"version":"2.2.0"}}`: "a.ign:1: ignition.version is missing or unknown",
		`{}`:                               "a.ign: ignition.version is missing or unknown",
		`{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"/a","contents":{"source":"data:SECRET"}}]}}`: "a.ign:1: storage.files.0.contents.source",
	} {
		_, warnings, err := ParseIgnition("a.ign", []byte(text))
		got := ""
		if err != nil {
			got = err.Error()
		} else if len(warnings) > 0 {
			got = "warning " + warnings[0].Error()
		}
		if !strings.HasPrefix(got, want) || want == "" && got != "" || strings.Contains(got, "SECRET") {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
