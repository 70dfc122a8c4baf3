// Package importing has what the imports share: reading their input, trying new
// profiles against a site, and adding files to it.
package importing

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

// ReadInput reads a file, or stdin if path is "-". Of stdin it reads one byte more
// than limit, for the parser to refuse. Its errors leave out the file's name.
func ReadInput(path string, stdin io.Reader, limit int64) ([]byte, error) {
	if path == "-" {
		return io.ReadAll(io.LimitReader(stdin, limit+1))
	}
	return yamlfile.ReadBytes(path, limit)
}

// Site is a site as it is before an import.
type Site struct {
	Dir    string
	Config *config.Config
	before *site.Snapshot
}

// Open reads the site in dir, which must exist.
func Open(dir string) (*Site, error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("there is no site to import into: %w: name one with --dir, or run `bootd init`", err)
	}
	cfg, err := config.Load(dir)
	if err != nil {
		return nil, err
	}
	s := &Site{Dir: dir, Config: cfg, before: site.Load(dir, cfg)}
	for _, problem := range s.before.Problems {
		if problem.File == "profiles" {
			return nil, fmt.Errorf("cannot read the site's %s", problem)
		}
	}
	return s, nil
}

// ProfileOf gives the profile of the machine with these MACs, or nil.
func (s *Site) ProfileOf(macs []boot.MAC) (found *site.Profile, err error) {
	for _, mac := range macs {
		own := s.before.ByMAC[mac]
		broken := slices.IndexFunc(s.before.Problems, func(x site.Problem) bool { return !x.Warning && slices.Contains(x.MACs, mac) })
		if broken >= 0 && own == nil {
			return nil, fmt.Errorf("mend or remove this file first: %s", s.before.Problems[broken])
		}
		if found != nil && own != nil && own != found {
			return nil, fmt.Errorf("its MACs are in both %s and %s: give each machine its own entry, or remove one file", found.File, own.File)
		}
		found = cmp.Or(found, own)
	}
	return found, nil
}

// FileFor gives the path of a new profile, from the site directory.
func FileFor(mac boot.MAC) string { return "profiles/" + mac.Dashes() + ".yaml" }

// NewFile gives the start of the profile at FileFor(macs[0]).
func NewFile(macs []boot.MAC) []byte {
	if len(macs) == 1 {
		return []byte(profiles.SchemaLine) // The file's name gives the MAC.
	}
	quoted := make([]string, len(macs))
	for i, mac := range macs {
		quoted[i] = yamlfile.Quote(mac.String())
	}
	return []byte(profiles.SchemaLine + "mac: [" + strings.Join(quoted, ", ") + "]\n")
}

// CheckFree refuses a path that the site has already.
func (s *Site) CheckFree(file string) error {
	if _, err := os.Lstat(filepath.Join(s.Dir, file)); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is in the way: mend or remove it first", file)
	}
	return nil
}

// Edit is a profile that an import would write.
type Edit struct {
	File     string
	Contents []byte
	// Place is the row or line of the input that it comes from, counted from 1.
	Place int
}

// Fault is what an edit would break. Place is 0 if no one edit is the cause.
type Fault struct {
	Place   int
	Message string
}

// Preview gives the site as it would be after the edits, and the faults that they
// would bring. unit goes before a place in a message, as in "row 3".
func (s *Site) Preview(edits []Edit, unit string) (*site.Snapshot, []Fault) {
	files, byFile := map[string][]byte{}, map[string]Edit{}
	for _, edit := range edits {
		files[edit.File], byFile[edit.File] = edit.Contents, edit
	}
	known := map[[2]string]bool{}
	for _, problem := range s.before.Problems {
		known[[2]string{problem.File, problem.Message}] = true
	}
	after := site.LoadEdited(s.Dir, s.Config, files)
	var faults []Fault
	for _, problem := range after.Problems {
		// What a template lacks can be added only once the profile is there.
		ending := strings.ToLower(filepath.Ext(problem.File))
		if !problem.Warning && ending != ".ipxe" && ending != ".bu" && !known[[2]string{problem.File, problem.Message}] {
			faults = append(faults, attribute(problem, byFile, unit))
		}
	}
	return after, faults
}

var profileFile = regexp.MustCompile(`profiles/.+?\.(?i:ya?ml)\b`)

// attribute finds the edit that causes a problem. Of two files that clash, the
// problem is in either and names the other.
func attribute(problem site.Problem, edits map[string]Edit, unit string) Fault {
	own, other := edits[problem.File], Edit{}
	for _, file := range profileFile.FindAllString(problem.Message, -1) {
		if edit, found := edits[file]; found && file != problem.File {
			other = edit
		}
	}
	switch {
	case own.Place == 0 && other.Place == 0:
		return Fault{0, problem.String()}
	case own.Place == 0:
		return Fault{other.Place, strings.ReplaceAll(problem.Message, other.File, problem.File)}
	case other.Place == 0:
		return Fault{own.Place, problem.Message}
	}
	return Fault{own.Place, strings.ReplaceAll(problem.Message, other.File, fmt.Sprint(unit, " ", other.Place))}
}

// Overwrites reports whether a profile, which may be nil, lets data on a disk be
// destroyed without an order.
func Overwrites(p *site.Profile) bool {
	switch {
	case p == nil || p.Role == boot.RoleIgnore:
		return false
	case p.Script != "":
		return p.BootAlways
	}
	return p.Role.Installs() && p.Overwrite
}
