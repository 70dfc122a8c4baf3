package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mattn/go-runewidth"
	"golang.org/x/sys/unix"
)

// transcript is output that a test reads while a command writes it.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// start runs a command until it is interrupted, which gives its status.
func (s shell) start(stdout, stderr io.Writer, command string) (interrupt func() int) {
	ctx, cancel := context.WithCancel(s.Context())
	root := newRoot()
	root.SetArgs(append(strings.Fields(command), "--dir", s.dir))
	root.SetOut(stdout)
	root.SetErr(stderr)
	status := make(chan int, 1)
	go func() { status <- execute(ctx, root) }()
	interrupt = sync.OnceValue(func() int {
		cancel()
		return <-status
	})
	s.Cleanup(func() { interrupt() })
	return interrupt
}

// awaitText waits until some text matches a pattern, and gives that text.
func awaitText(t *testing.T, read func() string, pattern string) string {
	t.Helper()
	wanted, deadline := regexp.MustCompile(pattern), time.Now().Add(30*time.Second)
	for {
		text := read()
		if wanted.MatchString(text) {
			return text
		}
		if time.Now().After(deadline) {
			t.Fatalf("no %q in:\n%s", pattern, text)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// window is the far end of a real pseudo-terminal.
type window struct {
	t        *testing.T
	tty      *os.File
	keyboard io.Writer
	size     screenSize
	raw      transcript
}

func openWindow(t *testing.T, columns, rows int) *window {
	t.Helper()
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	must(err)
	far := os.NewFile(uintptr(fd), "ptmx")
	must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	must(err)
	w := &window{t: t, keyboard: far}
	w.tty, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	w.resize(columns, rows)
	var reader sync.WaitGroup
	reader.Go(func() { _, _ = io.Copy(&w.raw, far) })
	t.Cleanup(func() {
		w.tty.Close()
		far.Close()
		reader.Wait()
	})
	return w
}

func (w *window) resize(columns, rows int) {
	w.size = screenSize{columns, rows}
	if err := unix.IoctlSetWinsize(int(w.tty.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Col: uint16(columns), Row: uint16(rows)}); err != nil {
		w.t.Fatal(err)
	}
}

var controlOrText = regexp.MustCompile(`\x1b\[(\d*)([A-Za-z])|[\r\n]|[^\x1b\r\n]+`)

// text plays all output so far as a terminal would, and gives its lines, those
// that scrolled away included.
func (w *window) text() string {
	lines, row, atStart := []string{""}, 0, true
	for _, m := range controlOrText.FindAllStringSubmatch(w.raw.String(), -1) {
		switch n, _ := strconv.Atoi(m[1]); {
		case m[0] == "\r":
			atStart = true
		case m[0] == "\n":
			if row++; row == len(lines) {
				lines = append(lines, "")
			}
		case m[2] == "A":
			row = max(row-n, len(lines)-w.size.rows, 0)
		case m[2] == "H":
			row, atStart = 0, true
		case m[2] == "K" && atStart:
			lines[row] = ""
		case m[2] == "J" && atStart:
			lines = append(lines[:row], "")
		case m[2] == "":
			lines[row], atStart = lines[row]+m[0], false
		case m[2] != "m":
			w.t.Fatalf("an unexpected sequence: %q", m[0])
		}
	}
	return strings.Join(lines, "\n")
}

// await waits for a screen, and checks that it neither wraps nor scrolls.
func (w *window) await(pattern string) string {
	w.t.Helper()
	text := awaitText(w.t, w.text, pattern)
	for row, line := range strings.Split(text, "\n") {
		if row >= w.size.rows || runewidth.StringWidth(line) >= w.size.columns {
			w.t.Fatalf("row %d does not fit in %v:\n%s", row, w.size, text)
		}
	}
	return text
}
