package main

import (
	"fmt"
	"io"
	"time"

	"github.com/bootd/bootd/internal/cluster"
)

var verdictWords = map[cluster.Verdict]span{
	cluster.VerdictHealthy:   {"healthy", tintGreen},
	cluster.VerdictUnhealthy: {"NOT healthy", tintRed},
	cluster.VerdictShutDown:  {"shut down", tintYellow},
	cluster.VerdictUnknown:   {"not known", tintYellow},
}

// printHealth is for a cluster that is installed.
func printHealth(w io.Writer, status cluster.Status) {
	age := " (not checked yet)"
	if status.Shutdown != nil {
		age = " (" + status.Detail + ")"
	} else if !status.CheckedAt.IsZero() {
		age = fmt.Sprintf(" (checked %s ago)", elapsed(max(0, time.Since(status.CheckedAt))))
	}
	printLines(w, textLine{{text: "Health: "}, verdictWords[status.Verdict], {text: age}})
	var failed []textLine
	for _, c := range status.Failed() {
		failed = append(failed, problemLines(c)...)
	}
	table(w, "  ", failed)

	api := status.APIURL
	if status.APIAddress.IsValid() {
		api += " at " + status.APIAddress.String()
	}
	say(w, "Version: %s", orDash(status.Version))
	say(w, "Console: %s", orDash(status.ConsoleURL))
	say(w, "API: %s", orDash(api))
	say(w, "Credentials: %s/auth", status.Dir)
}

// problemLines gives a line for each problem of a check that failed or warns, and one for a failure's cure.
func problemLines(c cluster.Check) (lines []textLine) {
	for _, problem := range c.Problems {
		lines = append(lines, textLine{{text: c.Name}, problemStates[c.State], {text: problem}})
	}
	if c.State == cluster.CheckFailed {
		lines = append(lines, cells("", "cure", c.Cure))
	}
	return lines
}
