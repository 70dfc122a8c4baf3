//go:build real

package disk

import (
	"hash/crc32"
	"os"
	"strings"
	"testing"
)

// The tools that make these need a block device or a kernel module, so they
// are laid out here, and blkid judges whether rightly.
func handMade() map[string]map[int64][]byte {
	const size = 400 << 20
	md := func(at int64) map[int64][]byte {
		block := with(with(make([]byte, 512), 0, []byte(mdMagic+"\x01")), 32, []byte("box:md0"))
		copy(block[16:32], random(16))
		le.PutUint64(block[144:], uint64(at/512))
		return map[int64][]byte{at: block}
	}
	lvm := with(with(make([]byte, 512), 0, []byte("LABELONE\x01")), 20, []byte("\x20\x00\x00\x00LVM2 001"+strings.Repeat("u", 32)))
	le.PutUint32(lvm[16:], ^crc32.Update(^uint32(0xf597a6cf), crc32.IEEETable, lvm[20:]))
	zfs := map[int64][]byte{16 << 10: zfsPairs("tank")}
	for i := range int64(4) {
		zfs[(128+i)<<10] = le.AppendUint64(nil, 0xbab10c)
	}
	return map[string]map[int64][]byte{
		"md 1.2": md(4096), "md 1.1": md(0), "md 1.0": md(size - 8<<10), "md 0.90": {size - 64<<10: with(with(random(64), 32, zeros[:4]), 0, []byte(mdMagic+"\x00\x00\x00\x00\x5a\x00\x00\x00"))},
		"LVM": {512: lvm}, "ZFS": zfs, "Ceph": {0: []byte("bluestore block device\n")},
		"ISO": {32 << 10: with(with(make([]byte, 2048), 0, []byte("\x01CD001\x01")), 40, []byte("LIVE"+strings.Repeat(" ", 28)))},
	}
}

func TestFilesystemsAsBlkidNamesThem(t *testing.T) {
	const luks = "printf key | cryptsetup luksFormat -q --disable-locks --pbkdf pbkdf2 --pbkdf-force-iterations 1000 "
	scripts := map[string]string{
		"ext2": "mkfs.ext2 -q -L two disk", "ext3": "mkfs.ext3 -q -L three disk", "ext4": "mkfs.ext4 -q -L sixteen-letters. disk",
		"ext4, no journal": "mkfs.ext4 -q -O ^has_journal disk", "journal": "mke2fs -q -O journal_dev disk",
		"XFS": "mkfs.xfs -q -L data disk", "btrfs": "mkfs.btrfs -q -L 'my pool' disk", "NTFS": "mkntfs -qFf -L Données disk",
		"NTFS, big clusters": "mkntfs -qFf -c 131072 -L big disk",
		"FAT16":              "mkfs.vfat -F16 -n EFI disk", "FAT32": "mkfs.vfat -F32 -n 'MY STICK' disk", "FAT, no label": "mkfs.vfat disk",
		"swap": "mkswap -L spare disk", "swap, 64K pages": "mkswap -p 65536 disk",
		"LUKS1": luks + "--type luks1 disk -", "LUKS2": luks + "--label vault disk -",
		"md 1.0": "mkfs.ext4 -q -L boot disk 399M",
	}
	patches := handMade()
	for name := range patches {
		scripts[name] += "\n"
	}
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := onFile(t, nil)
			shell(t, path, script)
			f, err := os.OpenFile(path, os.O_WRONLY, 0)
			if err != nil {
				t.Fatal(err)
			}
			defer f.Close()
			for at, data := range patches[name] {
				if _, err := f.WriteAt(data, at); err != nil {
					t.Fatal(err)
				}
			}
			want := shell(t, path, `printf %s:%s "$(blkid -p -o value -s TYPE disk)" "$(blkid -p -o value -s LABEL disk)"`)
			got, err := List(path)
			if err != nil || got.String() != want || got.Filesystem.Type == "" {
				t.Errorf("got %q, error %v; blkid says %q", got, err, want)
			}
			uuid := strings.TrimSpace(shell(t, path, "blkid -p -o value -s UUID disk"))
			if got.Filesystem.UUID != uuid || got.TableID != "" {
				t.Errorf("got the UUID %q and the table %q; blkid says %q", got.Filesystem.UUID, got.TableID, uuid)
			}
		})
	}
}

func TestLayoutsOfRealTools(t *testing.T) {
	// This label crosses a sector's end, where blkid 2.38 garbles it.
	long := strings.Repeat("x", 100)
	for want, script := range map[string]string{
		": 1,1,BIOS-BOOT,: 2,32,,ext4:boot 3,365,,xfs:root": layout + xfsRoot + copyRoot,
		"ntfs:" + long:    "mkntfs -qFf -L " + long + " disk",
		": 7,8,données,:": "sgdisk -n7:0:+8M -c7:données disk",
		": 1,8,,: 5,16,,: 6,32,,ext4:six 7,4,,:": `printf '2048,8M\n20480,,5\n22528,16M\n61440,32M\n131072,4M\n' | sfdisk -q disk
mkfs.ext4 -q -L six -E offset=31457280 disk 32M`,
	} {
		path := onFile(t, nil)
		shell(t, path, script)
		got, err := List(path)
		if err != nil || got.String() != want {
			t.Errorf("got %q, error %v; want %q", got, err, want)
		}
		id := strings.TrimSpace(shell(t, path, "blkid -p -o value -s PTUUID disk"))
		if got.TableID != id {
			t.Errorf("%s: got the table ID %q; blkid says %q", want, got.TableID, id)
		}
	}
}
