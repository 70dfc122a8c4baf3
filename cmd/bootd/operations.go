package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/ops"
)

func (a *app) operationsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "operations [ID]",
		Short: "List the work of several steps, or show, follow or cancel one",
		Long: "List the work of several steps that is under way or has ended within a week, such as a replacement.\n" +
			"With an ID it shows each step. An operation goes on when its command is interrupted, and after bootd restarts.",
		Example: "  bootd operations\n  bootd operations k3xq7wfa --watch\n  bootd operations k3xq7wfa --cancel",
	}
	watch := cmd.Flags().BoolP("watch", "w", false, "follow it to its end, and exit 1 unless it is done")
	cancel := cmd.Flags().Bool("cancel", false, "end it before its next step, and undo what can be undone")
	show := report(cmd, func(w io.Writer, all []ops.Progress) {
		if cmd.Flags().NArg() == 0 {
			printOperations(w, all)
		} else {
			printOperation(w, all[0])
		}
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && (*watch || *cancel) {
			return usageError(cmd, errors.New("--watch and --cancel need an operation's ID"))
		}
		if len(args) == 0 {
			return show(a.client().Operations(cmd.Context()))
		}
		get := a.client().Operation
		if *cancel {
			get = a.client().CancelOperation
		}
		op, err := get(cmd.Context(), args[0])
		if err != nil || !*watch {
			return show([]ops.Progress{op}, err)
		}
		op, err = a.follow(cmd, op, toItsEnd)
		if wantsJSON(cmd) {
			return errors.Join(show([]ops.Progress{op}, nil), err)
		}
		return err
	}
	return cmd
}

func toItsEnd(ops.Progress) bool { return false }

// follow prints each step of an operation as it moves on, until it has ended or
// enough returns true. It is an error if the operation ends unfinished.
func (a *app) follow(cmd *cobra.Command, op ops.Progress, enough func(ops.Progress) bool) (ops.Progress, error) {
	w := cmd.ErrOrStderr()
	say(w, "Following %s, as operation %s. It goes on if you press Ctrl-C.", op.Title, op.ID)
	shown, wasAway := map[int]ops.StepProgress{}, false
	op, err := a.client().FollowOperation(cmd.Context(), op, func(op ops.Progress, away bool) bool {
		if away && !wasAway {
			logLine(w, outage)
		}
		wasAway = away
		for i, step := range op.Steps {
			if step.State != ops.Pending && step != shown[i] {
				shown[i] = step
				logLine(w, fmt.Sprintf("%d/%d %s", i+1, len(op.Steps), describeStep(step)))
			}
		}
		return enough(op)
	})
	switch {
	case err != nil:
		say(w, "`bootd operations %s --watch` follows it again.", op.ID)
	case op.Error != "":
		err = errors.New(op.Error)
	}
	return op, err
}

func describeStep(step ops.StepProgress) string {
	text := fmt.Sprintf("%s: %s", step.Name, step.State)
	if step.Note != "" {
		text += " (" + step.Note + ")"
	}
	return text
}

func printOperations(w io.Writer, all []ops.Progress) {
	if len(all) == 0 {
		say(w, "No operation is under way, and none has ended within a week.")
		return
	}
	rows := []textLine{cells("ID", "STARTED", "STATE", "WHAT", "STEP")}
	for _, op := range all {
		detail := op.Error
		if i := slices.IndexFunc(op.Steps, isCurrent); i >= 0 {
			detail = describeStep(op.Steps[i])
		}
		rows = append(rows, cells(op.ID, localTime(op.Started), string(op.State), op.Title, orDash(detail)))
	}
	table(w, "", rows)
}

func isCurrent(step ops.StepProgress) bool {
	return step.State == ops.Running || step.State == ops.Stuck
}

func printOperation(w io.Writer, op ops.Progress) {
	say(w, "Operation %s, %s: %s", op.ID, op.Title, op.State)
	for i, step := range op.Steps {
		say(w, "  %d. %s", i+1, describeStep(step))
	}
	if op.Error != "" {
		say(w, "It did not finish: %s", op.Error)
	}
}

// printProposal is how every command says an operation's steps before it asks.
func printProposal(w io.Writer, p ops.Proposal) {
	say(w, "For %s, bootd will:", p.Title)
	for i, name := range p.Steps {
		say(w, "  %d. %s", i+1, name)
	}
	for _, warning := range p.Warnings {
		warn(w, "%s", warning)
	}
}

// interrupted gives nil unless Ctrl-C has ended a command that may have started operations.
func interrupted(cmd *cobra.Command) error {
	err := cmd.Context().Err()
	if err != nil {
		say(cmd.ErrOrStderr(), "What bootd has begun goes on: `bootd operations` lists it, and with an ID from that list and --cancel ends it.")
	}
	return err
}
