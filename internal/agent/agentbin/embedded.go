//go:build agents

package agentbin

import (
	_ "embed"
	"fmt"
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
	return nil, fmt.Errorf("there is no agent for %q: use amd64 or arm64", goarch)
}
