package disk

import (
	"bytes"
	"encoding/json"
	"hash/crc32"
	"testing"
)

func FuzzStamp(f *testing.F) {
	f.Add([]byte(`{"install_id":"i","role":"worker","cluster_id":"c","issued":"2026-01-01T00:00:00Z"}`), uint16(20))
	f.Add([]byte(`{"issued":"2026-01-01T00:00:00+24:00"}`), uint16(0))
	f.Add([]byte(`{"later":1}`), uint16(11))
	f.Add([]byte(`[`), uint16(4000))
	f.Fuzz(func(t *testing.T, body []byte, flip uint16) {
		block := make([]byte, stampSize)
		copy(block, append(le.AppendUint32(le.AppendUint32([]byte(stampMagic), uint32(len(body))), crc32.ChecksumIEEE(body)), body...))
		stamp := decodeStamp(block)
		if stamp == nil {
			return
		}
		// The stamp goes into the inventory.
		text, err := json.Marshal(stamp)
		if err != nil {
			t.Fatal(err)
		}
		if written, err := encodeStamp(*stamp); err == nil {
			if again, _ := json.Marshal(decodeStamp(written)); !bytes.Equal(again, text) {
				t.Errorf("%s reads back as %s", text, again)
			}
		}
		block[int(flip)%(stampHeader+len(body))] ^= 1
		if decodeStamp(block) != nil {
			t.Error("a damaged stamp is taken")
		}
	})
}
