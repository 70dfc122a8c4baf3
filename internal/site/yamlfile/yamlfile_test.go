package yamlfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

const (
	sample     = "# a host\nrole: worker\nmac: 52:54:00:12:34:56\ndisk:\n  serial: 0012e3\ndns: [a, b]\n"
	sampleRead = `{role: worker, mac: "52:54:00:12:34:56", disk: {serial: "0012e3"}, dns: [a, b]}`
)

func utf16(order unicode.Endianness, mark unicode.BOMPolicy) string {
	text, _ := unicode.UTF16(order, mark).NewEncoder().String(strings.ReplaceAll(sample, "\n", "\r\n"))
	return text
}

var spellings = map[string]string{
	"clean":            sample,
	"BOM":              "\ufeff" + sample,
	"UTF-16LE":         utf16(unicode.LittleEndian, unicode.UseBOM),
	"UTF-16BE":         utf16(unicode.BigEndian, unicode.UseBOM),
	"CRLF":             strings.ReplaceAll(sample, "\n", "\r\n"),
	"CR":               strings.ReplaceAll(sample, "\n", "\r"),
	"no last newline":  strings.TrimSpace(sample),
	"markers":          "%YAML 1.2\n---\n" + sample + "...\n",
	"empty documents":  "---\n# a\n--- # b\n" + sample + "---\n",
	"indented":         "  " + strings.ReplaceAll("---\n"+sample, "\n", "\n  "),
	"indented by tabs": "---\n\t" + strings.ReplaceAll(sample, "\n", "\n\t"),
	"capitals":         strings.NewReplacer("role", "Role", "serial", "SERIAL").Replace(sample),
	"no-break spaces":  strings.ReplaceAll(sample, " ", "\u00a0"),
	"Latin-1 comment":  "# Zo\xeb's\n" + sample,
	"curly quotes":     strings.Replace(sample, "0012e3", "\u201c0012e3\u201d", 1),
	"tab after colon":  strings.ReplaceAll(sample, ": ", ":\t"),
	"Ctrl-Z":           sample + "\x1a",
	"JSON":             `{"role": "worker", "mac": "52:54:00:12:34:56", "disk": {"serial": "0012e3"}, "dns": ["a", "b"]}`,
	"JSON with tabs":   "{\n\t\"role\": \"worker\",\n\t\"mac\": \"52:54:00:12:34:56\",\n\t\"disk\": {\n\t\t\"serial\": \"0012e3\"\n\t},\n\t\"dns\": [\"a\", \"b\"]\n}\n",
	"merge and tag":    "role: &r worker\nmac: !!str 52:54:00:12:34:56\ndisk:\n  <<: {serial: 0012e3}\ndns:\n- a\n- >\n  b\n",
}

func TestSpellingsReadTheSame(t *testing.T) {
	for name, text := range spellings {
		root, err := Parse("a.yaml", []byte(text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := strings.ToLower(root.Inline()); got != sampleRead {
			t.Errorf("%s: read as %s", name, got)
		}
	}
}

func TestEncodings(t *testing.T) {
	// The letter comes late, as some readers judge a file by its start.
	padding := strings.Repeat("#", 5000)
	for name, c := range map[string]struct{ saved, text, fault string }{
		"UTF-8":               {saved: padding + "é€", text: padding + "é€"},
		"UTF-8 with a mark":   {saved: "\ufeffé€", text: "é€"},
		"Windows-1252":        {saved: padding + "\xe9\x80", text: padding + "é€"},
		"UTF-16LE":            {saved: "\xff\xfe\xe9\x00\xac\x20", text: "é€"},
		"UTF-16BE":            {saved: "\xfe\xff\x00\xe9\x20\xac", text: "é€"},
		"one letter":          {saved: "a", text: "a"},
		"empty":               {},
		"UTF-16 with no mark": {saved: utf16(unicode.LittleEndian, unicode.IgnoreBOM), fault: "UTF-16 without a byte order mark"},
		"UTF-32":              {saved: "\xff\xfe\x00\x00a\x00\x00\x00", fault: "UTF-32"},
		"a false mark":        {saved: "\ufeffcaf\xe9\n", fault: "characters in another encoding"},
	} {
		path := filepath.Join(t.TempDir(), "a.yaml")
		if err := os.WriteFile(path, []byte(c.saved), 0o600); err != nil {
			t.Fatal(err)
		}
		data, err := ReadFile(path, MaxSize)
		if (err != nil) != (c.fault != "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%s: got %v, want %q", name, err, c.fault)
		}
		if got := Decode(data); err == nil && got != c.text {
			t.Errorf("%s: read as %q", name, strings.TrimPrefix(got, padding))
		}
	}
}

func aliasBomb() string {
	text := "a0: &a0 [x, x]\n"
	for i := 1; i < 10; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	return text
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"a: 1\r\n\r\nA: 2\r\n", `a.yaml:3: the key "a" is already set on line 1`},
		{"ip_from: 1\nip-from: 2\n", "a.yaml:2: the key"},
		{"a: 1\n---\nb: 2\n", "a.yaml:3: a second YAML document"},
		{"a:\n\tb: 2\n", "a.yaml:2: is indented with a tab"},
		{"a: 1\nb: \"x\n", "a.yaml:2: is not valid YAML"},
		{"```yaml\na: 1\n```\n", "a.yaml:1: a Markdown code fence"},
		{"a: 1\n<<<<<<< HEAD\n", "a.yaml:2: a merge conflict"},
		{"a: 1\n\x00\x00\x00", "a.yaml:2: holds a control character"},
		{"a: !vault x\n", "a.yaml:1: a: the tag"},
		{"a: *b\n", "a.yaml:1: a: the alias has no anchor"},
		{"a: &a [*a]\n", "a.yaml:1: is nested more than"},
		{"a: " + strings.Repeat("[", 5000), "a.yaml:1: is nested more than"},
		{strings.Repeat("- ", 5000) + "a", "a.yaml:1: is nested more than"},
		{"a: " + strings.Repeat("[", MaxSize/2), "a.yaml:1: has far too many"},
		{strings.Repeat("a", MaxSize/2) + ":\n  b: 1\n", "a.yaml:1: a key is longer"},
		{"? a\n: b\n", "a.yaml:1: a key starts with ?"},
		{aliasBomb(), "aliases expand"},
		{strings.Repeat("#", MaxSize+1), "a.yaml: is larger than 1 MB"},
	} {
		if _, err := Parse("a.yaml", []byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %s", c.text, err, c.want)
		}
	}
}

