package agentconfig

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

type node = yamlfile.Node

// progress says how far a node has been dealt with.
type progress int

const (
	unread progress = iota
	// opened is for a mapping or a list whose children count on their own.
	opened
	done
)

// reader goes through one file. It marks each node that it carries over or lists,
// and lists all the others at the end, so that nothing can be dropped unseen.
// Its methods take a nil node for a key that is left out.
type reader struct {
	cfg        *config.Config
	report     Report
	progress   map[*node]progress
	rendezvous netip.Addr
	// macLines has the line on which each MAC is first given.
	macLines map[boot.MAC]int
	wanted   wantedSettings
}

func newReader(cfg *config.Config) *reader {
	return &reader{cfg: cfg, progress: map[*node]progress{}, macLines: map[boot.MAC]int{},
		report: Report{Hosts: []Host{}, Leftovers: []Leftover{}, Problems: []Problem{}}}
}

// finish gives the report, in the order of the file.
func (r *reader) finish() Report {
	for i := range r.report.Leftovers {
		lines := &r.report.Leftovers[i].Lines
		slices.Sort(*lines)
		*lines = slices.Compact(*lines)
	}
	slices.SortStableFunc(r.report.Leftovers, func(a, b Leftover) int { return a.Lines[0] - b.Lines[0] })
	slices.SortStableFunc(r.report.Problems, func(a, b Problem) int { return a.Line - b.Line })
	return r.report
}

func (r *reader) problem(line int, message string) {
	if problem := (Problem{line, message}); !slices.Contains(r.report.Problems, problem) {
		r.report.Problems = append(r.report.Problems, problem)
	}
}

// refuse records an error about a node, if there is one, and reports whether there is.
func (r *reader) refuse(n *node, err error) bool {
	if err == nil {
		return false
	}
	r.progress[n] = done
	if fault, ok := errors.AsType[*yamlfile.Error](err); ok {
		r.problem(fault.Line, fault.Message)
	} else {
		r.problem(n.Line(), err.Error())
	}
	return true
}

// list adds a leftover on a node's line. Those with one reason share an entry.
func (r *reader) list(n *node, reason, cure string) {
	all := &r.report.Leftovers
	i := slices.IndexFunc(*all, func(l Leftover) bool { return l.Reason == reason && l.Cure == cure })
	if i < 0 {
		*all = append(*all, Leftover{[]int{n.Line()}, reason, cure})
		return
	}
	known := &(*all)[i]
	known.Lines = append(known.Lines, n.Line())
}

// drop is list for a node that is not carried over, with all that is below it.
func (r *reader) drop(n *node, reason, cure string) {
	if n != nil {
		r.progress[n] = done
		r.list(n, reason, cure)
	}
}

// get gives the value of a key, or nil if it is left out or blank.
func get(parent *node, key string) *node {
	n := parent.Get(key)
	if n == nil || n.IsBlank() {
		return nil
	}
	return n
}

// open gives n if it has keys, and otherwise nil.
func (r *reader) open(n *node) *node {
	if n == nil {
		return nil
	}
	if !n.IsMapping() {
		r.refuse(n, n.Errorf("expected keys: check the indentation and the dashes"))
		return nil
	}
	r.progress[n] = opened
	return n
}

// items gives the items of a list. A single value is a list of one.
func (r *reader) items(n *node) []*node {
	if n == nil {
		return nil
	}
	if n.IsList() {
		r.progress[n] = opened
	}
	return slices.DeleteFunc(slices.Clone(n.Items()), (*node).IsBlank)
}

// mappings opens the items of a list.
func (r *reader) mappings(n *node) []*node {
	return slices.DeleteFunc(r.items(n), func(item *node) bool { return r.open(item) == nil })
}

// read parses a single value. It gives the zero value if n is nil or is refused.
func read[T any](r *reader, n *node, parse func(string) (T, error)) (value T) {
	if n != nil {
		r.progress[n] = done
		r.refuse(n, yamlfile.Into(&value, parse)(n))
	}
	return value
}

func (r *reader) text(n *node) string {
	return read(r, n, func(s string) (string, error) { return s, nil })
}

// peek gives a single value without marking it, or else "".
func peek(n *node) string {
	if n == nil {
		return ""
	}
	text, _ := n.Text()
	return text
}

// isOff reports whether n says false.
func isOff(n *node) bool {
	on, err := yamlfile.Bool(peek(n))
	return err == nil && !on
}

// accept marks a key that says what bootd does anyway.
func (r *reader) accept(parent *node, key string, values ...string) {
	n := get(parent, key)
	if slices.Contains(values, strings.ToLower(peek(n))) {
		r.progress[n] = done
	}
}

// listUnread lists each node at or below n that has not been dealt with.
func (r *reader) listUnread(n *node, path, cure string) {
	switch {
	case n == nil || n.IsBlank() || r.progress[n] == done:
	case r.progress[n] == unread:
		r.drop(n, "`"+path+"` has no counterpart in bootd", cure)
	case n.IsList():
		for _, item := range n.Items() {
			r.listUnread(item, path, cure)
		}
	default:
		for _, entry := range n.Entries() {
			r.listUnread(entry, strings.TrimPrefix(path+"."+yamlfile.Printable(entry.Name(), 40), "."), cure)
		}
	}
}
