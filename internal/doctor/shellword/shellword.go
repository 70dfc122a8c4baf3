// Package shellword spells the words of commands that an operator is told to run.
package shellword

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

// Quote makes any text one word of a command line.
func Quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
