package main

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// maxBacklog is about 25,000 lines.
const maxBacklog = 4 << 20

// newLogger gives a log that never makes its caller wait, since a paused terminal
// or a slow journal must not stop DHCP. end writes what is left.
func newLogger(w io.Writer, verbose bool) (log zerolog.Logger, end func()) {
	b := &backlog{wake: make(chan struct{}, 1)}
	format := func(to io.Writer) zerolog.Logger {
		if isTerminal(w) {
			to = zerolog.SyncWriter(consoleWriter(to))
		}
		return zerolog.New(to).With().Timestamp().Logger()
	}
	ended, direct := make(chan struct{}), format(w)
	var writing sync.WaitGroup
	writing.Go(func() {
		for last := false; !last; {
			select {
			case <-b.wake:
			case <-ended:
				last = true
			}
			text, dropped := b.take()
			if len(text) > 0 {
				_, _ = w.Write(text)
			}
			if dropped > 0 {
				direct.Warn().Int("lines", dropped).Msg("the log was not read in time, so lines were dropped; `bootd events` has the hosts' steps")
			}
		}
	})
	level := zerolog.InfoLevel
	if verbose {
		level = zerolog.DebugLevel
	}
	return format(b).Level(level), func() { close(ended); writing.Wait() }
}

// A backlog holds the lines that are yet to be written.
type backlog struct {
	wake chan struct{}

	mu      sync.Mutex
	text    []byte
	dropped int
}

func (b *backlog) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.text) < maxBacklog {
		b.text = append(b.text, line...)
	} else {
		b.dropped++
	}
	select {
	case b.wake <- struct{}{}:
	default:
	}
	return len(line), nil
}

func (b *backlog) take() (text []byte, dropped int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	text, dropped, b.text, b.dropped = b.text, b.dropped, nil, 0
	return text, dropped
}

// consoleWriter quotes fields by itself, but would print a message as it is.
func consoleWriter(w io.Writer) zerolog.ConsoleWriter {
	return zerolog.ConsoleWriter{
		Out: w, TimeFormat: time.TimeOnly, NoColor: os.Getenv("NO_COLOR") != "",
		FormatMessage: func(message any) string {
			text, _ := message.(string)
			return printable(text)
		},
	}
}
