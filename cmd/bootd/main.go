// Command bootd is a network boot appliance for OKD on bare metal.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/agent"
)

const defaultDir = "/var/lib/bootd"

// errReported is a failure that the command has already told of.
var errReported = errors.New("already reported")

func main() {
	if name := filepath.Base(os.Args[0]); name == "init" || name == "inventory-agent" {
		os.Exit(agent.Main(os.Args))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := execute(ctx, newRoot())
	stop()
	os.Exit(status)
}

func execute(ctx context.Context, root *cobra.Command) int {
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(root.ErrOrStderr(), "bootd:", printable(err.Error()))
	}
	return 1
}

// app is what every command shares.
type app struct {
	dir string
}

func (a *app) client() admin.Client { return admin.Client{Dir: a.dir} }

func newRoot() *cobra.Command {
	a := &app{}
	root := &cobra.Command{
		Use:           "bootd",
		Short:         "Boot, inventory and install the machines of an OKD cluster",
		SilenceErrors: true,
		SilenceUsage:  true,
		// Suggestions take several lines; an error is one.
		DisableSuggestions: true,
	}
	root.PersistentFlags().StringVar(&a.dir, "dir", cmp.Or(os.Getenv("BOOTD_DIR"), defaultDir), "the site directory (or $BOOTD_DIR)")
	root.SetFlagErrorFunc(usageError)
	root.AddCommand(
		a.initCommand(), a.serveCommand(), a.checkCommand(),
		a.hostsCommand(), a.showCommand(), a.assignCommand(), a.reinstallCommand(), a.forgetCommand(),
		a.rediscoverCommand(), a.replaceCommand(), a.rebootCommand(), a.powerCommand(),
		a.assetsCommand(), a.clusterCommand(), versionCommand())
	return root
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w: see `%s --help`", err, cmd.CommandPath())
}

// takes checks the number of a command's arguments.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usageError(cmd, fmt.Errorf("the form is `%s`", cmd.UseLine()))
		}
		return nil
	}
}

// group gives a command that only holds others. Left to itself, cobra answers
// a misspelt one with help and status 0.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageError(cmd, fmt.Errorf("unknown command %q", args[0]))
			}
			return usageError(cmd, errors.New("a command is missing"))
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}
