package matchbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

const (
	wrongDirCure = "name Matchbox's data directory, which holds groups/ and profiles/, such as /var/lib/matchbox"
	// maxConfigSize leaves room for a bootstrap.ign with many manifests.
	maxConfigSize = 64 << 20
)

type group struct {
	file     string
	Profile  string
	Selector labels
	Metadata map[string]any
}

type profile struct {
	file       string
	ID, Name   string
	IgnitionID string `json:"ignition_id"`
	CloudID    string `json:"cloud_id"`
	GenericID  string `json:"generic_id"`
	Boot       struct {
		Kernel       string
		Initrd, Args []string
	}
}

// read gives a file of Matchbox's, which neither its name nor a link can put
// outside the directory.
func (im *importer) read(file string, limit int64) ([]byte, *Leftover) {
	switch _, err := im.source.Stat(file); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, leftover(file, "is missing", "put it there, and import again")
	case errors.Is(err, fs.ErrPermission):
		return nil, leftover(file, "cannot be read", "import again as a user who may read it")
	case err != nil:
		return nil, leftover(file, "is no path inside the directory, or is a link that leads out of it", "put a copy inside, and import again")
	}
	data, err := yamlfile.ReadFile(filepath.Join(im.from, file), limit)
	if err != nil {
		return nil, leftover(file, err.Error(), mendAndRepeat)
	}
	return []byte(yamlfile.Decode(data)), nil
}

func readJSON[T group | profile](im *importer, file string) (*T, *Leftover) {
	data, fault := im.read(file, yamlfile.MaxSize)
	if fault != nil {
		return nil, fault
	}
	var value T
	err := json.Unmarshal(data, &value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + strings.Count(string(data[:max(0, syntax.Offset-1)]), "\n")
		return nil, leftover(file, fmt.Sprintf("is not valid JSON at line %d, so Matchbox passes over it too", line), mendAndRepeat)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		wanted := map[reflect.Kind]string{reflect.String: "text in quotes", reflect.Slice: "a list"}[wrong.Type.Kind()]
		if wanted == "" {
			wanted = "an object"
		}
		kind, _, _ := strings.Cut(wrong.Value, " ")
		where := strings.TrimSuffix("at "+strings.ToLower(wrong.Field), "at ")
		return nil, leftover(file, strings.Join(strings.Fields("has a JSON "+kind+" "+where+" where Matchbox needs "+wanted), " "), mendAndRepeat)
	}
	return &value, nil
}

func (im *importer) readGroups() error {
	entries, err := fs.ReadDir(im.source.FS(), "groups")
	if err != nil {
		return fmt.Errorf("%s has no groups that can be read (%w): %s", im.from, err, wrongDirCure)
	}
	for _, entry := range entries {
		file := path.Join("groups", entry.Name())
		switch {
		case path.Ext(file) == ".json":
			if fault := im.readGroup(file); fault != nil {
				im.addLeftover(fault)
			}
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir():
			im.addLeftover(leftover(file, "is a directory, and Matchbox reads only the files in groups/", "if Matchbox has it mounted as groups/, import a copy with its files moved up"))
		default:
			im.addLeftover(leftover(file, "does not end in .json, so Matchbox passes over it too", "if it is a group, rename it and import again"))
		}
	}
	slices.SortStableFunc(im.groups, triedFirst)
	return nil
}

func (im *importer) readGroup(file string) *Leftover {
	g, fault := readJSON[group](im, file)
	if fault != nil {
		return fault
	}
	selector := labels{}
	for key, value := range g.Selector {
		if strings.EqualFold(key, "mac") {
			mac, err := boot.ParseMAC(value)
			if err != nil || !mac.IsUnicast() {
				return leftover(file, "selects "+yamlfile.Show(value)+", which is not the MAC of a NIC", "write one such as 52:54:00:aa:bb:01, and import again")
			}
			key, value = "mac", mac.String()
		}
		selector[key] = value
	}
	g.file, g.Selector = file, selector
	im.groups = append(im.groups, g)
	return nil
}

// profileFor goes by the file's name, as Matchbox does, whatever its id says.
func (im *importer) profileFor(g *group) (*profile, *Leftover) {
	if g.Profile == "" {
		return nil, leftover(g.file, "names no profile", mendAndRepeat)
	}
	file := path.Join("profiles", g.Profile+".json")
	p, fault := readJSON[profile](im, file)
	if fault != nil {
		return nil, fault
	}
	if p.ID == "" {
		return nil, leftover(file, "has no id, so Matchbox refuses it too", mendAndRepeat)
	}
	p.file = file
	return p, nil
}
