package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
)

// sideBySide is how many hosts a command deals with at a time.
const sideBySide = 32

const manyHelp = "\nSeveral hosts, or --role, --group and --cluster, get one question and a result for each."

var (
	errNotAgreed = errors.New("nothing was done: answer yes, or pass --yes")
	errNotSaved  = errors.New("nothing was saved: answer yes, or pass --yes")
)

// choice is the one way to choose hosts: by name, or by these flags.
type choice struct {
	app    *app
	cmd    *cobra.Command
	filter admin.Filter
}

func (a *app) addChoice(cmd *cobra.Command) *choice {
	c := &choice{app: a, cmd: cmd}
	cmd.Flags().StringArrayVar(&c.filter.Roles, "role", nil, "choose the hosts with this `ROLE`")
	cmd.Flags().StringArrayVar(&c.filter.Groups, "group", nil, "choose the hosts in this `GROUP`")
	cmd.Flags().StringArrayVar(&c.filter.Clusters, "cluster", nil, "choose the hosts of the cluster with this `NAME`")
	return c
}

func (c *choice) filtered() bool { return c.filter.Query() != "" }

// single is true for the form of a command that is about one host.
func (c *choice) single(names []string) bool { return len(names) == 1 && !c.filtered() }

// checkFlags refuses an empty value, as a script's unset variable must not choose every host.
func (c *choice) checkFlags() error {
	if slices.Contains(slices.Concat(c.filter.Roles, c.filter.Groups, c.filter.Clusters), "") {
		return usageError(c.cmd, errors.New("--role, --group and --cluster cannot be empty"))
	}
	return nil
}

// hosts gives each chosen host once, and at least one.
func (c *choice) hosts(names []string) (hosts []admin.Host, err error) {
	ctx, client := c.cmd.Context(), c.app.client()
	if err := c.checkFlags(); err != nil {
		return nil, err
	}
	switch {
	case len(names) == 0 && !c.filtered():
		return nil, usageError(c.cmd, fmt.Errorf("the form is `%s`, with a HOST or with --role, --group or --cluster", c.cmd.UseLine()))
	case len(names) > 0 && c.filtered():
		return nil, usageError(c.cmd, errors.New("choose hosts by name or with --role, --group and --cluster, not both"))
	case c.filtered():
		hosts, err = client.HostsWhere(ctx, c.filter)
		if err == nil && len(hosts) == 0 {
			err = errors.New("no host matches, so nothing was done: `bootd hosts` lists them")
		}
		return hosts, err
	}
	for _, name := range names {
		d, err := client.Host(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("nothing was done: %w", err)
		}
		if !slices.ContainsFunc(hosts, func(h admin.Host) bool { return h.MAC == d.MAC }) {
			hosts = append(hosts, d.Host)
		}
	}
	return hosts, nil
}

// confirmAll lists the hosts of a command that does the same to each, and asks once.
func confirmAll(cmd *cobra.Command, yes bool, plan string, hosts []admin.Host) error {
	if yes {
		return nil
	}
	var rows []textLine
	for _, h := range hosts {
		rows = append(rows, cells(orDash(h.Hostname), h.MAC.String(), strings.TrimPrefix(h.Cluster+"/"+orDash(h.Role), "/"), string(h.State), plan))
	}
	table(cmd.ErrOrStderr(), "  ", rows)
	if !ask(cmd, fmt.Sprintf("That is %s, at once.", amount(len(hosts), "host"))) {
		return errNotAgreed
	}
	return nil
}

// hostResult is what came of a command for one of several hosts.
type hostResult[T any] struct {
	MAC      boot.MAC `json:"mac"`
	Hostname string   `json:"hostname"`
	OK       bool     `json:"ok"`
	Error    string   `json:"error,omitempty"`
	// Result is what the command gives for one host, if it got that far.
	Result *T `json:"result,omitempty"`

	err error
}

func resultOf[T any](h admin.Host, result *T, err error) hostResult[T] {
	r := hostResult[T]{MAC: h.MAC, Hostname: h.Hostname, OK: err == nil, Result: result, err: err}
	if err != nil {
		r.Error = err.Error()
	}
	return r
}

// forEach calls do for the hosts side by side, and goes on past one that fails.
func forEach[T any](ctx context.Context, hosts []admin.Host, do func(ctx context.Context, mac string) (T, error)) []hostResult[T] {
	results := make([]hostResult[T], len(hosts))
	var calls errgroup.Group
	calls.SetLimit(sideBySide)
	for i, h := range hosts {
		calls.Go(func() error {
			value, err := do(ctx, h.MAC.String())
			if err != nil {
				results[i] = resultOf[T](h, nil, err)
			} else {
				results[i] = resultOf(h, &value, nil)
			}
			return nil
		})
	}
	_ = calls.Wait() // The results have the errors.
	return results
}

// reportEach is [report] for several hosts. Its function fails if any host has.
func reportEach[T any](cmd *cobra.Command, describe func(T) string) func([]hostResult[T]) error {
	show := report(cmd, func(w io.Writer, results []hostResult[T]) {
		var rows []textLine
		for _, r := range results {
			outcome := textLine{{"failed: " + r.Error, tintRed}}
			if r.OK {
				outcome = cells(describe(*r.Result))
			}
			rows = append(rows, slices.Concat(cells(orDash(r.Hostname), r.MAC.String()), outcome))
		}
		table(w, "", rows)
	})
	return func(results []hostResult[T]) error {
		var failed []string
		for _, r := range results {
			if !r.OK {
				failed = append(failed, hostName(r.Hostname, r.MAC))
			}
		}
		if err := show(results, nil); err != nil || failed == nil {
			return err
		}
		return fmt.Errorf("it failed for %d of %s: %s", len(failed), amount(len(results), "host"), strings.Join(failed, ", "))
	}
}
