package site

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

const gitignoreHeading = "# Secrets, images and generated files. bootd adds lines here, and removes none."

// ignoredPatterns are for what has no one name.
var ignoredPatterns = []string{"/.prepare-*", "/.restore-*", "/install-config.y*", "/pull-secret*", "bootd-backup-*.tar.gz"}

// patternEscaper makes a pattern match one name. A line cannot hold a line break.
var patternEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")

// WriteGitignore adds to a site's .gitignore what a serving bootd would.
func WriteGitignore(dir string) error {
	snap := &Snapshot{Config: &config.Config{}}
	// Settings that are broken name no files.
	if cfg, err := config.Load(dir); err == nil {
		snap = Load(dir, cfg)
	}
	return addToGitignore(dir, snap.ignoredPaths())
}

// ignoredPaths are absolute or from the site directory. Some may be empty.
func (s *Snapshot) ignoredPaths() []string {
	paths := append(s.secretPaths(), "state", "assets", "discovered", s.Config.Discovery.Kernel, s.Config.Discovery.Modules)
	for _, c := range s.Config.Clusters() {
		paths = append(paths, c.Installer)
	}
	return paths
}

// updateGitignore follows the snapshot. Only Open and then saveBehind call it.
func (w *Watcher) updateGitignore() {
	paths := w.Snapshot().ignoredPaths()
	if slices.Equal(paths, w.ignored) {
		return
	}
	err := addToGitignore(w.opts.Dir, paths)
	if err == nil {
		w.ignored = paths
	} else if !w.ignoreFailing {
		w.opts.Log.Warn().Msg(err.Error())
	}
	w.ignoreFailing = err != nil
}

func addToGitignore(dir string, paths []string) error {
	patterns := slices.Clone(ignoredPatterns)
	for _, name := range within(dir, paths) {
		patterns = append(patterns, "/"+patternEscaper.Replace(name))
	}
	if err := appendPatterns(filepath.Join(dir, ".gitignore"), patterns); err != nil {
		return fmt.Errorf("cannot update the site's .gitignore (%w), so git may pick up secrets: make it a plain file that bootd's user may replace", err)
	}
	return nil
}

// appendPatterns removes no line, as a file that is no longer named still holds its secret.
func appendPatterns(path string, patterns []string) error {
	if _, err := os.Readlink(path); err == nil {
		return errors.New("it is a link, which git does not follow")
	}
	text, err := yamlfile.ReadBytes(path, maxIgnitionSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The last line that matches decides, so a negation may undo any line before it.
	inForce := map[string]bool{}
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "!") {
			clear(inForce)
		}
		inForce[strings.TrimRight(line, "\r\n")] = true
	}
	missing := slices.DeleteFunc(patterns, func(pattern string) bool { return inForce[pattern] })
	if len(missing) == 0 {
		return nil
	}
	if !inForce[gitignoreHeading] {
		missing = slices.Insert(missing, 0, gitignoreHeading)
	}
	if len(text) > 0 && text[len(text)-1] != '\n' {
		text = append(text, '\n')
	}
	return atomicfile.Save(path, append(text, strings.Join(missing, "\n")+"\n"...))
}
