package lab

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/bootd/bootd/lab/child"
)

// noise is what firmware sends to draw on a terminal.
var noise = regexp.MustCompile(`\x1b(\[[0-9;=?]*[A-Za-z]|c)|[\x00-\x08\x0b-\x1f]`)

// silence is how long Expect waits for any line at all. It is longer than a
// guest takes to list the jobs that it waits for, in lab-jobs.timer.
const silence = 3 * time.Minute

// A Log is a serial console or a server's output, over all of its restarts.
type Log struct {
	name   string
	start  time.Time
	writer *child.Process
	next   int // the first line that Expect has not passed

	mu      sync.Mutex
	lines   []line
	partial []byte
}

type line struct {
	at   time.Duration
	text string
}

// isFault reports whether the line is one after which no wait can end well.
func (l line) isFault() bool {
	return strings.Contains(l.text, "LAB FAULT") || strings.Contains(l.text, "Kernel panic")
}

func (l *Lab) newLog(name string) *Log {
	log := &Log{name: name, start: time.Now()}
	l.logs = append(l.logs, log)
	return log
}

func (l *Log) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.partial = append(l.partial, data...)
	for {
		text, rest, whole := bytes.Cut(l.partial, []byte("\n"))
		if !whole {
			return len(data), nil
		}
		if text := strings.TrimSpace(noise.ReplaceAllString(string(text), "")); text != "" {
			l.lines = append(l.lines, line{time.Since(l.start), text})
		}
		l.partial = rest
	}
}

func (l *Log) snapshot() []line {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines
}

// Expect waits for a line that matches a regular expression and comes after
// the last one expected. It gives the match and its groups.
func (l *Log) Expect(ctx context.Context, pattern string) (match []string, err error) {
	want := regexp.MustCompile(pattern)
	heard := time.Now()
	err = await(ctx, 20*time.Millisecond, func() error {
		ended := l.writer.Ended()
		for _, line := range l.snapshot()[l.next:] {
			l.next++
			heard = time.Now()
			if match = want.FindStringSubmatch(line.text); match != nil {
				return nil
			}
			if line.isFault() {
				return hopeless{fmt.Errorf("%s: %s", l.name, line.text)}
			}
		}
		if ended != nil {
			return hopeless{ended}
		}
		if time.Since(heard) > silence {
			return hopeless{fmt.Errorf("%s was silent for %s, and did not show %q", l.name, silence, pattern)}
		}
		return fmt.Errorf("%s did not show %q", l.name, pattern)
	})
	return match, err
}

// Count gives the number of lines so far that match a regular expression.
func (l *Log) Count(pattern string) int {
	want, count := regexp.MustCompile(pattern), 0
	for _, line := range l.snapshot() {
		if want.MatchString(line.text) {
			count++
		}
	}
	return count
}

// Fault gives the first complaint of a stand-in or a kernel, in any of the lab's logs.
func (l *Lab) Fault() error {
	for _, log := range l.logs {
		for _, line := range log.snapshot() {
			if line.isFault() {
				return hopeless{fmt.Errorf("%s: %s", log.name, line.text)}
			}
		}
	}
	return nil
}

func (l *Log) tail(count int) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var text strings.Builder
	for _, line := range l.lines[max(0, len(l.lines)-count):] {
		fmt.Fprintf(&text, "%6.1fs %s\n", line.at.Seconds(), line.text)
	}
	if len(l.partial) > 0 {
		fmt.Fprintf(&text, "        %s\n", noise.ReplaceAll(l.partial, nil))
	}
	return text.String()
}
