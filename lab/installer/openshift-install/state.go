package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const stateName = ".openshift_install_state.json"

// state is what one run leaves for the next. Whatever is in it is used again,
// however old: that is how a reused directory gives expired certificates.
type state struct {
	Config             *installConfig
	ClusterID, InfraID string
	Password           string
	TLS                map[string][]byte
	// Manifests are by their path in the directory.
	Manifests map[string][]byte

	dir string
}

// advance loads a directory, consumes its install-config.yaml, and takes a step.
func advance(dir string, step func(*state) error) error {
	s := &state{dir: dir}
	data, err := os.ReadFile(s.path(stateName))
	if err == nil {
		err = json.Unmarshal(data, s)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("failed to load the state file: %w", err)
	}
	if data, err = os.ReadFile(s.path("install-config.yaml")); err == nil {
		s.Config, err = parseConfig(data)
		s.Manifests = nil
	} else if s.Config != nil && errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err != nil {
		return fmt.Errorf(`failed to load asset "Install Config": %w`, err)
	}
	if s.ClusterID == "" {
		id := make([]byte, 16)
		rand.Read(id)
		s.ClusterID = fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
		s.InfraID = s.Config.Metadata.Name + "-" + strings.ToLower(rand.Text()[:5])
		s.Password = rand.Text()
	}
	if s.Manifests == nil {
		if err := s.generateManifests(); err != nil {
			return err
		}
	}
	if err := step(s); err != nil {
		return err
	}
	return errors.Join(s.writeJSON(stateName, s), os.RemoveAll(s.path("install-config.yaml")))
}

func (s *state) path(name string) string { return filepath.Join(s.dir, name) }

func (s *state) write(name string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(s.path(name)), 0o750); err != nil {
		return err
	}
	return os.WriteFile(s.path(name), data, 0o640)
}

func (s *state) writeJSON(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.write(name, data)
}
