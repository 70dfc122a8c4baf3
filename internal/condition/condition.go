// Package condition describes what needs an operator's attention as data: a
// code for programs, and a cause and a cure for people.
package condition

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Condition is one thing that holds a host back, or that its operator should
// know. It is also an error, so that a function can fail with one.
type Condition struct {
	Code Code `json:"code"`
	// Cause says what is the matter. It makes sense without the code.
	Cause string `json:"cause"`
	// Cure says what to do, in terms of the command line and the site's files.
	Cure string `json:"cure"`
}

// New gives a condition.
func New(code Code, cause, cure string) Condition {
	return Condition{Code: code, Cause: cause, Cure: cure}
}

// String gives "cause: cure", or "" for the zero condition.
func (c Condition) String() string {
	if c.Cure == "" {
		return c.Cause
	}
	return c.Cause + ": " + c.Cure
}

func (c Condition) Error() string { return c.String() }

// From gives the condition that err wraps. For any other error it gives one
// with the error as its cause, and with code and cure.
func From(err error, code Code, cure string) Condition {
	if c, ok := errors.AsType[Condition](err); ok {
		return c
	}
	return New(code, err.Error(), cure)
}

// First gives the first of some conditions in words, or "" if there is none.
func First(conditions []Condition) string {
	if len(conditions) == 0 {
		return ""
	}
	return conditions[0].String()
}

// CuresOnce gives conditions for a list in words, in which only the last with each cure keeps it.
func CuresOnce(conditions []Condition) []Condition {
	once := slices.Clone(conditions)
	last := map[string]int{}
	for i, c := range conditions {
		if earlier, repeated := last[c.Cure]; repeated {
			once[earlier].Cure = ""
		}
		last[c.Cure] = i
	}
	return once
}

// Join gives all of some conditions in words, on one line. Several are numbered.
func Join(conditions []Condition) string {
	if len(conditions) < 2 {
		return First(conditions)
	}
	var words []string
	for i, c := range CuresOnce(conditions) {
		words = append(words, fmt.Sprintf("(%d) %s", i+1, c))
	}
	return strings.Join(words, "; ")
}
