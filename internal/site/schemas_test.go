package site_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"

	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

// parsers gives the fault that each kind of file has with a text, or "".
var parsers = map[string]func(text string) string{
	"settings": func(text string) string { return faultText(config.Parse("/nowhere", []byte(text))) },
	"profile": func(text string) string {
		return faultText(profiles.ParseHost("profiles/52-54-00-aa-bb-01.yaml", []byte(text)))
	},
	"group": func(text string) string {
		return faultText(profiles.ParseGroup("profiles/groups/g.yaml", []byte(text)))
	},
}

func faultText[T any](_ T, err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// formsOf gives each form that a value or an item may have.
func formsOf(s yamlfile.Schema) []yamlfile.Schema {
	forms := []yamlfile.Schema{s}
	for _, form := range s.AnyOf {
		forms = append(forms, formsOf(form)...)
	}
	return forms
}

// offered reads the keys or words that a parser names when it meets one far from all of them.
func offered(fault string) []string {
	_, list, found := strings.Cut(fault, ": use ")
	if !found {
		return nil
	}
	list, _, _ = strings.Cut(list, ", or write")
	return strings.Split(strings.Replace(list, " or ", ", ", 1), ", ")
}

// holdToParser compares the schema of the value at the %s in frame with what the parser takes there.
func holdToParser(t *testing.T, kind, frame string, s yamlfile.Schema) {
	const junk = "qqqqqqqqqqqqqqqqqqqq"
	try := func(value string) string { return parsers[kind](fmt.Sprintf(frame, value)) }
	fields, takesBool := yamlfile.Fields{}, false
	var words []string
	for _, form := range formsOf(s) {
		maps.Copy(fields, form.Properties)
		takesBool = takesBool || slices.Contains(form.Type, "boolean")
		for _, word := range form.Enum {
			words = append(words, fmt.Sprint(word))
		}
	}

	if fault := try("{" + junk + ": 1}"); strings.Contains(fault, "unknown key") {
		for _, key := range offered(fault) {
			_, listed := fields[key]
			if !listed && !strings.Contains(try("{"+key+": "+sampleOf(key)+"}"), "a group cannot set this") {
				t.Errorf("%s: the schema lacks the key %s in %s", kind, key, frame)
			}
		}
		if len(offered(fault)) == 0 {
			t.Errorf("%s: no keys in %q", kind, fault)
		}
	} else if len(fields) > 0 {
		t.Errorf("%s: only the schema has keys in %s: %s", kind, frame, fault)
	}
	for key, field := range fields {
		if strings.Contains(try("{"+key+": null}"), "unknown key") {
			t.Errorf("%s: only the schema has the key %s in %s", kind, key, frame)
		}
		holdToParser(t, kind, fmt.Sprintf(frame, "{"+key+": %s}"), field)
	}

	fault := try(junk)
	if regexp.MustCompile(`is not a choice|unknown role|there is no check`).MatchString(fault) {
		for _, word := range offered(fault) {
			if !slices.Contains(words, word) {
				t.Errorf("%s: the schema lacks the word %s in %s", kind, word, frame)
			}
		}
	}
	if strings.Contains(fault, "neither true nor false") && !takesBool {
		t.Errorf("%s: the schema lacks true and false in %s", kind, frame)
	}
	if takesBool {
		words = append(words, "true", "false")
	}
	for _, word := range words {
		// A fault about the value quotes it. Others are about keys that this text lacks.
		if fault := try(word); strings.Contains(fault, `"`+word+`"`) {
			t.Errorf("%s: only the schema has the word %s in %s: %s", kind, word, frame, fault)
		}
	}
}

func sampleOf(key string) string {
	return map[string]string{"mac": "52-54-00-aa-bb-01", "group": "g", "tpm_key": strings.Repeat("a", 64)}[key]
}

func TestTheSchemasHaveWhatTheParsersTake(t *testing.T) {
	for kind, schema := range site.Schemas() {
		holdToParser(t, kind, "%s", schema)
	}
}

func TestExamplesFitTheSchemas(t *testing.T) {
	dir := t.TempDir()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(site.WriteSchemas(dir))
	validators := map[string]*jsonschema.Schema{}
	for kind := range parsers {
		validators[kind] = jsonschema.NewCompiler().MustCompile(filepath.Join(dir, kind+".json"))
	}
	validate := func(kind, text string) error {
		var value any
		check(yaml.Unmarshal([]byte(text), &value))
		encoded, err := json.Marshal(value)
		check(err)
		value, err = jsonschema.UnmarshalJSON(bytes.NewReader(encoded))
		check(err)
		return validators[kind].Validate(value)
	}
	for kind, text := range map[string]string{"settings": "dhcp: {mode: relay}", "profile": "disk: {serail: S}", "group": "group: g"} {
		if validate(kind, text) == nil {
			t.Errorf("%q passes as %s", text, kind)
		}
	}

	texts := []string{`{network: {vlan: "20"}, secure_boot: "TRUE"}`, string(config.Starter("")), regexp.MustCompile(`(?m)^#([a-z]|  )`).ReplaceAllString(string(config.Starter("eth1")), "$1")}
	block := regexp.MustCompile("(?ms)^```yaml\n(.*?)^```")
	for _, top := range []string{"../../examples", "../../docs"} {
		check(filepath.WalkDir(top, func(path string, _ fs.DirEntry, err error) error {
			data, _ := os.ReadFile(path)
			if filepath.Ext(path) == ".yaml" {
				texts = append(texts, string(data))
			}
			for _, match := range block.FindAllSubmatch(data, -1) {
				texts = append(texts, string(match[1]))
			}
			return err
		}))
	}
	// A text is a whole file of each kind whose parser takes it.
	counts := map[string]int{}
	for _, text := range texts {
		for kind, parse := range parsers {
			named := kind == "profile" && faultText(profiles.ParseHost("profiles/a.yaml", []byte(text))) == ""
			if parse(text) != "" && !named {
				continue
			}
			counts[kind]++
			if err := validate(kind, text); err != nil {
				t.Errorf("as %s: %v\n%s", kind, err, text)
			}
		}
	}
	for kind := range parsers {
		if counts[kind] < 5 {
			t.Errorf("only %d examples of %s were found", counts[kind], kind)
		}
	}
}
