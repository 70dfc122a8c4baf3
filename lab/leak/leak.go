// Package leak undoes the encodings in which a test could overlook a secret.
package leak

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"io"
	"regexp"
	"strings"
	"unicode"
)

var (
	percentEscape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
	// oneBase64 joins wrapped lines, and turns the alphabet of URLs into the standard one.
	oneBase64 = strings.NewReplacer("\n", "", `\n`, "", "-", "+", "_", "/")
)

// Readings gives data, and what is in it under layers of gzip, URL escapes and base64.
func Readings(data []byte) [][]byte { return readings(data, 4) }

func readings(data []byte, layers int) [][]byte {
	all := [][]byte{data}
	if layers == 0 {
		return all
	}
	if at := bytes.Index(data, []byte("\x1f\x8b\x08")); at >= 0 {
		if zipped, err := gzip.NewReader(bytes.NewReader(data[at:])); err == nil {
			unzipped, _ := io.ReadAll(zipped) // other text may follow it
			all = append(all, readings(unzipped, layers-1)...)
		}
	}
	data = percentEscape.ReplaceAllFunc(data, func(escape []byte) []byte {
		b, _ := hex.AppendDecode(nil, escape[1:])
		return b
	})
	all = append(all, data)
	other := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '+' && r != '/'
	}
	for run := range strings.FieldsFuncSeq(oneBase64.Replace(string(data)), other) {
		// A word before it may have joined the run.
		for start := 0; start < 4 && len(run) >= 16; start++ {
			decoded, _ := base64.RawStdEncoding.DecodeString(run[start:]) // it gives all that is whole
			all = append(all, readings(decoded, layers-1)...)
		}
	}
	return all
}
