//go:build !agents

package agentbin

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"runtime"
	"sync"

	"github.com/bootd/bootd/internal/condition"
)

const rebuild = "build it with `make build`"

// /proc/self/exe stays the running file even after an upgrade replaces it.
var self = sync.OnceValues(func() ([]byte, error) { return readStatic("/proc/self/exe") })

func get(goarch string) ([]byte, error) {
	if goarch != runtime.GOARCH {
		return nil, condition.New(condition.NoAgent, fmt.Sprintf("this bootd has no agent for %q, as it was built without them", goarch), rebuild)
	}
	return self()
}

func readStatic(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, condition.New(condition.NoAgent, fmt.Sprintf("this bootd has no agent inside and cannot read itself (%v)", err), rebuild)
	}
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, condition.New(condition.NoAgent, fmt.Sprintf("this bootd has no agent inside and is no Linux executable (%v)", err), rebuild)
	}
	for _, prog := range file.Progs {
		if prog.Type == elf.PT_INTERP {
			return nil, condition.New(condition.NoAgent, "this bootd has no agent inside and is dynamically linked, so it cannot be its own",
				rebuild+", or with `CGO_ENABLED=0 go install ./cmd/bootd`")
		}
	}
	return data, nil
}
