package disk

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bootd/bootd/inventory"
)

func (l Layout) String() string {
	text := l.Filesystem.Type + ":" + l.Filesystem.Label
	for _, p := range l.Partitions {
		text += fmt.Sprintf(" %d,%d,%s,%s:%s", p.Number, p.SizeBytes>>20, p.Name, p.Filesystem.Type, p.Filesystem.Label)
	}
	return text
}

func TestList(t *testing.T) {
	parts := func(sector int) []byte { return gpt(sector, xfs("a").named("one"), luks("b"), raid("c")) }
	const listed = ": 1,1,one,xfs:a 2,1,,crypto_LUKS:b 3,1,,linux_raid_member:c"
	loop := with(mbr(2048), 450, []byte{0x05})
	with(loop, edge, mbr(1)[:512])
	with(loop, edge+462, with(mbr(0), 450, []byte{0x05})[446:462])
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"zeros":             {make([]byte, testSize), ":"},
		"GPT":               {parts(512), listed},
		"GPT, 4096":         {parts(4096), listed},
		"only the backup":   {with(parts(512), 0, make([]byte, edge)), listed},
		"hybrid MBR":        {with(parts(512), 462, mbr(2048)[446:462]), listed},
		"MBR over a GPT":    {with(parts(512), 0, mbr(4096)[:1024]), ": 1,1,,crypto_LUKS:b"},
		"chain that loops":  {loop, ": 5,1,,:"},
		"beyond the disk":   {mbr(1 << 30), ": 1,1,,:"},
		"text in the table": {with(with(mbr(2048), 446, []byte("Press any key")), 3, []byte("NTFS    ")), "ntfs:"},
	} {
		if got, err := inMemory(c.data).list(); err != nil || got.String() != c.want {
			t.Errorf("%s: got %q, error %v; want %q", name, got, err, c.want)
		}
	}
}

func TestListGoesOnAfterABadSector(t *testing.T) {
	im := inMemory(gpt(512, xfs("a"), xfs("b")))
	im.r = badSector{im.r, edge + 60000}
	if got, err := im.list(); err == nil || !strings.Contains(err.Error(), "partition 1") || got.String() != ": 1,1,,: 2,1,,xfs:b" {
		t.Errorf("got %q, error %v", got, err)
	}
	if got, _, err := im.inspect(); got != inventory.Data {
		t.Errorf("got %s, error %v", got, err)
	}
}

// zfsPairs is the start of a vdev label's list.
func zfsPairs(pool string) []byte {
	list := []byte{1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}
	text := func(s string) []byte {
		return append(be.AppendUint32(nil, uint32(len(s))), s+"\x00\x00\x00"[:-len(s)&3]...)
	}
	add := func(name string, kind byte, value []byte) {
		body := slices.Concat(text(name), []byte{0, 0, 0, kind, 0, 0, 0, 1}, value)
		list = append(be.AppendUint32(be.AppendUint32(list, uint32(8+len(body))), 0), body...)
	}
	add("version", 8, be.AppendUint64(nil, 5000))
	add("name", 9, text(pool))
	add("pool_guid", 8, be.AppendUint64(nil, 1<<63+9))
	add("guid", 8, be.AppendUint64(nil, 7))
	return list
}

// The inner bytes go where ZFS has its pairs, and the NTFS seed its $Volume.
func FuzzList(f *testing.F) {
	sector := func() []byte { return with(make([]byte, 512), 510, []byte{0x55, 0xaa}) }
	f.Add(mbr(32)[:512], with(mbr(1)[:512], 450, []byte{0x05}))
	f.Add([]byte{}, zfsPairs("tank"))
	f.Add(with(with(sector(), 11, []byte{0, 2, 1, 32, 0, 0, 16, 0, 0, 0, 0, 1}), 54, []byte("FAT16")), []byte("LABEL      \x08"))
	f.Add(with(with(with(sector(), 3, []byte("NTFS    \x00\x02\x01")), 48, []byte{26}), 64, []byte{0xf6}),
		with(with(make([]byte, 128), 0, []byte("FILE\x30")), 20, []byte{24, 0, 0, 0, 0x60, 0, 0, 0, 32, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 24, 0, 0, 0, 'w'}))
	f.Fuzz(func(t *testing.T, head, inner []byte) {
		got, err := inMemory(with(with(make([]byte, 128<<10), 0, head), 16<<10, inner)).list()
		if err != nil || !utf8.ValidString(got.String()) || len(got.Filesystem.Label) > 2*maxLabel {
			t.Errorf("got %q, error %v", got, err)
		}
	})
}
