package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"os"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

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

// warn prints one line as a warning.
func warn(w io.Writer, format string, args ...any) {
	printLines(w, textLine{{"warning: ", tintYellow}, {text: fmt.Sprintf(format, args...)}})
}

// logLine prints one line behind the time of day.
func logLine(w io.Writer, text string) { say(w, "%s %s", time.Now().Format(time.TimeOnly), text) }

// table prints rows in aligned columns, each behind indent.
func table(w io.Writer, indent string, rows []textLine) { printLines(w, aligned(indent, rows)...) }

// section prints a table under a title, and nothing if it has no rows.
func section(w io.Writer, title string, rows []textLine) {
	if len(rows) > 0 {
		printLines(w, nil, tinted(tintBold, title))
		table(w, "  ", rows)
	}
}

func orDash[S ~string](text S) string { return cmp.Or(string(text), "-") }

func ipText(ip netip.Addr) string {
	text, _ := ip.MarshalText()
	return string(text)
}

// onReport tells the test of the promised JSON what each command prints.
var onReport = func(*cobra.Command, reflect.Type) {}

// report adds --json to a command, and gives the function that prints its
// result one way or the other.
func report[T any](cmd *cobra.Command, forPeople func(io.Writer, T)) func(T, error) error {
	addJSON[T](cmd)
	return func(value T, err error) error {
		if err != nil {
			return err
		}
		if !wantsJSON(cmd) {
			forPeople(cmd.OutOrStdout(), value)
			return nil
		}
		return printJSON(cmd.OutOrStdout(), value, "  ")
	}
}

// addJSON adds --json to a command that prints values of a type.
func addJSON[T any](cmd *cobra.Command) {
	onReport(cmd, reflect.TypeFor[T]())
	if cmd.Flags().Lookup("json") == nil {
		cmd.Flags().Bool("json", false, "print JSON")
	}
}

// proseOut is where a command tells of its steps. With --json that is standard error.
func proseOut(cmd *cobra.Command) io.Writer {
	if wantsJSON(cmd) {
		return cmd.ErrOrStderr()
	}
	return cmd.OutOrStdout()
}

// printJSON gives one line unless there is an indent. It also escapes what the
// library leaves as it is and a terminal may obey, such as U+009B.
func printJSON[T any](w io.Writer, value T, indent string) error {
	var encoded, out strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range encoded.String() {
		if r == '\n' || unicode.IsPrint(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func wantsJSON(cmd *cobra.Command) bool {
	asJSON, _ := cmd.Flags().GetBool("json")
	return asJSON
}

// isTerminal takes an input or an output.
func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
