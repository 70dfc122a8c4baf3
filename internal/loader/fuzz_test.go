package loader

import (
	"bytes"
	"slices"
	"testing"

	ipxedust "github.com/tinkerbell/ipxedust/binary"
)

func FuzzPackedBlock(f *testing.F) {
	packed, err := pack([]byte("payload"))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(packed[4 : len(packed)-4])
	f.Add([]byte{})
	f.Add(bytes.Repeat([]byte("#!ipxe\n"), 50))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = unpack(frame(data))
		block, err := pack(data)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := unpack(block); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%x reads back as %x, %v", data, got, err)
		}
		if _, err := unpack(block[:len(block)-1]); err == nil {
			t.Error("a block that was cut short is taken")
		}
	})
}

func FuzzReplaceScript(f *testing.F) {
	before, _, _ := bytes.Cut(ipxedust.SNP, []byte(stockStart))
	stock := ipxedust.SNP[len(before):][:stockLength]
	f.Add(slices.Concat([]byte("MZ"), stock, []byte("end")))
	f.Add(stock[:stockLength-1])
	f.Add(make([]byte, payloadOffset))
	f.Fuzz(func(t *testing.T, image []byte) {
		_, _ = replacePackedScript(image)
		patched, err := replaceScript(image)
		if err != nil {
			return
		}
		before, after, found := bytes.Cut(image, stock)
		if !found || len(patched) != len(image) || !bytes.HasPrefix(patched, slices.Concat(before, []byte(script()))) || !bytes.HasSuffix(patched, after) {
			t.Errorf("more than the script changed: %q", patched)
		}
	})
}
