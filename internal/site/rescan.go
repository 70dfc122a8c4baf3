package site

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

// Many programs save in two steps: they remove, rename or truncate what was
// there, and then write the new contents. So whatever has gone or become empty
// stays in force for a grace period.
const (
	// shortGrace is for a file that has gone, and may well have been deleted.
	shortGrace = 100 * time.Millisecond
	// longGrace is for a save that has plainly begun: a file is truncated or
	// renamed to its backup, or all of profiles/ has gone.
	longGrace = 5 * time.Second
)

// grace is a grace period. The zero value has not begun.
type grace struct{ end time.Time }

// lasts reports whether the period is still running. The first call begins it,
// and sets its length.
func (g *grace) lasts(now time.Time, length time.Duration) bool {
	if g.end.IsZero() {
		g.end = now.Add(length)
	}
	return now.Before(g.end)
}

// rescan brings the loader up to date with the disk. It waits out short grace
// periods, as a build during one would show a renamed file under both names.
func (l *loader) rescan() {
	start := time.Now()
	for l.scan(time.Now()) && time.Since(start) < longGrace {
		time.Sleep(l.shortGrace)
	}
}

// scan goes over the site once, and reads the files that have changed. It
// reports whether a file is in its short grace period.
func (l *loader) scan(now time.Time) (again bool) {
	_, siteErr := os.Stat(l.dir)
	hosts, hostsErr := listFiles(l.dir, profilesDir)
	groups, groupsErr := listOptional(l.dir, groupsDir)
	profilesErr := cmp.Or(hostsErr, groupsErr)
	if siteErr == nil && isAbsent(l.path(profilesDir), hostsErr) && !l.hasProfiles() {
		profilesErr = nil // A new site has no profiles/ yet.
	}
	l.checkListing(profilesErr, now)
	l.scanAssets()
	l.scanRenderings()

	found := make(map[string]bool, len(l.sources))
	for _, file := range slices.Concat(hosts, groups, l.listClusters()) {
		found[file] = l.scanFile(file, now)
	}
	l.scanSkipped()
	for file, s := range l.sources {
		// A file is not known to be gone while its directory cannot be listed.
		if found[file] || siteErr != nil || profilesErr != nil && strings.HasPrefix(file, profilesDir) {
			s.missing = grace{}
			continue
		}
		// vim and Emacs rename a file to its backup, and then write a new one.
		length := l.shortGrace
		if len(s.inputs) > 0 && s.inputs[0].isAt(l.path(file)+"~") {
			length = longGrace
		}
		if s.missing.lasts(now, length) {
			again = again || s.missing.end.Sub(now) <= l.shortGrace
			continue
		}
		l.keep(s, nil)
		delete(l.sources, file)
		l.sorted = nil
		l.touch(s)
	}
	return again
}

// scanFile reads a file if it has changed, and reports whether it exists.
func (l *loader) scanFile(file string, now time.Time) bool {
	s := l.sources[file]
	if s == nil {
		s = &source{file: file, kind: kindOf(file)}
	}
	if s.loading != nil {
		if !l.finishLoad(s) {
			return true
		}
		l.stale = true // The last snapshot may say that it is loading.
	}
	if s.inputs != nil && !s.unreadable && !s.inputs.changed() {
		return true
	}
	var data []byte
	var err error
	own := readAtRest([]string{l.path(file)}, func() { data, err = yamlfile.ReadFile(l.path(file), s.limit()) })
	if isAbsent(l.path(file), err) {
		return false
	}
	if l.sources[file] == nil {
		l.sources[file], l.sorted = s, nil
	}
	s.unreadable, s.missing = err != nil, grace{}
	sum := sha256.Sum256(data)
	edited := sum != s.sum
	if edited {
		s.sum = sum
		l.touch(s)
	}

	truncated := err == nil && len(data) == 0 && s.kept != nil && len(s.kept.data) > 0
	if !truncated {
		s.empty = grace{}
	} else if s.empty.lasts(now, longGrace) {
		// The old inputs stay, so the file still counts as changed.
		return true
	}
	if !edited && !truncated && err == nil && s.latest != nil && len(s.locals) == 0 {
		l.setInputs(s, own)
		return true
	}
	site := l.dir
	s.loading = startLoad(l, l.workOf(s, data), func() *source {
		parsed := parseSource(site, file, data, err)
		parsed.inputs = slices.Concat(own, parsed.locals)
		return parsed
	})
	if !l.finishLoad(s) && s.wanted() == nil {
		s.fault = &profiles.Fault{File: file, Message: stillLoading}
		l.touch(s)
	}
	return true
}

// finishLoad takes the result of a file's load, or reports false if that still runs.
// Until then the old inputs stay, so the file counts as changed.
func (l *loader) finishLoad(s *source) bool {
	if !s.loading.finished(l) {
		return false
	}
	l.take(s, s.loading.result)
	l.setInputs(s, s.loading.result.inputs)
	s.loading = nil
	return true
}

// setInputs asks for a new snapshot even if a file was only touched, or the last
// one would stay outdated.
func (l *loader) setInputs(s *source, read inputs) {
	l.stale = l.stale || !slices.Equal(read, s.inputs)
	s.inputs = read
}

// checkListing records why profiles/ could not be listed.
func (l *loader) checkListing(profilesErr error, now time.Time) {
	var length time.Duration
	if errors.Is(profilesErr, fs.ErrNotExist) {
		length = longGrace
	}
	var forProfiles string
	if profilesErr == nil {
		l.profilesMissing = grace{}
	} else if !l.profilesMissing.lasts(now, length) {
		forProfiles = cannotList(profilesErr, "put back a directory that bootd's user may read; no install starts until then")
	}
	if forProfiles != l.unlisted {
		l.unlisted = forProfiles
		l.touchShared()
	}
}

func cannotList(err error, cure string) string {
	return fmt.Sprintf("cannot be listed (%s): %s", yamlfile.Printable(err.Error(), 300), cure)
}

func (l *loader) scanAssets() {
	catalog, err := assets.Scan(l.path("assets"))
	message := ""
	if err != nil {
		catalog, message = l.catalog, err.Error()
	}
	if message != l.unscanned || !slices.Equal(catalog, l.catalog) {
		l.catalog, l.unscanned, l.stale = catalog, message, true
	}
}

// listFiles gives the files that bootd reads in one directory of a site, as
// paths from the site directory.
func listFiles(site, dir string) (files []string, err error) {
	entries, err := os.ReadDir(site + "/" + dir)
	for _, entry := range entries {
		file := dir + "/" + entry.Name()
		kind := kindOf(file)
		// The installer passes over a directory with a manifest's name.
		if kind != unused && (kind != manifestFile || !entry.IsDir()) {
			files = append(files, file)
		}
	}
	return files, err
}

// listOptional is listFiles for a directory that need not exist. git removes a
// directory with its last file.
func listOptional(site, dir string) ([]string, error) {
	files, err := listFiles(site, dir)
	if isAbsent(site+"/"+dir, err) {
		return nil, nil
	}
	return files, err
}

// isAbsent reports whether err, from opening path, means that nothing has that
// name. A link that leads nowhere is a fault, not an absence.
func isAbsent(path string, err error) bool {
	if !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	_, err = os.Readlink(path)
	return err != nil
}
