//go:build agents

package agentbin

import (
	_ "embed"
	"fmt"

	"github.com/bootd/bootd/internal/condition"
)

var (
	//go:embed agent-amd64
	amd64 []byte
	//go:embed agent-arm64
	arm64 []byte
)

func get(goarch string) ([]byte, error) {
	switch goarch {
	case "amd64":
		return amd64, nil
	case "arm64":
		return arm64, nil
	}
	return nil, condition.New(condition.NoAgent, fmt.Sprintf("there is no agent for %q", goarch), "use amd64 or arm64")
}
