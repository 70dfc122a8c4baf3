package ipmi

import (
	"bytes"
	"testing"
)

func FuzzAnswers(f *testing.F) {
	f.Add([]byte("\x00\x00\x04\x01"), []byte("\x00\x11\xc0\x00\x02\x07"))
	f.Add([]byte("\x00\x00\x84"), []byte("\x00\x11"))
	f.Add([]byte("\xc3"), []byte{})
	f.Fuzz(func(t *testing.T, channel, lan []byte) {
		ip, err := address(func(c command, _ ...byte) ([]byte, error) {
			return map[command][]byte{getChannelInfo: channel, getLANConfig: lan}[c], nil
		})
		if ip.IsValid() && (err != nil || channel[0] != 0 || lan[0] != 0 || ip.IsUnspecified() || !bytes.HasPrefix(lan[2:], ip.AsSlice())) {
			t.Errorf("got %s, %v", ip, err)
		}
	})
}
