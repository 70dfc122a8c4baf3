package promises

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/profiles"
)

// nonsense is so far from every key that a parser names all that it knows.
const nonsense = "qqqqqqqqqqqq"

var (
	knownKeys = regexp.MustCompile(`unknown key "` + nonsense + `": use (.+)$`)
	separator = regexp.MustCompile(`, | or `)
	// This takes 802.3ad, and no example such as 30m or 192.0.2.11.
	word = regexp.MustCompile(`^(\d+\.\d+)?[A-Za-z][A-Za-z-]*$`)
)

// keysBelow asks a parser for the keys under a path, and for each one's fixed
// words: those that its refusal of nonsense names, and that it then takes.
func keysBelow(parse func(yaml string) error, path []string) (lines []string) {
	name := strings.Join(path, ".")
	refusal := func(value string) string {
		for _, key := range slices.Backward(path) {
			value = "{" + key + ": " + value + "}"
		}
		if err := parse(value); err != nil {
			_, reason, _ := strings.Cut(err.Error(), name+": ")
			return reason
		}
		return ""
	}
	for named := range strings.FieldsSeq(refusal(nonsense)) {
		if named = strings.TrimRight(named, ",:"); word.MatchString(named) && refusal(named) == "" {
			lines = append(lines, name+" = "+named)
		}
	}
	if match := knownKeys.FindStringSubmatch(refusal("{" + nonsense + ": x}")); match != nil {
		for _, key := range separator.Split(match[1], -1) {
			below := append(slices.Clone(path), key)
			lines = append(append(lines, strings.Join(below, ".")), keysBelow(parse, below)...)
		}
	}
	return lines
}

func TestPromisedSettings(t *testing.T) {
	dir := t.TempDir()
	Hold(t, "settings", keysBelow(func(yaml string) error {
		must(t, os.WriteFile(filepath.Join(dir, config.FileName), []byte(yaml), 0o644))
		_, err := config.Load(dir)
		return err
	}, nil))
}

func TestPromisedProfileKeys(t *testing.T) {
	keysOf := func(parse func(string, []byte) (*profiles.Settings, error)) []string {
		return keysBelow(func(yaml string) error {
			_, err := parse("x.yaml", []byte(yaml))
			return err
		}, nil)
	}
	ofHosts := keysOf(profiles.ParseHost)
	Hold(t, "profiles", ofHosts)
	if ofGroups := keysOf(profiles.ParseGroup); !slices.Equal(ofHosts, ofGroups) {
		t.Errorf("only hosts know %q, and only groups %q: give groups a list of their own", without(ofHosts, ofGroups), without(ofGroups, ofHosts))
	}
}
