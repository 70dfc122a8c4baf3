package power

import (
	"context"
	"fmt"
)

// Run runs a command line as root, and gives its output. It lasts until ctx ends at most.
func (s SSH) Run(ctx context.Context, line string) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	client, err := s.connect(ctx)
	if err != nil {
		return "", err
	}
	defer client.Close()
	output, err := run(client, line)
	if err != nil {
		return "", fmt.Errorf("SSH to %s: %w", s.Address, err)
	}
	return output, nil
}
