package site

import (
	"errors"
	"path/filepath"
	"time"

	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

// Settings is what is known of bootd.yaml at one moment.
type Settings struct {
	// Config is the last good version. Fault is nil if that is also the latest.
	Config *config.Config
	Fault  error

	// read is the file as it was last read, and seen as it was at the last poll.
	read, seen fingerprint
	// edited is when a poll last found it changed.
	edited time.Time
}

// ReadSettings reads a site's bootd.yaml. Config is nil if there is a fault.
func ReadSettings(dir string) (s Settings) {
	s.read = readAtRest([]string{filepath.Join(dir, config.FileName)}, func() { s.Config, s.Fault = config.Load(dir) })[0]
	s.seen = s.read
	return s
}

// Poll takes in an edit once the file has stayed the same from one poll to the
// next, since the first half of a save may be valid too.
func (s Settings) Poll() Settings {
	if s.Fault == nil && !s.read.changed() {
		return s
	}
	cfg, err := config.Load(filepath.Dir(s.read.path))
	if s.seen.changed() {
		s.seen, s.edited = fingerprintOf(s.read.path), time.Now()
		return s
	}
	if err == nil && cfg.Empty() && !s.Config.Empty() {
		err = errors.New("is missing or empty: put the settings back")
	}
	s.read, s.Fault = s.seen, err
	if err == nil {
		s.Config = cfg
	}
	return s
}

// Saving reports whether a save may be under way. It checks the disk.
func (s Settings) Saving() bool { return s.read.changed() || time.Since(s.edited) < longGrace }

// SaveLastGoodSettings keeps a copy of the file that settings were read from.
func SaveLastGoodSettings(dir string, settings *config.Config) error {
	return writeCopy(filepath.Join(dir, lastGoodDir, config.FileName), []byte(settings.Text()))
}

// LastGoodSettings gives nil if that copy is missing or cannot be used.
func LastGoodSettings(dir string) *config.Config {
	data, err := yamlfile.ReadFile(filepath.Join(dir, lastGoodDir, config.FileName), yamlfile.MaxSize)
	if err != nil {
		return nil
	}
	settings, _ := config.Parse(dir, data)
	return settings
}
