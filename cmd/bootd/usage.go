package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// mistake is a fault in the command line.
type mistake struct{ error }

func (m mistake) Unwrap() error { return m.error }

func usageError(cmd *cobra.Command, err error) error {
	return mistake{fmt.Errorf("%w: see `%s --help`", err, cmd.CommandPath())}
}

// flagError blames a misspelt command before the flags that were meant for it.
func flagError(cmd *cobra.Command, err error) error {
	if cmd.HasSubCommands() && cmd.Flags().NArg() > 0 {
		return onlyCommands(cmd, cmd.Flags().Args())
	}
	return usageError(cmd, err)
}

// argumentForms gives the arguments in a command's Use line, such as "HOST..."
// and "[ROLE]". Help, completion and [checkCount] all go by these.
func argumentForms(cmd *cobra.Command) []string {
	arguments, _, _ := strings.Cut(cmd.Use, " --")
	return strings.Fields(arguments)[1:]
}

// checkCount refuses too few or too many arguments.
func checkCount(cmd *cobra.Command, args []string) error {
	forms := argumentForms(cmd)
	required := len(forms) - strings.Count(cmd.Use, "[")
	if len(args) < required || len(args) > len(forms) && !strings.Contains(cmd.Use, "...") {
		return usageError(cmd, fmt.Errorf("the form is `%s`", cmd.UseLine()))
	}
	return nil
}

// group gives a command that only holds others. Left to itself, cobra answers
// a misspelt one with help and status 0.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	var names, examples []string
	for _, cmd := range commands {
		first, _, _ := strings.Cut(cmd.Example, "\n")
		names, examples = append(names, cmd.Name()), append(examples, first)
	}
	cmd := &cobra.Command{
		Use: name, Short: short, Example: strings.Join(examples, "\n"), Args: onlyCommands,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return usageError(cmd, fmt.Errorf("a command is missing (%s)", strings.Join(names, ", ")))
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

// onlyCommands refuses arguments: one that is left over is no command of cmd.
func onlyCommands(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	problem := fmt.Sprintf("unknown command %q", args[0])
	if meant := nearest(cmd, args[0]); meant != "" {
		problem += fmt.Sprintf(" (did you mean `%s`?)", meant)
	}
	return usageError(cmd, errors.New(problem))
}

// nearest gives the command under parent that is the fewest edits from a word.
// It looks further down too, for `bootd status`.
func nearest(parent *cobra.Command, typed string) string {
	// With more edits than that, a short word is near to anything.
	for edits := range min(len(typed)/2, 2) + 1 {
		for _, cmd := range everyCommand(parent) {
			cmd.SuggestionsMinimumDistance = edits
			if names := cmd.SuggestionsFor(typed); len(names) > 0 && typed != "" {
				return cmd.CommandPath() + " " + names[0]
			}
		}
	}
	return ""
}
