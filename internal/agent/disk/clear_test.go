package disk

import (
	"bytes"
	"slices"
	"testing"

	"github.com/bootd/bootd/inventory"
)

func TestClear(t *testing.T) {
	install, noise := onFile(t, stamped(t, coreOS(512))), onFile(t, random(testSize+512))
	if Clear(Target{Path: install}, Target{Path: noise + "-missing"}) == nil {
		t.Error("a missing disk was cleared")
	}
	expect(t, install, inventory.CoreOS, true)

	if err := Clear(Target{Path: install}, Target{Path: noise, Starts: []uint64{0, 1 << 63}}); err != nil {
		t.Fatal(err)
	}
	expect(t, install, inventory.Empty, false)
	expect(t, noise, inventory.Empty, false)
	if len(readBack(t, noise)) != testSize+512 {
		t.Error("the disk has grown")
	}
}

const mib = 1 << 20

// sparseDisk is a large disk that is blank but for some sectors.
type sparseDisk map[int64][]byte

func (d sparseDisk) image() image { return image{r: d, size: 1000 * mib, sector: 512} }

func (d sparseDisk) ReadAt(p []byte, offset int64) (int, error) {
	clear(p)
	for at, data := range d {
		if at >= offset && at < offset+int64(len(p)) {
			copy(p[at-offset:], data)
		}
	}
	return len(p), nil
}

// without gives the disk after the extents have been filled with zeros.
func (d sparseDisk) without(extents ...extent) sparseDisk {
	left := sparseDisk{}
	for at, data := range d {
		if !slices.ContainsFunc(extents, extent{at, at + 1}.overlaps) {
			left[at] = data
		}
	}
	return left
}

// cachedDisk loses any of the writes since the last sync, in every combination.
type cachedDisk struct {
	synced  sparseDisk
	pending []extent
	cut     func(sparseDisk)
}

func (d *cachedDisk) WriteAt(p []byte, offset int64) (int, error) {
	d.pending = append(d.pending, extent{offset, offset + int64(len(p))})
	return len(p), nil
}

func (d *cachedDisk) Sync() error {
	for combination := range 1 << len(d.pending) {
		var reached []extent
		for i, e := range d.pending {
			if combination>>i&1 == 1 {
				reached = append(reached, e)
			}
		}
		d.cut(d.synced.without(reached...))
	}
	d.synced, d.pending = d.synced.without(d.pending...), nil
	return nil
}

func cleared(t *testing.T, d sparseDisk, cut func(sparseDisk), starts ...uint64) sparseDisk {
	cached := &cachedDisk{synced: d, cut: cut}
	if err := clearTogether(clearing{cached, d.image().clearingSteps(starts)}); err != nil || len(cached.pending) > 0 {
		t.Fatalf("error %v, with %d writes not synced", err, len(cached.pending))
	}
	return cached.synced
}

// record makes an MBR, or a link of an extended partition's chain. Each
// partition is its type, and its start and size in MiB.
func record(partitions ...[3]uint32) []byte {
	data := with(make([]byte, 512), 510, []byte{0x55, 0xaa})
	for i, p := range partitions {
		field := data[446+16*i:]
		field[4] = byte(p[0])
		le.PutUint32(field[8:], p[1]*2048)
		le.PutUint32(field[12:], p[2]*2048)
	}
	return data
}

// oldInstall has a signature in each kind of place, out of reach of the others.
func oldInstall(t *testing.T) sparseDisk {
	stamp, err := encodeStamp(testStamp)
	if err != nil {
		t.Fatal(err)
	}
	member := with(make([]byte, 512), 0, []byte(mdMagic))
	le.PutUint64(member[128:], 20*2048)
	return sparseDisk{
		0:           record([3]uint32{0x83, 100, 100}, [3]uint32{0x05, 300, 600}),
		stampOffset: stamp,
		100 * mib:   []byte("LUKS\xba\xbe"), 104 * mib: []byte("SKUL\xba\xbe"), 200*mib - 8192: []byte(mdMagic),
		300 * mib:      record([3]uint32{0xfd, 50, 100}, [3]uint32{0x05, 200, 200}),
		350*mib + 4096: member, 370 * mib: []byte("XFSB"),
		500 * mib: record([3]uint32{0x83, 50, 100}), 550 * mib: []byte("XFSB"),
	}
}

// signatures lists what is left, but for the links of an extended partition.
func (d sparseDisk) signatures() (places []int64) {
	for at, data := range d {
		if !bytes.HasSuffix(data, []byte{0x55, 0xaa}) {
			places = append(places, at)
		}
	}
	return places
}

func TestPowerLossWhileClearing(t *testing.T) {
	whole := oldInstall(t)
	seen := map[int64]bool{}
	left := cleared(t, whole, func(d sparseDisk) {
		// Many combinations leave the same sectors.
		var key int64
		for at := range d {
			key += at*at + 1
		}
		if seen[key] {
			return
		}
		seen[key] = true
		if d[stampOffset] != nil && len(d) != len(whole) {
			t.Error("a damaged disk still has its stamp")
		}
		if contents, _, _ := d.image().inspect(); contents == inventory.Empty && len(d.signatures()) > 0 {
			t.Errorf("the disk looks empty, with signatures at %v", d.signatures())
		}
		steps := d.image().clearingSteps(nil)
		if missed := d.without(slices.Concat(steps[:]...)...).signatures(); len(missed) > 0 {
			t.Errorf("the next attempt misses the signatures at %v", missed)
		}
	})
	if contents, _, _ := left.image().inspect(); contents != inventory.Empty || len(seen) < 20 {
		t.Errorf("the disk is %s, after %d kinds of power loss", contents, len(seen))
	}
}

func TestEveryStampGoesBeforeAnyDiskIsDamaged(t *testing.T) {
	whole := oldInstall(t)
	second := &cachedDisk{synced: whole, cut: func(sparseDisk) {}}
	first := &cachedDisk{synced: whole, cut: func(d sparseDisk) {
		if len(d) < len(whole)-1 && second.synced[stampOffset] != nil {
			t.Fatal("one disk of a mirror is damaged, and the other still has its stamp")
		}
	}}
	steps := whole.image().clearingSteps(nil)
	if err := clearTogether(clearing{first, steps}, clearing{second, steps}); err != nil {
		t.Fatal(err)
	}
}

func TestClearAtStartsThatNoTableHas(t *testing.T) {
	wiped := oldInstall(t).without(extent{0, edge})
	left := cleared(t, wiped, func(sparseDisk) {}, 350*mib, 100*mib, 200*mib)
	if got := left.signatures(); !slices.Equal(got, []int64{550 * mib}) {
		t.Errorf("signatures are left at %v, want only the one that no partition will start at", got)
	}
}
