package main

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// documentedMode is the mode that docs/security.md gives a path.
type documentedMode struct {
	perm fs.FileMode
	seen bool
}

var (
	modeRow  = regexp.MustCompile("(?m)^\\| (`.*?`) \\| (0[0-7]{3}) \\|")
	codeSpan = regexp.MustCompile("`([^`]+)`")
	// temporary files come and go while bootd runs.
	temporary = regexp.MustCompile(`^\..+\.\d+$`)
)

// documentedModes gives them by pattern. A directory's ends in a slash, and
// one that ends in ** is for each file below.
func (s *secretSite) documentedModes() map[string]*documentedMode {
	page, err := os.ReadFile("../../docs/security.md")
	s.must(err)
	modes := map[string]*documentedMode{}
	for _, row := range modeRow.FindAllStringSubmatch(string(page), -1) {
		perm, err := strconv.ParseUint(row[2], 8, 32)
		s.must(err)
		for _, span := range codeSpan.FindAllStringSubmatch(row[1], -1) {
			modes[span[1]] = &documentedMode{perm: fs.FileMode(perm)}
		}
	}
	return modes
}

func (s *secretSite) checkMode(mode *documentedMode, file string) {
	s.Helper()
	info, err := os.Stat(file)
	s.must(err)
	if mode.seen = true; info.Mode().Perm() != mode.perm {
		s.Errorf("%s has mode %04o, and docs/security.md says %04o", file, info.Mode().Perm(), mode.perm)
	}
}

// checkFiles holds the site to the page: each mode is right, and no secret is
// in a file that the page does not list.
func (s *secretSite) checkFiles(modes map[string]*documentedMode) {
	s.must(fs.WalkDir(os.DirFS(s.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		data, unread := os.ReadFile(s.path(name))
		if errors.Is(unread, fs.ErrNotExist) || temporary.MatchString(path.Base(name)) {
			return nil
		}
		if entry.IsDir() {
			name += "/"
		}
		listed := s.planted[name]
		for pattern, mode := range modes {
			dir, below := strings.CutSuffix(pattern, "**")
			if name == pattern || below && !entry.IsDir() && strings.HasPrefix(name, dir) {
				listed = true
				s.checkMode(mode, s.path(name))
			}
		}
		if found := s.secrets.in(data); !listed && found != nil {
			s.Errorf("%s holds %q, and docs/security.md does not list it", name, found)
		}
		return err
	}))
}
