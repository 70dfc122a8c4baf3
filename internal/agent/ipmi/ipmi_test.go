package ipmi

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestAddress(t *testing.T) {
	const lan, serial, silence = "\x00\x00\x04\x01", "\x00\x00\x05\x01", "silence"
	for want, answers := range map[string]map[string]string{
		"invalid IP <nil>": {"06 42 02": serial},
		"192.0.2.7 <nil>": {
			"06 42 01": lan, "0c 02 01030000": "\x00\x11\x00\x00\x00\x00", "06 42 02": serial, "06 42 03": "",
			"06 42 04": lan, "06 42 08": lan, "0c 02 08030000": "\x00\x11\xc0\x00\x02\x07",
		},
		"channel 1 (answer 0011)": {"06 42 01": lan, "0c 02 01030000": "\x00\x11"},
		"not ready":               {"06 42 01": "\xc3"},
		silence:                   {"06 42 01": lan, "0c 02 01030000": silence},
	} {
		got := fmt.Sprint(address(func(c command, data ...byte) ([]byte, error) {
			answer, known := answers[fmt.Sprintf("%02x %02x %x", c.function, c.number, data)]
			switch {
			case !known:
				return []byte{0xcc}, nil
			case answer == silence:
				return nil, errors.New(silence)
			}
			return []byte(answer), nil
		}))
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
