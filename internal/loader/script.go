package loader

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // for the script
	"errors"
	"fmt"
	"slices"
	"strings"
)

//go:embed embedded.ipxe
var scriptSource string

// The script that ipxedust embeds.
const (
	stockStart  = "#!ipxe\n\nset user-class"
	stockLength = 1713
	stockSHA256 = "662f86785006d6b1857e7ee9b029fa19a2c78a685969bb6135deae50ba3ff1d0"
)

// script gives embedded.ipxe without its comments and blank lines.
func script() string {
	var kept strings.Builder
	for line := range strings.Lines(scriptSource) {
		if line != "\n" && !strings.HasPrefix(line, "# ") {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// replaceScript gives a copy of image with the script swapped and nothing moved.
func replaceScript(image []byte) ([]byte, error) {
	start := bytes.Index(image, []byte(stockStart))
	end := start + stockLength
	if start < 0 || end > len(image) || fmt.Sprintf("%x", sha256.Sum256(image[start:end])) != stockSHA256 {
		return nil, errors.New("the image does not have the known script")
	}
	text := script()
	if len(text) > stockLength {
		return nil, fmt.Errorf("the new script has %d bytes, and there is room for %d", len(text), stockLength)
	}
	padding := bytes.Repeat([]byte{'\n'}, stockLength-len(text))
	return slices.Concat(image[:start], []byte(text), padding, image[end:]), nil
}
