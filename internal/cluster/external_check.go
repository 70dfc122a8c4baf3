package cluster

import (
	"context"

	"github.com/bootd/bootd/internal/host"
)

// Check looks once, and gives the first fault, or zero.
func (e *External) Check(ctx context.Context) host.Fault { return e.check(ctx) }
