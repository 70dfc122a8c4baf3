package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/cluster/gather"
)

const (
	sshPort = 22
	// recordsTimeout is for all that gathering asks of bootd.
	recordsTimeout = time.Minute
)

func (a *app) gatherCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "gather",
		Short:   "Collect the logs of bootstrap, the control plane and bootd in one file",
		Example: "  bootd cluster gather\n  bootd cluster gather --key ~/.ssh/okd",
		Args:    takes(0, 0),
	}
	keys := cmd.Flags().StringArray("key", nil, "a private SSH key `FILE` to try after bootd's own; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.gather(cmd.Context(), cmd.OutOrStdout(), *keys)
	}
	return cmd
}

// gather writes a log bundle, and tells where it is and what it lacks. It has
// deadlines of its own; ctx is for interrupts.
func (a *app) gather(ctx context.Context, out io.Writer, keyFiles []string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	keys, unusable, err := gather.KeySources{
		Own: filepath.Join(a.dir, "state", "ssh.key"), Named: keyFiles, Home: os.Getenv("HOME"), AgentSocket: os.Getenv("SSH_AUTH_SOCK"),
	}.Load(ctx)
	if err != nil {
		return err
	}
	req := gather.Request{Time: time.Now(), Keys: keys, Files: map[string][]byte{}, Missing: unusable, Deadlines: gather.Usual}
	if err := a.addRecords(ctx, &req); err != nil {
		return err
	}
	say(out, "Gathering logs; this can take some minutes.")
	stop := newMeter(out).spin(ctx, "gathering from bootstrap and the control plane")
	path, missing, err := gather.Write(ctx, filepath.Join(a.dir, "cluster"), req)
	stop()
	if err != nil {
		return err
	}
	for _, m := range missing {
		say(out, "Missing: %s: %s", m.What, m.Why)
	}
	say(out, "Wrote %s", path)
	if ctx.Err() != nil {
		return errors.New("interrupted; the bundle has what came before")
	}
	return nil
}

// addRecords adds the hosts, and what bootd's API tells of them and the cluster.
func (a *app) addRecords(ctx context.Context, req *gather.Request) error {
	ctx, cancel := context.WithTimeout(ctx, recordsTimeout)
	defer cancel()
	hosts, err := a.client().Hosts(ctx)
	if err != nil {
		return err
	}
	add := func(name string, record any, err error) {
		var text []byte
		if err == nil {
			text, err = json.MarshalIndent(record, "", "  ")
		}
		if err != nil {
			req.Missing = append(req.Missing, gather.Missing{What: name, Why: err.Error()})
			return
		}
		req.Files[name] = append(text, '\n')
	}
	add("hosts.json", hosts, nil)
	status, err := a.client().Cluster(ctx)
	add("cluster-status.json", status, err)
	taken := map[string]bool{}
	for _, h := range hosts {
		mac := strings.ReplaceAll(h.MAC.String(), ":", "-")
		name := cmp.Or(h.Hostname, mac)
		if taken[name] {
			name += "_" + mac
		}
		taken[name] = true
		detail, err := a.client().Host(ctx, h.MAC.String())
		add("hosts/"+name+"/show.json", detail, err)
		req.Hosts = append(req.Hosts, gather.Host{Name: name, Role: h.Role, State: h.State, Address: netip.AddrPortFrom(h.IP, sshPort)})
	}
	return nil
}
