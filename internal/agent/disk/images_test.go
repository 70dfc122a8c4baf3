package disk

import (
	"bytes"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bootd/bootd/inventory"
)

const testSize = 6 << 20

var testStamp = inventory.Stamp{InstallID: "i-1", Role: "worker", ClusterID: "c-1", Hostname: "w0", Issued: time.Unix(1e9, 0).UTC()}

// part is a partition of 1 MiB, with the superblock that format writes.
type part struct {
	name   string
	format func(data []byte)
}

func ext4(label string) part {
	return part{format: func(data []byte) { copy(data[1080:], "\x53\xef"); copy(data[1144:], label) }}
}

func xfs(label string) part {
	return part{format: func(data []byte) { copy(data, "XFSB"); copy(data[108:], label) }}
}

func luks(label string) part {
	return part{format: func(data []byte) { copy(data, "LUKS\xba\xbe\x00\x02"); copy(data[24:], label) }}
}

func raid(name string) part {
	return part{format: func(data []byte) { copy(data[4096:], "\xfc\x4e\x2b\xa9"); copy(data[4128:], name) }}
}

func (p part) named(name string) part { p.name = name; return p }

// gpt makes a disk whose partitions follow each other from 1 MiB.
func gpt(sector int, parts ...part) []byte {
	data := make([]byte, testSize)
	data[450], data[454], data[458], data[510], data[511] = 0xee, 1, 0xff, 0x55, 0xaa
	entries := make([]byte, 128*128)
	for i, p := range parts {
		entry, start := entries[i*128:], (i+1)<<20
		entry[0] = 1
		le.PutUint64(entry[32:], uint64(start/sector))
		le.PutUint64(entry[40:], uint64((start+1<<20)/sector-1))
		for j := range len(p.name) {
			entry[56+2*j] = p.name[j]
		}
		p.format(data[start:])
	}
	for at, entriesAt := range map[int]int{sector: 2 * sector, testSize - sector: testSize - sector - len(entries)} {
		header := data[at : at+92]
		copy(header, "EFI PART")
		le.PutUint32(header[12:], 92)
		le.PutUint64(header[72:], uint64(entriesAt/sector))
		le.PutUint32(header[80:], 128)
		le.PutUint32(header[84:], 128)
		sign(header, entries)
		copy(data[entriesAt:], entries)
	}
	return data
}

func sign(header, entries []byte) {
	le.PutUint32(header[88:], crc32.ChecksumIEEE(entries))
	clear(header[16:20])
	le.PutUint32(header[16:], crc32.ChecksumIEEE(header))
}

func coreOS(sector int) []byte { return gpt(sector, ext4("boot"), xfs("root"), ext4("data")) }

func mbr(firstSector uint32) []byte {
	data := with(make([]byte, testSize), 510, []byte{0x55, 0xaa})
	data[450] = 0x83
	le.PutUint32(data[454:], firstSector)
	le.PutUint32(data[458:], 2048)
	return data
}

func random(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func with(data []byte, offset int, patch []byte) []byte {
	copy(data[offset:], patch)
	return data
}

func stamped(t testing.TB, data []byte) []byte {
	block, err := encodeStamp(testStamp)
	if err != nil {
		t.Fatal(err)
	}
	return with(data, stampOffset, block)
}

func inMemory(data []byte) image {
	return image{r: bytes.NewReader(data), size: int64(len(data)), sector: 512}
}

func onFile(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "disk")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readBack(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func expect(t *testing.T, path string, want inventory.Contents, wantStamp bool) {
	t.Helper()
	got, stamp, err := Inspect(path)
	if err != nil || got != want || (stamp != nil) != wantStamp || wantStamp && *stamp != testStamp {
		t.Errorf("got %s, stamp %v, error %v; want %s, stamp %v", got, stamp, err, want, wantStamp)
	}
}
