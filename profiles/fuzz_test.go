package profiles

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode"
)

func addExamples(f *testing.F, patterns ...string) {
	for _, pattern := range patterns {
		files, _ := filepath.Glob("../internal/site/testdata/layers/profiles/" + pattern)
		if len(files) == 0 {
			f.Fatalf("no example is named %s", pattern)
		}
		for _, file := range files {
			data, err := os.ReadFile(file)
			if err != nil {
				f.Fatal(err)
			}
			f.Add(data)
		}
	}
}

// isFault wants an error to be one line that names its file.
func isFault(t *testing.T, err error, file string) bool {
	t.Helper()
	if err == nil {
		return false
	}
	if fault, ok := errors.AsType[*Fault](err); !ok || fault.File != file || fault.Line < 0 || strings.ContainsFunc(fault.Message, unicode.IsControl) {
		t.Errorf("not one line about %s: %q", file, err)
	}
	return true
}

func FuzzSettings(f *testing.F) {
	addExamples(f, "*.yaml", "groups/*.yaml")
	f.Add([]byte("role: worker\nbmc: {address: 'ipmi://198.18.0.9:623', password_env: A}\nlabels: {a/b: c}\ntaints: ['a=b:NoSchedule']\nvars: {a: b}\n"))
	f.Add([]byte("{role: master, rootDeviceHints: {hctl: '0:0:0:0', minSizeGigabytes: 100}}\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		const groupFile = "profiles/groups/all.yaml"
		if group, err := ParseGroup(groupFile, data); !isFault(t, err, groupFile) {
			member, _ := ParseHost(named, []byte("role: worker"))
			_, _ = Merge(member, map[string]*Settings{"all": group})
		}
		own, err := ParseHost(named, data)
		if isFault(t, err, named) {
			return
		}
		before, err := Merge(own, nil)
		if err != nil {
			return
		}
		edited, err := Edit(data, Change{Role: before.Profile.Role, Hostname: "edited"})
		if err != nil {
			return
		}
		before.Profile.Hostname = "edited"
		if after := effective(t, named, string(edited), nil); !reflect.DeepEqual(after, before.Profile) {
			t.Errorf("an edit of the name made\n%+v of\n%+v:\n%s", after, before.Profile, edited)
		}
	})
}

func FuzzPools(f *testing.F) {
	f.Add("worker-{n:02}", uint16(7))
	f.Add("1{n}1.Example.com.", uint16(10))
	f.Add("198.18.0.21 - 198.18.0.60", uint16(39))
	f.Add("0.0.0.1-255.255.255.254", uint16(65535))
	f.Fuzz(func(t *testing.T, text string, index uint16) {
		n := int(index) + 1
		if names, err := parseNames(text); err == nil {
			if _, err := parseHostname(names.At(n)); err != nil || names.Number(names.At(n)) != n {
				t.Errorf("name %d of %q is %q: %v", n, text, names.At(n), err)
			}
		}
		if addresses, err := parseAddresses(text); err == nil && n <= addresses.Len() && addresses.Number(addresses.At(n)) != n {
			t.Errorf("address %d of %q is %s", n, text, addresses.At(n))
		}
	})
}

func FuzzButane(f *testing.F) {
	addExamples(f, "groups/*.bu")
	f.Add([]byte(embedding("../state/install.key")))
	f.Add([]byte(users + "    - &a {name: core}\n    - *a\n"))
	f.Add([]byte("variant: openshift\nversion: 4.18.0\nmetadata: {name: a, labels: {machineconfiguration.openshift.io/role: worker}}\n"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		const file = "profiles/a.bu"
		b, err := ParseButane(dir, file, data)
		if isFault(t, err, file) {
			return
		}
		if fragment, _, err := b.Translate(); !isFault(t, err, file) {
			if _, _, err := ParseIgnition(file, fragment.JSON); err != nil {
				t.Errorf("%s is no Ignition config: %v", fragment.JSON, err)
			}
		}
	})
}

func FuzzIgnition(f *testing.F) {
	f.Add([]byte(`{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"/a","contents":{"source":"data:,a"}}]},"unused":1}`))
	f.Add([]byte("\ufeff{\r\n\"ignition\": {\"version\": \"2.2.0\"}}"))
	f.Add([]byte(`{"ignition":{"version":"3.6.0"},"systemd":{"units":[{"name":"a.service","contents":"[a"}]}}`))
	f.Add([]byte(`{"ignition":`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if fragment, _, err := ParseIgnition("a.ign", data); !isFault(t, err, "a.ign") && !json.Valid(fragment.JSON) {
			t.Errorf("took %q", fragment.JSON)
		}
	})
}

func FuzzScriptTemplate(f *testing.F) {
	for _, text := range []string{"#!ipxe\r\nboot", "#!ipxe\necho {{ .hostname }} {{ .x }}\n", "#!ipxe\n{{ if eq .role \"worker\" }}a{{ else }}b{{ end }}", "#!ipxe\n{{ range .vars }}{{ . }}{{ end }}", "{{ .none }}", "#!ipxe\n\x001\x00"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rendered, err := render("a.ipxe", text, "value")
		if isFault(t, err, "a.ipxe") {
			return
		}
		if script, err := rendered.Script(); !isFault(t, err, "a.ipxe") && (!strings.HasPrefix(script, "#!ipxe") || !strings.HasSuffix(script, "\n")) {
			t.Errorf("iPXE would not run %q", script)
		}
	})
}
