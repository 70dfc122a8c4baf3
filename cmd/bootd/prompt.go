package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// prompt asks the operator questions.
type prompt struct {
	// in is nil when there is nobody to ask.
	in  *bufio.Reader
	out io.Writer
}

func (p prompt) ask(ctx context.Context, question string) (string, error) {
	fmt.Fprint(p.out, printable(question), " ")
	// A read from the terminal cannot be interrupted; it ends with the process.
	lines := make(chan string, 1)
	go func() {
		defer close(lines)
		if line, err := p.in.ReadString('\n'); err == nil || line != "" {
			lines <- strings.TrimSpace(line)
		}
	}()
	select {
	case line, answered := <-lines:
		if !answered {
			fmt.Fprintln(p.out)
			return "", errors.New("there was no answer, so nothing was written: answer, or pass --interface and --dhcp")
		}
		return line, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// Confirm gives no when there is nobody to ask.
func (p prompt) Confirm(ctx context.Context, question string) (bool, error) {
	if p.in == nil {
		return false, nil
	}
	answer, err := p.ask(ctx, question+" [y/N]")
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(answer)), err
}

// Ask gives the default for an empty answer, and when there is nobody to ask.
func (p prompt) Ask(ctx context.Context, question, byDefault string) (string, error) {
	if p.in == nil {
		return byDefault, nil
	}
	if byDefault != "" {
		question += " [" + byDefault + "]"
	}
	answer, err := p.ask(ctx, question)
	return cmp.Or(answer, byDefault), err
}

// ask shows a warning and asks whether to go on. The answer may come from a pipe.
func ask(cmd *cobra.Command, warning string) bool {
	yes, _ := prompt{bufio.NewReader(cmd.InOrStdin()), cmd.ErrOrStderr()}.Confirm(cmd.Context(), warning+" Go on?")
	return yes
}
