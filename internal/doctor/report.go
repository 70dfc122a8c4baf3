package doctor

import (
	"fmt"
	"slices"
	"strings"
)

// State is the outcome of a check, or the weight of a finding.
type State string

// The states. Only Failed stops a boot.
const (
	Passed State = "passed"
	// Next is something that the site will need, and does not need yet.
	Next    State = "next"
	Warning State = "warning"
	Failed  State = "failed"
	Skipped State = "skipped"
)

// Report is all that an examination found.
type Report struct {
	// OK is false if a check failed.
	OK      bool    `json:"ok"`
	Running bool    `json:"running"`
	Checks  []Check `json:"checks"`
}

// Check is one question and its answer.
type Check struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Detail says what was seen, or why the check was skipped.
	Detail string `json:"detail"`
	// Follows names the check that kept this one from running.
	Follows  string    `json:"follows,omitempty"`
	Findings []Finding `json:"findings,omitempty"`
}

// Finding is one thing to mend.
type Finding struct {
	State State  `json:"state"`
	Cause string `json:"cause"`
	Cure  string `json:"cure"`
}

// add leaves out a finding that the check already has, as one of each host would be.
func (c *Check) add(state State, cause, cure string) {
	finding := Finding{state, cause, cure}
	if !slices.Contains(c.Findings, finding) {
		c.Findings = append(c.Findings, finding)
	}
	weights := []State{Passed, Next, Warning, Failed}
	if slices.Index(weights, state) > slices.Index(weights, c.State) {
		c.State = state
	}
}

func (c *Check) describe(format string, args ...any) { c.Detail = fmt.Sprintf(format, args...) }

func (c *Check) skip(why string) { c.State, c.Detail = Skipped, why }

func (c *Check) follow(cause string) {
	c.skip("not checked, because of " + cause)
	c.Follows = cause
}

func all[T any](items []T) string {
	var words []string
	for _, item := range items {
		words = append(words, fmt.Sprint(item))
	}
	return strings.Join(words, ", ")
}

// some lists the first few of many.
func some[T any](items []T) string {
	const most = 4
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", all(items[:most]), len(items)-most)
	}
	return all(items)
}
