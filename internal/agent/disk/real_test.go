//go:build real

package disk

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/inventory"
)

// CoreOS's layout, made smaller. XFS needs 300 MiB.
const layout = `sgdisk -n1:2048:+1M -c1:BIOS-BOOT -n2:0:+32M -n3:0:0 disk
mkfs.ext4 -q -L boot -E offset=2097152 disk 32M
truncate -s 320M part
`

const (
	xfsRoot  = "mkfs.xfs -q -L root part\n"
	luksRoot = "printf key | cryptsetup luksFormat -q --disable-locks --label luks-root --pbkdf pbkdf2 --pbkdf-force-iterations 1000 part -\n"
	copyRoot = "dd if=part of=disk bs=1M seek=34 count=16 conv=notrunc,sparse\n"
)

func shell(t *testing.T, path, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin\ntruncate -s 400M disk\n"+script)
	cmd.Dir = filepath.Dir(path)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v (this test needs gdisk, fdisk, e2fsprogs, xfsprogs, btrfs-progs, dosfstools, mtools, ntfs-3g and cryptsetup-bin)\n%s", err, out)
	}
	return string(out)
}

func TestDisksOfRealTools(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		want   inventory.Contents
	}{
		"new GPT":         {"sgdisk -o disk", inventory.Empty},
		"zapped":          {"sgdisk -n1:0:0 disk; sgdisk --zap-all disk", inventory.Empty},
		"whole-disk ext4": {"mkfs.ext4 -q -L root disk", inventory.Data},
		"whole-disk XFS":  {"mkfs.xfs -q disk", inventory.Data},
		"boot alone":      {layout, inventory.Data},
		"CoreOS":          {layout + xfsRoot + copyRoot, inventory.CoreOS},
		"CoreOS on LUKS":  {layout + luksRoot + copyRoot, inventory.CoreOS},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := onFile(t, nil)
			shell(t, path, c.script)
			expect(t, path, c.want, false)
		})
	}
}

func TestStampAndClearAsRealToolsSeeThem(t *testing.T) {
	path := onFile(t, nil)
	shell(t, path, layout+xfsRoot+copyRoot)
	if err := WriteStamp(path, testStamp); err != nil {
		t.Fatal(err)
	}
	if out := shell(t, path, "sgdisk --verify disk"); !strings.Contains(out, "No problems found") {
		t.Errorf("sgdisk says:\n%s", out)
	}
	// The first boot gives the disk a new GUID and grows root.
	shell(t, path, "sgdisk --disk-guid=R --move-second-header -d3 -n3:0:0 disk")
	expect(t, path, inventory.CoreOS, true)

	const probe = "for at in 0 2097152 35651584; do blkid -p -O $at disk || test $? = 2; done"
	if out := shell(t, path, probe); strings.Count(out, "\n") != 3 {
		t.Fatalf("blkid should see a table and two filesystems:\n%s", out)
	}
	if err := Clear(Target{Path: path}); err != nil {
		t.Fatal(err)
	}
	if out := shell(t, path, probe); out != "" {
		t.Errorf("blkid still sees:\n%s", out)
	}
}

// The first boot does what Butane's boot_device asks of Ignition: it zaps the
// table of each disk, and makes the same four partitions on both.
func TestAMirrorKeepsItsStamps(t *testing.T) {
	const repartition = `sgdisk --zap-all disk
sgdisk -n0:0:+1M -c0:bios-$n -n0:0:+8M -c0:esp-$n -n0:0:+32M -c0:boot-$n -n0:0:0 -c0:root-$n disk
mkfs.ext4 -qF -L boot -E offset=10485760 disk 31M
`
	first, second := onFile(t, nil), onFile(t, nil)
	shell(t, first, layout+xfsRoot+copyRoot)
	shell(t, second, "")
	if err := errors.Join(WriteStamp(first, testStamp), WriteMirrorStamp(second, testStamp)); err != nil {
		t.Fatal(err)
	}
	expect(t, second, inventory.Empty, false)
	for i, path := range []string{first, second} {
		shell(t, path, fmt.Sprintf("n=%d\n", i+1)+repartition)
		expect(t, path, inventory.CoreOS, true)
	}
}

func TestClearLeavesNoVarForIgnitionToReuse(t *testing.T) {
	const start = 100 << 20
	const makeVar = "sgdisk -n5:100M:0 -c5:var disk; mkfs.ext4 -q -L var -E offset=104857600 disk 200M\n"
	for script, starts := range map[string][]uint64{makeVar: nil, makeVar + "wipefs -af disk": {start}} {
		path := onFile(t, nil)
		shell(t, path, script)
		probe := fmt.Sprintf("blkid -p -O %d disk || test $? = 2", start)
		if shell(t, path, probe) == "" {
			t.Fatal("blkid should see the old filesystem")
		}
		if err := Clear(Target{path, starts}); err != nil {
			t.Fatal(err)
		}
		if out := shell(t, path, probe); out != "" {
			t.Errorf("after %q, blkid still sees %s", script, out)
		}
	}
}
