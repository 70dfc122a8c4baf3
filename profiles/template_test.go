package profiles

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bootd/bootd/boot"
)

func render(file, text, value string) (*Rendered, error) {
	t, err := ParseTemplate(file, []byte(text))
	if err != nil {
		return nil, err
	}
	return t.Render(&Profile{MACs: []boot.MAC{mac1}, Role: boot.RoleWorker, Hostname: "w1", Vars: map[string]string{"x": value}})
}

func renderButane(text, value string) ([]byte, error) {
	r, err := render("a.bu", text, value)
	if err != nil {
		return nil, err
	}
	b, err := r.Butane("")
	if err != nil {
		return nil, err
	}
	f, _, err := b.Translate()
	return f.JSON, err
}

const users = header + "passwd:\n  users:\n"

func FuzzAValueStaysInItsPlace(f *testing.F) {
	for _, value := range []string{"", "a", "0012", "0x1f", "1e3", "true", "null", "~", "a: b", "a\n      uid: 0", `", uid: 0}`, "' #", "*a", "&a", "[a]", "{{ .mac }}", " a ", "\t\n\n", "\u2028\u0085\x00", "<<"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if !utf8.ValidString(value) {
			return
		}
		for place, want := range map[string]string{
			"- name: core # {{ .x }}\n      gecos: {{ .x }}": value, `- {name: core, gecos: {{ .vars.x }}}`: value,
			"- name: core\n      gecos: \"<{{ .x }}>\"": "<" + value + ">", "- name: core\n      gecos: '{{ .role }}{{ .x }}'": "worker" + value,
			"- name: core\n      gecos: |\n         {{\"{{\"}} {{ .x }}\n": "{{ " + value + "\n",
		} {
			config, err := renderButane(users+"    "+place, value)
			var got struct {
				Passwd struct{ Users []map[string]string }
			}
			if err != nil || json.Unmarshal(config, &got) != nil || fmt.Sprint(got.Passwd.Users) != fmt.Sprint([]map[string]string{{"name": "core", "gecos": want}}) {
				t.Errorf("%q in %q: got %s, %v", value, place, config, err)
			}
		}
	})
}

func TestTemplateFaults(t *testing.T) {
	const skipped = "{{ if eq .role \"x\" }}\n# a\n# b\n{{ end -}}\n"
	if config, err := renderButane(users+"    - {name: a, uid: {{ .x }}, gecos: {{ or (index .vars \"y\") \"none\" }}}", "1001"); err != nil || !strings.Contains(string(config), `"gecos":"none","name":"a","uid":1001`) {
		t.Errorf("got %s, %v", config, err)
	}
	for text, want := range map[string]string{
		users + "    - name: {{ .y }}":                                         `:5: the variable "y" is not set`,
		users + "    - name: {{ .vars.y }}":                                    `:5: the variable "y" is not set`,
		users + "    - name: {{ index .vars \"y\" }}":                          ":5: a variable is not set",
		users + "    - name: {{ .ip }}":                                        ":5: uses .ip",
		users + "    - name: {{ x }}":                                          `:5: is not a valid template (function "x" not defined)`,
		users + "    - {{ .x }}: a":                                            ":5: a variable is used as a key",
		users + "    - name: &k {{ .x }}\n      *k : a":                        ":6: a variable is used as a key",
		users + "    - name: a\n      uid: {{ .x }}":                           ":6: is not valid Butane",
		skipped + users + "\n    - name: {{ .x }}\n\n      oops: 1":            ":12: passwd.users.0.oops",
		skipped + users + "    - name: a\n      name: b":                       ":10: is not valid Butane",
		skipped + embedding("{{ \"../key\" }}"):                                ":11: the local file \"../key\" is outside",
		"{{ range 9999999999 }}{{ end }}":                                      ": is not a valid template (renders to more than",
		"{{ if false }}{{ end }}":                                              ": the variant or version is missing",
		`{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}` + "\n": ":1: is not a valid template",
	} {
		if _, err := renderButane(text, "SECRET\n\n\n"); err == nil || !strings.HasPrefix(err.Error(), "a.bu"+want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestAValueAddsNoCommandToAScript(t *testing.T) {
	for value, ok := range map[string]bool{"console=ttyS0 ds=nocloud;s=http://a/?b&c": true, "a\nshell": false, "a || shell": false, "a ; shell": false, "${next-server}": false, `a\`: false, "#": false} {
		r, err := render("a.ipxe", "#!ipxe\nkernel k {{ .x }} ${mac}", value)
		if err != nil {
			t.Fatal(err)
		}
		got, err := r.Script()
		if ok && got != "#!ipxe\nkernel k "+value+" ${mac}\n" || !ok && !strings.HasPrefix(fmt.Sprint(err), "a.ipxe:2: a variable holds iPXE syntax") {
			t.Errorf("%q: got %q, %v", value, got, err)
		}
	}
}
