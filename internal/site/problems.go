package site

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/profiles"
)

func (h *candidate) addHold(c condition.Condition) {
	if !slices.Contains(h.holds, c) {
		h.holds = append(h.holds, c)
	}
}

// note reports a fault once, however many hosts share it, and lists h under it.
// h may be nil. The result is valid until the next problem is added.
func (b *builder) note(h *candidate, f profiles.Fault, warning bool) *Problem {
	// Nothing is wrong with such a file, though its hosts may be held.
	warning = warning || f.Message == stillLoading
	i, ok := b.noted[f]
	if !ok {
		i = len(b.problems)
		b.noted[f] = i
		b.problems = append(b.problems, Problem{File: f.File, Line: f.Line, Message: f.Message, Warning: warning})
	}
	if h != nil {
		b.problems[i].MACs = append(b.problems[i].MACs, h.MACs...)
		h.reported = true
	}
	return &b.problems[i]
}

// holdFor keeps a host from installing, for a fault that it reports.
func (b *builder) holdFor(h *candidate, f *profiles.Fault) {
	b.note(h, *f, false)
	h.addHold(fileProblem(f.Error()))
}

// faultAt gives a fault on the line of a key in a host's own file.
func (h *candidate) faultAt(key, message string) *profiles.Fault {
	return &profiles.Fault{File: h.File, Line: h.source.kept.settings.Line(key), Message: message}
}

// hold is holdFor for a fault in the value of a key.
func (b *builder) hold(h *candidate, key, message string) {
	b.holdFor(h, h.faultAt(key, key+": "+message))
}

// fail holds a host that fails a check, or only warns if it waives the check.
func (b *builder) fail(h *candidate, key string, failed condition.Condition) {
	b.failAt(h, *h.faultAt(key, ""), failed)
}

// failAt is fail for a line of any file.
func (b *builder) failAt(h *candidate, at profiles.Fault, failed condition.Condition) {
	waived := slices.Contains(h.Waived, profiles.Check(failed.Code))
	failed.Cause = string(failed.Code) + ": " + failed.Cause
	at.Message = failed.String()
	problem := b.note(h, at, waived)
	if !waived {
		at.Message = failed.Cause
		failed.Cause = at.Error()
		problem.failed = failed
		h.addHold(failed)
	}
}

// noteFile reports a file's own fault or warnings. h is a host that uses it, or nil.
func (b *builder) noteFile(h *candidate, s *source) {
	switch {
	case s.fault == nil:
		for _, w := range s.latest.warnings {
			b.note(h, w, true)
		}
	case s.kept != nil:
		b.note(h, withLastGood(*s.fault), false)
	case s.kind == hostFile:
		b.note(h, *s.fault, false).MACs = s.guessed
	default:
		b.note(h, *s.fault, false)
	}
}

func withLastGood(f profiles.Fault) profiles.Fault {
	f.Message += " (the last good version stays in force)"
	return f
}

// allProblems adds the problems that hurt no host, and gives all in the files' order.
func (b *builder) allProblems(sources []*source) []Problem {
	for _, s := range sources {
		b.noteFile(nil, s)
	}
	if b.unlisted != "" {
		b.problems = append(b.problems, Problem{File: profilesDir, Message: b.unlisted})
	}
	if b.unscanned != "" {
		b.problems = append(b.problems, Problem{File: "assets", Message: b.unscanned})
	}
	slices.SortStableFunc(b.problems, func(x, y Problem) int {
		return cmp.Or(strings.Compare(x.File, y.File), cmp.Compare(x.Line, y.Line))
	})
	return b.problems
}
