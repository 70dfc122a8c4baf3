package host

import (
	"strings"
	"unicode"
)

const maxTextLen = 500

// oneLine makes a machine's message short and harmless to a terminal.
func oneLine(text string) string {
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }), " ")
	if runes := []rune(text); len(runes) > maxTextLen {
		return string(runes[:maxTextLen]) + "…"
	}
	return text
}
