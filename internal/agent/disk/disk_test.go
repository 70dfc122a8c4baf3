package disk

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/inventory"
)

func TestContents(t *testing.T) {
	zeroed := func() []byte { return make([]byte, testSize) }
	for name, c := range map[string]struct {
		data  []byte
		want  inventory.Contents
		stamp bool
	}{
		"zeros":                      {data: zeroed(), want: inventory.Empty},
		"erased flash":               {data: bytes.Repeat([]byte{0xff}, testSize), want: inventory.Empty},
		"one sector":                 {data: make([]byte, 512), want: inventory.Empty},
		"empty GPT":                  {data: gpt(512), want: inventory.Empty},
		"empty GPT, 4096":            {data: gpt(4096), want: inventory.Empty},
		"empty MBR with boot code":   {data: with(with(zeroed(), 0, random(440)), 510, []byte{0x55, 0xaa}), want: inventory.Empty},
		"power lost in mid-write":    {data: with(gpt(512), edge, coreOS(512)[edge:4*edge]), want: inventory.Empty},
		"random":                     {data: random(testSize), want: inventory.Data},
		"last byte of the first MiB": {data: with(zeroed(), edge-1, []byte{1}), want: inventory.Data},
		"first byte of the last MiB": {data: with(zeroed(), testSize-edge, []byte{1}), want: inventory.Data},
		"empty GPT over a RAID":      {data: with(gpt(512), testSize-64<<10, []byte("md")), want: inventory.Data},
		"empty GPT, bad checksum":    {data: with(gpt(512), 512+24, []byte{9}), want: inventory.Data},
		"blank MBR partition":        {data: mbr(2048), want: inventory.Data},
		"blank GPT partition":        {data: gpt(512, part{format: func([]byte) {}}), want: inventory.Data},
		"boot alone":                 {data: gpt(512, ext4("boot"), xfs("home")), want: inventory.Data},
		"root alone":                 {data: gpt(512, ext4("bootfs"), xfs("root")), want: inventory.Data},
		"boot and other LUKS":        {data: gpt(512, ext4("boot"), luks("beetroot")), want: inventory.Data},
		"CoreOS":                     {data: coreOS(512), want: inventory.CoreOS},
		"CoreOS, 4096":               {data: coreOS(4096), want: inventory.CoreOS},
		"CoreOS, first MiB zeroed":   {data: with(coreOS(512), 0, make([]byte, edge)), want: inventory.CoreOS},
		"CoreOS, not yet grown":      {data: append(coreOS(512), make([]byte, edge)...), want: inventory.CoreOS},
		"LUKS root":                  {data: gpt(512, ext4("boot"), luks("luks-root")), want: inventory.CoreOS},
		"LUKS root with no label":    {data: gpt(512, ext4("boot"), luks("").named("root")), want: inventory.CoreOS},
		"RAID root":                  {data: gpt(512, ext4("boot"), raid("any:md-root")), want: inventory.CoreOS},
		"stamped":                    {data: stamped(t, coreOS(512)), want: inventory.CoreOS, stamp: true},
		"stamped, root damaged":      {data: stamped(t, gpt(512, ext4("boot"))), want: inventory.Data, stamp: true},
		"stamped, then zapped":       {data: stamped(t, with(zeroed(), edge, coreOS(512)[edge:4*edge])), want: inventory.Data},
		"stamped, to be a mirror":    {data: stamped(t, zeroed()), want: inventory.Empty},
		"mirrored":                   {data: stamped(t, gpt(512, ext4("boot").named("boot-2"), raid("").named("root-2"))), want: inventory.CoreOS, stamp: true},
		"torn stamp":                 {data: with(stamped(t, coreOS(512)), stampOffset+32, []byte("X")), want: inventory.CoreOS},
	} {
		t.Run(name, func(t *testing.T) { expect(t, onFile(t, c.data), c.want, c.stamp) })
	}
}

type badSector struct {
	io.ReaderAt
	at int64
}

func (b badSector) ReadAt(p []byte, offset int64) (int, error) {
	if offset <= b.at && b.at < offset+int64(len(p)) {
		return 0, errors.New("input/output error")
	}
	return b.ReaderAt.ReadAt(p, offset)
}

