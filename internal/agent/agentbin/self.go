//go:build !agents

package agentbin

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
)

// /proc/self/exe stays the running file even after an upgrade replaces it.
var self = sync.OnceValues(func() ([]byte, error) { return readStatic("/proc/self/exe") })

func get(goarch string) ([]byte, error) {
	if goarch != runtime.GOARCH {
		return nil, fmt.Errorf("this bootd has no agent for %q, as it was built without them: build it with `make build`", goarch)
	}
	return self()
}

func readStatic(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("this bootd has no agent inside and cannot read itself (%w): build it with `make build`", err)
	}
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("this bootd has no agent inside and is no Linux executable (%w): build it with `make build`", err)
	}
	for _, prog := range file.Progs {
		if prog.Type == elf.PT_INTERP {
			return nil, errors.New("this bootd has no agent inside and is dynamically linked, so it cannot be its own: build it with `make build`, or with `CGO_ENABLED=0 go install ./cmd/bootd`")
		}
	}
	return data, nil
}
