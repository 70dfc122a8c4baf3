package site

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/bootd/bootd/boot"
)

// quietName matches what nobody means bootd to read: hidden files, a README, and
// what editors, merges, downloads and other systems leave behind.
var quietName = regexp.MustCompile(`(?i)^(\.|#|~\$|readme(\.|$))|(~|\.(sw[a-p]|te?mp|bak|orig|rej|new|save|part|crdownload)|___jb_\w+|:zone\.identifier)$` +
	`|^(4913|sed[a-z0-9]{6}|thumbs\.db|desktop\.ini)$`)

// endings has each ending that people write, and the one that bootd reads for it.
var endings = [][2]string{
	{".yaml", ".yaml"}, {".yml", ".yml"}, {".bu", ".bu"}, {".ign", ".ign"}, {".ipxe", ".ipxe"},
	{".butane", ".bu"}, {".fcc", ".bu"}, {".ignition", ".ign"},
}

// addedEndings are what an editor or a download puts after the ending that was typed.
var addedEndings = []string{".txt", ".json", ".yaml", ".yml"}

// splitName gives a file's stem and the ending that was meant, or "" if it is near none.
func splitName(name string) (stem, ending string) {
	name = strings.TrimRight(name, ". ")
	typed := strings.ToLower(path.Ext(name))
	stem = strings.TrimSuffix(name, path.Ext(name))
	if slices.Contains(addedEndings, typed) {
		if inner, ending := splitName(stem); ending != "" {
			return inner, ending
		}
	}
	for _, matches := range []func(typed, word string) bool{strings.EqualFold, isTypo} {
		for _, pair := range endings {
			if matches(typed, pair[0]) {
				return stem, pair[1]
			}
		}
	}
	return name, ""
}

// isTypo reports whether typed is a slip for word: a plural, a letter that is doubled or
// not, or two that are swapped. In a word of five letters or more, it is any one edit.
func isTypo(typed, word string) bool {
	if len(word) < 3 {
		return false
	}
	a, b := []rune(typed), []rune(word)
	edits := levenshtein.ComputeDistance(typed, word)
	swapped := edits == 2 && slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
	plural := strings.TrimSuffix(typed, "s") == strings.TrimSuffix(word, "s")
	return swapped || plural || edits == 1 && (len(word) >= 5 || slices.Equal(slices.Compact(a), slices.Compact(b)))
}

var nameWord = regexp.MustCompile(`\pL+|\d+`)

// wordsOf splits a name, whatever its case and separators. A MAC is one word.
func wordsOf(name string) []string {
	if mac, err := boot.ParseMAC(strings.ReplaceAll(name, "_", "-")); err == nil {
		return []string{mac.String()}
	}
	return nameWord.FindAllString(strings.ToLower(name), -1)
}

// isNear reports whether typed has a name's words, with a typo in at most one. Names
// that differ in a number or a short word, such as rack-a and rack-b, are of two things.
func isNear(typed, name []string) bool {
	if a, b := strings.Join(typed, ""), strings.Join(name, ""); a == b || a == b+"s" {
		return a != ""
	}
	if len(typed) != len(name) {
		return false
	}
	typos := 0
	for i, word := range name {
		if typed[i] == word {
			continue
		}
		if strings.ContainsAny(word, "0123456789") || !isTypo(typed[i], word) || isNextInSeries(typed[i], word) {
			return false
		}
		typos++
	}
	return typos == 1
}

// isNextInSeries is true for words that differ only in their last letter, such as nodea
// and nodeb. The names of roles are of no series.
func isNextInSeries(typed, word string) bool {
	return typed[:len(typed)-1] == word[:len(word)-1] && !slices.Contains(standingGroups, word)
}

// nameIndex finds what a mistyped name was meant for. Near names have the same
// digits, so a site of numbered hosts needs few comparisons.
type nameIndex map[string][]indexedName

type indexedName struct {
	words []string
	meant string
}

func digitsOf(words []string) string {
	return strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, strings.Join(words, ""))
}

func (x nameIndex) add(name, meant string) {
	words := wordsOf(name)
	x[digitsOf(words)] = append(x[digitsOf(words)], indexedName{words, meant})
}

// find prefers a name with the same words. It gives "" if none is near.
func (x nameIndex) find(typed string) string {
	words := wordsOf(typed)
	for _, matches := range []func(a, b []string) bool{slices.Equal[[]string], isNear} {
		for _, name := range x[digitsOf(words)] {
			if len(words) > 0 && matches(words, name.words) {
				return name.meant
			}
		}
	}
	return ""
}
