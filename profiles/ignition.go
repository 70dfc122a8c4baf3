package profiles

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	ignition "github.com/coreos/ignition/v2/config"
	ignerrors "github.com/coreos/ignition/v2/config/shared/errors"
	ignutil "github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/vcontext/report"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// newestMinor is the newest 3.x spec that the Ignition in SCOS 4.19 takes.
const newestMinor = 5

// maxNodes bounds the files, directories and links of one config. Checking and
// merging that many with Ignition's library already takes tens of seconds.
const maxNodes = 100_000

// ParseIgnition checks an Ignition config, and gives it with any warnings.
func ParseIgnition(file string, data []byte) (Fragment, []Fault, error) {
	text := []byte(yamlfile.Decode(data))
	var nodes struct {
		Storage struct{ Files, Directories, Links []struct{} }
	}
	// Ignition reports a value of the wrong type.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &nodes)); ok {
		line := 0
		if len(text) > 0 {
			line = lineAt(text, int(syntax.Offset)-1)
		}
		return Fragment{}, nil, &Fault{File: file, Line: line, Message: "is not whole, valid JSON: correct it or copy it again; Butane goes in a .bu file"}
	}
	if n := len(nodes.Storage.Files) + len(nodes.Storage.Directories) + len(nodes.Storage.Links); n > maxNodes {
		return Fragment{}, nil, &Fault{File: file,
			Message: fmt.Sprintf("has %d files, directories and links, and the limit is %d: put them in an archive that a unit unpacks", n, maxNodes)}
	}
	_, found, err := ignition.Parse(text)
	var warnings []Fault
	for _, e := range found.Entries {
		switch {
		case e.Kind.IsFatal():
			return Fragment{}, nil, entryFault(file, e, "correct it by the Ignition specification")
		case strings.HasPrefix(strings.ToLower(e.Message), "unused key"):
			warnings = append(warnings, *entryFault(file, e, "correct or remove it, as Ignition passes over it"))
		}
	}
	if errors.Is(err, ignerrors.ErrUnknownVersion) || errors.Is(err, ignerrors.ErrInvalidVersion) {
		return Fragment{}, nil, &Fault{File: file, Line: versionLine(text),
			Message: fmt.Sprintf("ignition.version is missing or unknown: use 3.0.0 to 3.%d.0", newestMinor)}
	}
	if err != nil {
		return Fragment{}, nil, &Fault{File: file, Message: redact(err.Error()) + ": correct it by the Ignition specification"}
	}
	warnings = append(warnings, specWarning(file, text, versionLine(text), fmt.Sprintf("use version 3.%d.0 or older", newestMinor))...)
	return Fragment{File: file, JSON: text}, warnings, nil
}

// specWarning warns when config, whose version is set on line, is too new.
func specWarning(file string, config []byte, line int, cure string) []Fault {
	version, _, err := ignutil.GetConfigVersion(config)
	if err != nil || version.Minor <= newestMinor {
		return nil
	}
	return []Fault{{File: file, Line: line,
		Message: fmt.Sprintf("Ignition spec %s is newer than the 3.%d that SCOS 4.19 takes: %s", version, newestMinor, cure)}}
}

var versionKey = regexp.MustCompile(`(?m)^version\s*:|"version"\s*:`)

func versionLine(text []byte) int {
	if at := versionKey.FindIndex(text); at != nil {
		return lineAt(text, at[0])
	}
	return 0
}

func lineAt(text []byte, offset int) int {
	return 1 + strings.Count(string(text[:max(0, min(offset, len(text)))]), "\n")
}

// wrongType matches the JSON library's message, which speaks of Go's types.
var wrongType = regexp.MustCompile(`^json: cannot unmarshal (.+) into Go struct field \w*\.(\S+) of type (?:\w+\.)?(\S+)$`)

func entryFault(file string, e report.Entry, cure string) *Fault {
	f := &Fault{File: file, Message: redact(wrongType.ReplaceAllString(e.Message, "$2 has a value of the wrong type ($1, not $3)")) + ": " + cure}
	if e.Context.Len() > 0 {
		f.Message = yamlfile.Printable(strings.TrimPrefix(e.Context.String(), "$."), 100) + ": " + f.Message
	}
	if e.Marker.StartP != nil {
		f.Line = int(e.Marker.StartP.Line)
	}
	return f
}

var quotation = regexp.MustCompile("(?s)`.*`|\".*\"|'.{2,}'|(?:invalid unit content|invalid data|invalid character).*")

// redact takes out what a library's message quotes from the file, since that
// can be a password or a key.
func redact(message string) string {
	return yamlfile.Printable(quotation.ReplaceAllStringFunc(message, func(quoted string) string {
		if strings.HasPrefix(quoted, "invalid") {
			return "invalid contents"
		}
		return "(...)"
	}), 200)
}
