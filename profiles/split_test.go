package profiles

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func readsMkfs(unit string) bool { return strings.Contains(unit, "mkfs") }

// translateSplit translates a template by way of its frame.
func translateSplit(site string, r *Rendered) (Fragment, error) {
	frame, own := r.Split(readsMkfs)
	b, err := frame.Butane(site)
	if err != nil {
		return Fragment{}, err
	}
	f, _, err := b.Translate()
	return f.With(own), err
}

// sameAsButane checks that splitting changes neither the config nor the fault.
func sameAsButane(t *testing.T, site, text, value string) {
	t.Helper()
	r, err := render("a.bu", text, value)
	if err != nil {
		return
	}
	var want Fragment
	b, wantErr := r.Butane(site)
	if wantErr == nil {
		want, _, wantErr = b.Translate()
	}
	got, err := translateSplit(site, r)
	if fmt.Sprint(err) != fmt.Sprint(wantErr) {
		t.Fatalf("%q in\n%s\ngot %v, want %v", value, text, err, wantErr)
	}
	if err == nil && (!bytes.Equal(got.Whole().JSON, want.JSON) || got.Sum() != sha256.Sum256(want.JSON)) {
		t.Fatalf("%q in\n%s\ngot  %s\nwant %s", value, text, got.Whole().JSON, want.JSON)
	}
}

func siteWithLocal(t testing.TB) string {
	site := t.TempDir()
	if err := os.WriteFile(filepath.Join(site, "w1"), bytes.Repeat([]byte("a <local> & file\n"), 50), 0o644); err != nil {
		t.Fatal(err)
	}
	return site
}

const someFiles = `storage:
  files:
    - {path: /a, contents: {inline: {{ .x }}}}
    - {path: /b, contents: {inline: the same for all}}
    - {path: /c, contents: {local: "{{ .hostname }}"}}
    - path: /d
      contents:
        inline: |
          {{ .hostname }} has {{ .x }}
          and {{ .x }}
`

const someUnits = `systemd:
  units:
    - name: a.service
      contents: "[Service]\nExecStart={{ .x }}"
      dropins: [{name: a.conf, contents: "[Service]\nEnvironment=A={{ .x }}"}]
    - {name: b.service, contents: "[Service]\nUser=a"}
`

func FuzzASplitChangesNothing(f *testing.F) {
	for _, value := range []string{"", "a", "0012", "true", "null", "a: b\n", "<&>\"\\", "\u2028\u0085\x00\ufeff", "\xff", "é€", strings.Repeat("é", 9)} {
		f.Add(value)
	}
	// Somewhere among these lengths, compression begins to pay.
	for n := 20; n < 60; n++ {
		f.Add(strings.Repeat("a", n))
	}
	site := siteWithLocal(f)
	for _, unit := range []string{"[Install]\nWantedBy=a", "[Install]", "[Service]\nA=b", "[Service", "# a", "[Unit]\nA=\b\f\x7f", "mkfs /dev/a", strings.Repeat("a", 5000)} {
		f.Add(unit)
	}
	f.Fuzz(func(t *testing.T, value string) {
		sameAsButane(t, site, header+someFiles+someUnits, value)
		sameAsButane(t, site, header+"systemd: {units: [{name: a.service, enabled: true, contents: {{ .x }} }]}", value)
	})
}