func TestUnknownKeyNamesTheNearest(t *testing.T) {
	for key, want := range map[string]string{
		"hostnme": `did you mean "hostname"?`, "name": `did you mean "hostname"?`, "mac_address": `did you mean "mac"?`,
		"rol": `did you mean "role"?`, "colour": "use hostname, mac or role",
	} {
		root, err := Parse("a.yaml", []byte("\n"+key+":\n"))
		if err != nil {
			t.Fatal(err)
		}
		want = fmt.Sprintf("a.yaml:2: unknown key %q: %s", key, want)
		if err := root.Read(Keys{"hostname": nil, "mac": nil, "role": nil}); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestSet(t *testing.T) {
	for before, want := range map[string]string{
		"":                                   "disk: new\n",
		"# only\n":                           "# only\ndisk: new\n",
		"a: 1":                               "a: 1\ndisk: new\n",
		"---\na: 1\n...\n":                   "---\na: 1\ndisk: new\n...\n",
		"DISK: \"a # b\" # why\nb: 2\n":      "disk: new  # why\nb: 2\n",
		"disk:\n  # in\n  a: 1 # on\n\nb:\n": "disk: new\n# in\n# on\n\nb:\n",
		"disk:\n- a\n- b\n# next\nb: 2\n":    "disk: new\n# next\nb: 2\n",
		"disk: {\n  a: 1\n}\nb: 2\n":         "disk: new\nb: 2\n",
		"  a: 1\n  disk: 2\n":                "a: 1\ndisk: new\n",
		"# c\n{a: [x, true], disk: 2}\n":     "# c\na: [x, true]\ndisk: new\n",
	} {
		if got, err := Set("a.yaml", []byte(before), "disk", "new"); err != nil || string(got) != want {
			t.Errorf("%q: got %q, %v; want %q", before, got, err, want)
		}
	}
}

func TestReadFileDoesNotWaitOnAFIFO(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.yaml")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadFile(path, MaxSize); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Fatalf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range spellings {
		f.Add([]byte(text))
	}
	f.Add([]byte(aliasBomb()))
	f.Add([]byte("? a\n: |\n  b\nc: !!map\n  <<: [*x]\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := Parse("a.yaml", data); err != nil {
			if e, ok := errors.AsType[*Error](err); !ok || e.File != "a.yaml" || strings.ContainsAny(e.Message, "\r\n") {
				t.Fatalf("not one line with a file: %q", err)
			}
			return
		}
		edited, err := Set("a.yaml", data, "role", "edited")
		if err != nil {
			return
		}
		root, err := Parse("a.yaml", edited)
		if err != nil || !strings.Contains(root.Inline(), "role: edited") {
			t.Fatalf("%q became %q: %v", data, edited, err)
		}
	})
}

func FuzzQuote(f *testing.F) {
	for _, s := range []string{"a", "no", "Null", "007", "1e3", `a"b\c`, "a\nrole: x", "# a", "a: b", "*a", "\u2028\u00a0\U0001f4be", "\x00\x7f", "{a}", "a,b"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if !utf8.ValidString(s) || len(s) > 1000 {
			return
		}
		root, err := Parse("a.yaml", []byte("a: {b: "+Quote(s)+"}\n"))
		if err != nil || len(root.children) != 1 || root.children[0].children[0].text != strings.TrimSpace(s) {
			t.Fatalf("%q as %s did not read back: %v", s, Quote(s), err)
		}
	})
}
