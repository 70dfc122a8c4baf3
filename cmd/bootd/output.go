package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// printable spells out control characters, so that a serial number cannot
// steer the operator's terminal or forge a line.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// say prints one line.
func say(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, printable(fmt.Sprintf(format, args...)))
}

// table prints rows in aligned columns, each behind indent.
func table(w io.Writer, indent string, rows [][]string) {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable(cell)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	columns.Flush()
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(w, indent+strings.TrimRight(line, " \n"))
	}
}

func orDash[S ~string](text S) string { return cmp.Or(string(text), "-") }

func ipText(ip netip.Addr) string {
	text, _ := ip.MarshalText()
	return string(text)
}

// report adds --json to a command, and gives the function that prints its
// result one way or the other.
func report[T any](cmd *cobra.Command, forPeople func(io.Writer, T)) func(T, error) error {
	if cmd.Flags().Lookup("json") == nil {
		cmd.Flags().Bool("json", false, "print JSON")
	}
	return func(value T, err error) error {
		if err != nil {
			return err
		}
		if asJSON, _ := cmd.Flags().GetBool("json"); !asJSON {
			forPeople(cmd.OutOrStdout(), value)
			return nil
		}
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