func TestAnyReadErrorMeansUnknown(t *testing.T) {
	for _, c := range []struct {
		data []byte
		bad  []int64
	}{
		{make([]byte, testSize), []int64{0, edge - 1, testSize - edge, testSize - 1}},
		{coreOS(512), []int64{0, 512, 2000, stampOffset, edge, 3 * edge, testSize - 1}},
	} {
		for _, at := range c.bad {
			im := inMemory(c.data)
			im.r = badSector{im.r, at}
			if got, _, err := im.inspect(); got != inventory.Unknown || err == nil {
				t.Errorf("bad sector at %d: got %s, error %v", at, got, err)
			}
		}
	}
	if got, _, err := Inspect(onFile(t, nil)); got != inventory.Unknown || err == nil {
		t.Errorf("no medium: got %s, error %v", got, err)
	}
}

func TestStampChangesOnlyItsBlock(t *testing.T) {
	for _, sector := range []int{512, 4096} {
		path := onFile(t, coreOS(sector))
		for range 2 {
			if err := WriteStamp(path, testStamp); err != nil {
				t.Fatal(err)
			}
		}
		expect(t, path, inventory.CoreOS, true)
		if !bytes.Equal(with(readBack(t, path), stampOffset, make([]byte, stampSize)), coreOS(sector)) {
			t.Error("the stamp changed other bytes")
		}
	}
}

// Installed disks carry this format, so every later agent must read it.
func TestStampFormat(t *testing.T) {
	data := with(coreOS(512), 983040, []byte("BOOTDST1\x12\x00\x00\x00\xab\xc0\x86\x5a"+`{"install_id":"a"}`))
	if _, stamp, _ := inMemory(data).inspect(); stamp == nil || stamp.InstallID != "a" {
		t.Errorf("got %v", stamp)
	}
}

func TestStampNeedsTheGap(t *testing.T) {
	for want, data := range map[string][]byte{
		"no system":   gpt(512),
		"byte 32256":  mbr(63),
		"boot loader": with(mbr(2048), stampOffset+100, []byte("GRUB")),
	} {
		path := onFile(t, data)
		if err := WriteStamp(path, testStamp); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if !bytes.Equal(readBack(t, path), data) {
			t.Errorf("%s: the disk changed", want)
		}
	}
	if WriteMirrorStamp(onFile(t, coreOS(512)), testStamp) == nil {
		t.Error("a disk in use was stamped as a mirror")
	}
	if WriteStamp(onFile(t, coreOS(512)), inventory.Stamp{Hostname: strings.Repeat("x", stampSize)}) == nil {
		t.Error("a stamp that cannot fit was written")
	}
}

type memoryDisk []byte

func (d memoryDisk) WriteAt(p []byte, offset int64) (int, error) {
	return copy(d[offset:offset+int64(len(p))], p), nil
}

func (memoryDisk) Sync() error { return nil }

// The checksums are made right, or no mutation would get past them.
func FuzzDisk(f *testing.F) {
	base := stamped(f, coreOS(512))[:3*edge]
	f.Add(base[:2048], uint32(len(base)))
	f.Add(gpt(512)[:2048], uint32(40000))
	f.Add(mbr(63)[:512], uint32(600))
	f.Add(with(slices.Clone(base[:2048]), 1024+32, bytes.Repeat([]byte{0xff}, 16)), uint32(len(base)))
	f.Add(with(slices.Clone(base[:2048]), 512+72, bytes.Repeat([]byte{0xff}, 16)), uint32(len(base)))
	f.Fuzz(func(t *testing.T, head []byte, size uint32) {
		data := with(slices.Clone(base), 0, head)
		if string(data[512:520]) == "EFI PART" {
			sign(data[512:604], data[1024:][:128*128])
		}
		data = data[:1+(size-1)%uint32(len(data))]
		im := inMemory(data)
		if got, stamp, err := im.inspect(); err != nil || got == inventory.Unknown || got == inventory.Empty && stamp != nil {
			t.Fatalf("a readable disk is %s, stamp %v, error %v", got, stamp, err)
		}
		if err := clearTogether(clearing{memoryDisk(data), im.clearingSteps([]uint64{uint64(size) / 2})}); err != nil {
			t.Fatal(err)
		}
		if got, _, _ := im.inspect(); got != inventory.Empty {
			t.Fatalf("a cleared disk is %s", got)
		}
	})
}
