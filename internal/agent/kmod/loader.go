package kmod

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

// Loader loads the built-in image's modules. It tries each only once.
type Loader struct {
	root   fs.FS
	insert func(module []byte) error
	index  Index
	tried  map[string]bool
	asked  map[string]bool
}

// NewLoader reads the index in root. insert hands a module to the kernel.
func NewLoader(root fs.FS, insert func(module []byte) error) (*Loader, error) {
	l := &Loader{root: root, insert: insert, tried: map[string]bool{}, asked: map[string]bool{}}
	data, err := fs.ReadFile(root, IndexPath[1:])
	if err == nil {
		err = json.Unmarshal(data, &l.index)
	}
	if err != nil {
		return nil, fmt.Errorf("this is not bootd's built-in image: %w", err)
	}
	return l, nil
}

// Skip leaves the named modules to another loader.
func (l *Loader) Skip(names ...string) {
	for _, name := range names {
		l.tried[name] = true
	}
}

// Load loads the modules that have this name or alias, with their dependencies.
func (l *Loader) Load(request string) error {
	var errs []error
	for _, module := range l.index.Match(request) {
		if l.tried[module.Name] {
			continue
		}
		l.tried[module.Name] = true
		// A dependency may be optional, so its fault counts only if the module fails.
		var before error
		for _, dependency := range module.Before {
			before = errors.Join(before, l.Load(dependency))
		}
		if err := l.load(module.Name); err != nil {
			errs = append(errs, before, fmt.Errorf("module %s: %w", module.Name, err))
			continue
		}
		for _, dependency := range module.After {
			errs = append(errs, l.Load(dependency))
		}
	}
	return errors.Join(errs...)
}

func (l *Loader) load(name string) error {
	f, err := l.root.Open(Path(name)[1:])
	if err != nil {
		return err
	}
	defer f.Close()
	r, err := gzip.NewReader(f)
	if err != nil {
		return err
	}
	data, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	if err := l.insert(data); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// LoadForDevices loads a driver for every device, and then for the devices
// that those drivers found, until no new kind appears.
func (l *Loader) LoadForDevices() error {
	var errs []error
	for again := true; again; {
		again = false
		for _, alias := range l.modaliases() {
			if !l.asked[alias] {
				l.asked[alias], again = true, true
				errs = append(errs, l.Load(alias))
			}
		}
	}
	return errors.Join(errs...)
}

// modaliases reads uevent files, as some buses (mmc) have no modalias file.
func (l *Loader) modaliases() []string {
	var aliases []string
	devices, _ := fs.Glob(l.root, "sys/bus/*/devices/*")
	for _, device := range devices {
		// A device may be gone by now.
		uevent, _ := fs.ReadFile(l.root, device+"/uevent")
		for line := range strings.Lines(string(uevent)) {
			if alias, ok := strings.CutPrefix(line, "MODALIAS="); ok {
				aliases = append(aliases, strings.TrimSpace(alias))
			}
		}
	}
	return aliases
}