func TestASplitChangesNothingInAnySpecOrForm(t *testing.T) {
	site, value := siteWithLocal(t), strings.Repeat("long ", 50)
	for minor := range 24 {
		sameAsButane(t, site, fmt.Sprintf("variant: fcos\nversion: 1.%d.0\n", minor)+someFiles+someUnits, value)
		sameAsButane(t, site, fmt.Sprintf("variant: openshift\nversion: 4.%d.0\n", minor)+
			"metadata: {name: a, labels: {machineconfiguration.openshift.io/role: worker}}\n"+someFiles+someUnits, value)
	}
	for _, more := range []string{
		"    - {path: /e, contents: {inline: &shared '{{ .x }}'}}\n    - {path: /f, append: [{inline: *shared}]}",
		"    - {path: /e, contents: {inline: '{{ .x }}', compression: gzip}}",
		"    - {path: /e, contents: {inline: !!binary aGk=}}",
		"    - {path: /e, contents: {inline: ''}}",
		"    - {path: /e, contents: {inline: ['{{ .x }}']}}",
		"    - {path: /e, contents: {local: missing}}",
		"    - {path: /e, contents: {local: ../w1}}",
		"    - {path: /a, contents: {inline: twice}}",
		"  filesystems: [{device: /dev/a, path: /var, format: xfs, with_mount_unit: true}]\n" +
			"systemd: {units: [{name: var.mount, contents: \"[Mount]\\nWhat={{ .x }}\"}]}",
		"systemd: {units: [{name: a.service, contents: \"[A]\\nB={{ .x }}\", contents_local: w1}]}",
		"    - {path: relative, contents: {inline: '{{ .x }}'}}",
		"    - {path: /boot/grub2/user.cfg, contents: {inline: '{{ .x }}'}}\ngrub: {users: [{name: a, password_hash: b}]}",
	} {
		sameAsButane(t, site, header+someFiles+more, value)
	}
}

func TestOnlyTheTextsOfFilesAndUnitsStayOutOfAFrame(t *testing.T) {
	for text, shared := range map[string]bool{
		someUnits: true,
		"systemd: {units: [{name: a.service, contents: \"[Service]\\nExecStart=mkfs {{ .x }}\"}]}": false,
		someFiles: true,
		"storage: {files: [{path: '/{{ .x }}'}]}":                                                              false,
		"storage: {disks: [{device: '/dev/{{ .x }}'}]}":                                                        false,
		"systemd: {units: [{name: a.service, contents: '#{{ .x }}'}]}":                                         false,
		"ignition: {config: {merge: [{inline: '{{ .x }}'}]}}":                                                  false,
		"storage: {files: [{path: /a, contents: {local: '{{ .x }}'}}]}":                                        false,
		"{{ if eq .x \"a\" }}storage: {disks: [{device: /dev/a}]}{{ end }}":                                    false,
		"storage: {files: [{path: /a, contents: &c {inline: '{{ .x }}'}}]}\nignition: {config: {merge: [*c]}}": false,
	} {
		sums := map[[sha256.Size]byte]bool{}
		for _, value := range []string{"a", "b"} {
			r, err := render("a.bu", header+text, value)
			if err != nil {
				t.Fatal(err)
			}
			frame, _ := r.Split(readsMkfs)
			sums[frame.Sum()] = true
		}
		if shared != (len(sums) == 1) {
			t.Errorf("%q has %d frames", text, len(sums))
		}
	}
}

func TestOnlyLongFilesAreSetApart(t *testing.T) {
	long := `{"source":"data:,` + strings.Repeat("a", longSource) + `"}`
	files := `"storage":{"files":[{"path":"/a","contents":` + long + `}]}`
	for text, apart := range map[string]bool{
		`{` + files + `}`: true,
		`{"ignition":{"config":{"merge":[` + long + `]}}}`:               false,
		`{"ignition":{"config":{"merge":[` + long + `]}},` + files + `}`: false,
	} {
		f := Fragment{JSON: []byte(text)}.SetLongFilesApart(Outline([]byte(text)).Storage.Files)
		if string(f.Whole().JSON) != text || apart != (len(f.JSON) < len(text)) {
			t.Errorf("%.50s: got %d bytes of %d", text, len(f.JSON), len(text))
		}
	}
}

func TestAConfigWithTooManyFilesIsRefused(t *testing.T) {
	text := `{"ignition":{"version":"3.2.0"},"storage":{"links":[{}],"files":[{}` + strings.Repeat(",{}", maxNodes-1) + `]}}`
	if _, _, err := ParseIgnition("a.ign", []byte(text)); !strings.Contains(fmt.Sprint(err), "a.ign: has 100001 files, directories and links, and the limit is 100000") {
		t.Errorf("got %v", err)
	}
}
