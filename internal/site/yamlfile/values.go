package yamlfile

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Choice gives a parser for one of the given words, in any letter case.
func Choice[T ~string](words ...T) func(string) (T, error) {
	return func(s string) (T, error) {
		names := make([]string, len(words))
		for i, word := range words {
			if strings.EqualFold(s, string(word)) {
				return word, nil
			}
			names[i] = string(word)
		}
		return "", fmt.Errorf("%s is not a choice: use %s", Show(s), oneOf(names))
	}
}

// Bool parses the words that YAML 1.1 and 1.2 have for true and false.
func Bool(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither true nor false: write one of the two", Show(s))
}

// Address parses one machine's IPv4 address, with or without a prefix length.
// Without one, the length is 32.
func Address(s string) (netip.Prefix, error) {
	text := s
	if !strings.Contains(s, "/") {
		text += "/32"
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil || !prefix.Addr().Is4() {
		return netip.Prefix{}, fmt.Errorf("%s is not an IPv4 address: write four numbers without leading zeros, such as 198.18.0.11", Show(s))
	}
	if a := prefix.Addr(); a.IsUnspecified() || a.IsMulticast() || a == netip.AddrFrom4([4]byte{255, 255, 255, 255}) {
		return netip.Prefix{}, fmt.Errorf("%s cannot be a machine's address: write one such as 198.18.0.11", a)
	}
	return prefix, nil
}

var rangeDash = regexp.MustCompile(`\s*[-,\x{2010}-\x{2015}]\s*|\s+`)

// Range parses two IPv4 addresses with a dash between them. The first is not above the last.
func Range(s string) (first, last netip.Addr, err error) {
	ends := rangeDash.Split(s, -1)
	from, errFrom := Address(ends[0])
	to, errTo := Address(ends[len(ends)-1])
	switch {
	case len(ends) != 2 || errFrom != nil || errTo != nil:
		err = fmt.Errorf("%s is not a range: write two whole addresses, such as 198.18.0.100-198.18.0.199", Show(s))
	case to.Addr().Less(from.Addr()):
		err = fmt.Errorf("%s ends before it starts: write %s-%s", Show(s), to.Addr(), from.Addr())
	}
	return from.Addr(), to.Addr(), err
}

// Number gives a parser for a whole number from least to most. complaint follows
// the value in its error.
func Number[T int | uint16 | uint64](least, most T, complaint string) func(string) (T, error) {
	return func(s string) (T, error) {
		n, err := strconv.ParseUint(s, 10, 64)
		if err != nil || n < uint64(least) || n > uint64(most) {
			return 0, fmt.Errorf("%s %s", Show(s), complaint)
		}
		return T(n), nil
	}
}

// Matching gives a parser for text that matches a pattern. complaint follows the
// value in its error.
func Matching(pattern, complaint string) func(string) (string, error) {
	valid := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) }) // Most commands never need it.
	return func(s string) (string, error) {
		if !valid().MatchString(s) {
			return "", fmt.Errorf("%s %s", Show(s), complaint)
		}
		return s, nil
	}
}
