// Package yamlfile reads YAML as people type it and editors save it, and gives
// errors that name the file, the line and the cure.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the size of the largest YAML file that bootd reads.
const MaxSize = 1 << 20

// Error is a fault in a file.
type Error struct {
	// File is empty for text that is in no file yet.
	File string
	// Line is 0 when the fault is the whole file's.
	Line    int
	Message string
	// Key is the dotted path of the key that is at fault, if one is.
	Key string
}

func (e *Error) Error() string {
	switch {
	case e.File == "":
		return fmt.Sprintf("line %d: %s", e.Line, e.Message)
	case e.Line == 0:
		return e.File + ": " + e.Message
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message)
}

// ReadFile is [ReadBytes] for a file that must pass [CheckText].
func ReadFile(path string, limit int64) ([]byte, error) {
	data, err := ReadBytes(path, limit)
	if err != nil {
		return nil, err
	}
	return data, CheckText(data)
}

// ReadBytes reads a regular file of at most limit bytes. Its errors leave out
// the path, and one for a missing file is [fs.ErrNotExist].
func ReadBytes(path string, limit int64) ([]byte, error) {
	// Without O_NONBLOCK, opening a FIFO waits for a writer.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, unreadable(err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, unreadable(err)
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("is not a regular file: replace it with one")
	}
	buffer := bytes.NewBuffer(make([]byte, 0, min(info.Size(), limit)+bytes.MinRead))
	_, err = buffer.ReadFrom(io.LimitReader(f, limit+1))
	data := buffer.Bytes()
	if err != nil {
		return nil, unreadable(err)
	}
	if int64(len(data)) > limit {
		return nil, errors.New(tooLarge(limit))
	}
	return data, nil
}

func unreadable(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot be read (%w): check the path and that bootd's user may read it", err)
}

func tooLarge(limit int64) string {
	return fmt.Sprintf("is larger than %d MB: check that it is the right file", limit>>20)
}

// Decode gives a file's text as UTF-8 with Unix line ends. A byte order mark
// says UTF-8 or UTF-16. A file without one that is not UTF-8 is Windows-1252.
func Decode(data []byte) string {
	text := bytes.TrimPrefix(data, []byte("\ufeff"))
	if !utf8.Valid(data) {
		text, _, _ = transform.Bytes(unicode.BOMOverride(charmap.Windows1252.NewDecoder()), data) // These decoders never fail.
	}
	// Each of \r, \r\n and \r\r\n ends a line. A Replacer would cost a large sheet several times its size.
	var out strings.Builder
	out.Grow(len(text))
	for len(text) > 0 {
		line, rest, found := bytes.Cut(text, []byte("\r"))
		out.Write(line)
		if found && !bytes.HasPrefix(rest, []byte("\n")) && !bytes.HasPrefix(rest, []byte("\r\n")) {
			out.WriteByte('\n')
		}
		text = rest
	}
	return out.String()
}

// CheckText refuses data in an encoding that [Decode] does not read.
func CheckText(data []byte) error { return CheckDecoded(Decode(data)) }

// CheckDecoded is [CheckText] for what [Decode] gave.
func CheckDecoded(text string) error {
	switch {
	case strings.Contains(text, "\x00"):
		return errors.New("has zero bytes, so it is binary, UTF-32, or UTF-16 without a byte order mark: save it as UTF-8 text")
	case !utf8.ValidString(text):
		return errors.New("has the byte order mark of UTF-8, and characters in another encoding: save it as UTF-8 text")
	}
	return nil
}

// Text pasted from a web page brings spaces that YAML takes for letters.
var oddSpaces = strings.NewReplacer(
	"\u00a0", " ", "\u2007", " ", "\u2009", " ", "\u202f", " ", "\u3000", " ",
	"\u200b", "", "\u200e", "", "\u200f", "", "\u2060", "", "\ufeff", "")

// Clean gives the text that [Parse] reads: decoded, with plain spaces, without
// indentation that all lines share, and ending in a newline. Every line keeps
// its number.
func Clean(data []byte) string {
	// DOS tools end a file with Ctrl-Z.
	text := strings.TrimSuffix(PlainSpaces(Decode(data)), "\x1a")
	if text == "" {
		return ""
	}
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	indent := sharedIndent(lines)
	for i, line := range lines {
		lines[i] = strings.TrimRight(strings.TrimPrefix(line, indent), " \t")
	}
	return strings.Join(lines, "\n") + "\n"
}

func sharedIndent(lines []string) string {
	shared, found := "", false
	for _, line := range lines {
		if isRemark(line) || isMarker(line) {
			continue
		}
		if !found {
			shared, found = line[:len(line)-len(strings.TrimLeft(line, " \t"))], true
		}
		if !strings.HasPrefix(line, shared) {
			return ""
		}
	}
	return shared
}

// isRemark reports whether a line is blank or only a comment.
func isRemark(line string) bool {
	line = strings.TrimLeft(line, " \t")
	return line == "" || line[0] == '#'
}

// isMarker reports whether a line only starts or ends a document.
func isMarker(line string) bool {
	return (strings.HasPrefix(line, "---") || strings.HasPrefix(line, "...")) && isRemark(line[3:])
}

// PlainSpaces replaces the spaces that YAML takes for letters, and removes invisible ones.
func PlainSpaces(text string) string { return oddSpaces.Replace(text) }

// PasteFault names a code fence or an indenting tab in a text that is not valid YAML,
// for which the libraries have no clear words. line is 0 if there is neither.
func PasteFault(text string) (line int, message string) {
	for i, l := range strings.Split(text, "\n") {
		switch {
		case strings.HasPrefix(l, "```"):
			return i + 1, "a Markdown code fence was pasted with the text: remove the lines of backticks"
		case strings.HasPrefix(l, "\t") && !isRemark(l):
			return i + 1, "is indented with a tab, which YAML does not allow: use spaces"
		}
	}
	return 0, ""
}
