package lldp

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/bootd/bootd/inventory"
)

func tlv(kind int, value string) string {
	return string([]byte{byte(kind<<1 | len(value)>>8), byte(len(value))}) + value
}

var chassis, eth7, twoMinutes = tlv(1, "\x04\x02\x00\x00\x00\x00\x99"), tlv(2, "\x05Eth1/7"), tlv(3, "\x00\x78")

// frames gives the switch, port and description of each, or "" for a bad one.
var frames = map[string]string{
	chassis + eth7 + twoMinutes: "02:00:00:00:00:99|Eth1/7|",
	chassis + eth7 + twoMinutes + tlv(127, strings.Repeat("x", 300)) + tlv(5, "tor-a\x00") + tlv(4, "rack \xff") + "\x00\x00junk": "tor-a|Eth1/7|rack ?",
	tlv(1, "\x05\x01\xc0\x00\x02\x01") + tlv(2, "\x03abcdef") + twoMinutes:                                                        "192.0.2.1|61:62:63:64:65:66|",
	tlv(1, "\x07core") + tlv(2, "\x07\x00\x11") + twoMinutes:                                                                      "core|00:11|",
	chassis + eth7:                                  "",
	eth7 + chassis + twoMinutes:                     "",
	chassis + eth7 + twoMinutes + eth7:              "",
	chassis + tlv(2, "\x05") + twoMinutes:           "",
	chassis + eth7 + tlv(3, "\x01"):                 "",
	chassis + eth7 + twoMinutes + tlv(5, "tor")[:4]: "",
}

func TestParse(t *testing.T) {
	for frame, want := range frames {
		got := ""
		if a, ok := parse([]byte(frame)); ok && a.ttl == 2*time.Minute {
			got = a.Switch + "|" + a.Port + "|" + a.PortDescription
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", frame, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for frame := range frames {
		f.Add([]byte(frame))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		a, ok := parse(frame)
		all := a.Switch + a.Port + a.PortDescription
		if ok && (a.Switch == "" || a.Port == "") || !utf8.ValidString(all) || len(all) > 8*maxText {
			t.Errorf("got %+v", a)
		}
	})
}

func TestTable(t *testing.T) {
	var table Table
	start, eth8 := time.Unix(1e9, 0), tlv(2, "\x05Eth1/8")
	for _, step := range []struct {
		why         string
		second      int
		frame, want string
	}{
		{"the first", 0, chassis + eth7 + twoMinutes, "Eth1/7"},
		{"another sender", 10, chassis + eth8 + twoMinutes, "Eth1/7"},
		{"another's farewell", 20, chassis + eth8 + tlv(3, "\x00\x00"), "Eth1/7"},
		{"a renewal", 100, chassis + eth7 + twoMinutes, "Eth1/7"},
		{"the TTL's last second", 219, "bad", "Eth1/7"},
		{"the TTL's end", 220, "bad", ""},
		{"a successor", 221, chassis + eth8 + twoMinutes, "Eth1/8"},
		{"its farewell", 222, chassis + eth8 + tlv(3, "\x00\x00"), ""},
	} {
		now := start.Add(time.Duration(step.second) * time.Second)
		table.hear("eth0", []byte(step.frame), now)
		if got := table.Neighbour("eth0", now); got.Port != step.want || table.Neighbour("eth1", now) != (inventory.Neighbour{}) {
			t.Errorf("after %s: got %+v, want %q and on eth0 alone", step.why, got, step.want)
		}
	}
}
