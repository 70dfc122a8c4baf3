package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/cluster/gather"
)

func (a *app) gatherCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "gather",
		Short:   "Collect the logs of bootstrap, the control plane and bootd in one file",
		Example: "  bootd cluster gather\n  bootd cluster gather --key ~/.ssh/okd",
	}
	keys := cmd.Flags().StringArray("key", nil, "a private SSH key `FILE` to try after bootd's own; may be repeated")
	show := report(cmd, func(io.Writer, bundle) {}) // gather has told people.
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return show(a.gather(cmd.Context(), proseOut(cmd), *keys))
	}
	return cmd
}

// bundle is a log bundle that has been written.
type bundle struct {
	File    string           `json:"file"`
	Missing []gather.Missing `json:"missing,omitempty"`
}

// gather writes a log bundle, and tells where it is and what it lacks. It has
// deadlines of its own; ctx is for interrupts.
func (a *app) gather(ctx context.Context, out io.Writer, keyFiles []string) (bundle, error) {
	status, err := a.client().Cluster(ctx)
	if err != nil {
		return bundle{}, err
	}
	req, err := gather.NewRequest(ctx, a.client(), gather.KeySources{Named: keyFiles, Home: os.Getenv("HOME"), AgentSocket: os.Getenv("SSH_AUTH_SOCK")})
	if err != nil {
		return bundle{}, err
	}
	say(out, "Gathering logs; this can take some minutes.")
	stop := newMeter(out).spin(ctx, "gathering from bootstrap and the control plane")
	path, missing, err := gather.Write(ctx, filepath.Join(a.dir, status.Dir), req)
	stop()
	if err != nil {
		return bundle{}, err
	}
	for _, m := range missing {
		say(out, "Missing: %s: %s", m.What, m.Why)
	}
	say(out, "Wrote %s", path)
	if ctx.Err() != nil {
		return bundle{}, errors.New("interrupted; the bundle has what came before")
	}
	return bundle{path, missing}, nil
}
