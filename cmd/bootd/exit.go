package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin/client"
)

const (
	exitSuccess     = 0
	exitFailure     = 1
	exitUsage       = 2
	exitNotRunning  = 3
	exitInterrupted = 130
)

// exitCodes is for the help and the manual.
var exitCodes = []textLine{
	cells(strconv.Itoa(exitSuccess), "success"),
	cells(strconv.Itoa(exitFailure), "a failure, a timeout or a failed check"),
	cells(strconv.Itoa(exitUsage), "a mistake in the command line"),
	cells(strconv.Itoa(exitNotRunning), "the command needs `bootd serve`, which is not running"),
	cells(strconv.Itoa(exitInterrupted), "interrupted by Ctrl-C or SIGTERM; `serve` stops with 0"),
}

// errReported is a failure that the command has already told of.
var errReported = errors.New("already reported")

// execute runs a command line, and gives the exit code. Only a signal ends ctx.
func execute(ctx context.Context, root *cobra.Command) int {
	err := root.ExecuteContext(ctx)
	if err == nil {
		return exitSuccess
	}
	interrupted := ctx.Err() != nil
	// Whoever pressed Ctrl-C needs no word that they did.
	if !errors.Is(err, errReported) && (!interrupted || !errors.Is(err, context.Canceled)) {
		fmt.Fprintln(root.ErrOrStderr(), "bootd:", printable(err.Error()))
	}
	switch _, mistyped := errors.AsType[mistake](err); {
	case interrupted:
		return exitInterrupted
	case mistyped:
		return exitUsage
	case errors.Is(err, client.ErrNotRunning):
		return exitNotRunning
	}
	return exitFailure
}

func addExitCodesToHelp(root *cobra.Command) {
	help := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		help(cmd, args)
		if cmd == root {
			section(cmd.OutOrStdout(), "Exit codes:", exitCodes)
		}
	})
}
