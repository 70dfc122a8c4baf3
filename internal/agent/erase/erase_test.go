package erase_test

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/internal/agent/erase"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/drive"
)

// size is no multiple of a marker, and leaves a middle that the clearing of signatures does not reach.
const size, middle = 12<<20 + 512, 6<<20 + 5000

func run(ctx context.Context, transport string, quick bool, disks ...erase.Device) (last inventory.DiskProgress) {
	d := erase.Drive{Transport: transport, Disks: disks, Sleep: func(time.Duration) {}, Progress: func(p inventory.DiskProgress) { last = p }}
	d.Erase(ctx, quick)
	return last
}

// secretOf gives bytes from between two markers.
func secretOf(d *drive.Disk) []byte { return slices.Clone(d.Data[middle : middle+64]) }

func checkErased(t *testing.T, got inventory.DiskProgress, method inventory.EraseMethod, note string, d *drive.Disk, secret []byte) {
	t.Helper()
	if !got.Verified || got.Error != "" || got.Method != method || !strings.Contains(got.Note, note) {
		t.Errorf("got %+v, want %s with the note %q", got, method, note)
	}
	if bytes.Contains(d.Data, secret) {
		t.Error("the data is still there")
	}
	if zeros := make([]byte, 1<<20); !bytes.HasPrefix(d.Data, zeros) || !bytes.HasSuffix(d.Data, zeros) {
		t.Error("the disk does not read as empty")
	}
}

func TestNVMe(t *testing.T) {
	const formats, manages = 2, 8
	for name, c := range map[string]struct {
		controller drive.Controller
		// other is what the drive's second namespace is: planned, attached or detached.
		other  string
		method inventory.EraseMethod
		note   string
	}{
		"block erase":                  {drive.Controller{SANICAP: 3, OACS: formats}, "", inventory.NVMeSanitize, ""},
		"crypto erase":                 {drive.Controller{SANICAP: 1}, "", inventory.NVMeSanitize, ""},
		"a sanitize from before":       {drive.Controller{SANICAP: 1, Sanitizing: 5}, "", inventory.NVMeSanitize, ""},
		"format":                       {drive.Controller{OACS: formats}, "", inventory.NVMeFormat, "does not have it"},
		"neither":                      {drive.Controller{}, "", inventory.Overwrite, "nvme-format: the drive does not have it"},
		"a sanitize that fails":        {drive.Controller{SANICAP: 2, OACS: formats, Fails: true}, "", inventory.NVMeFormat, "reported a failure"},
		"a drive that lies":            {drive.Controller{SANICAP: 2, OACS: formats, Lies: true}, "", inventory.Overwrite, "nvme-format: the drive reported success, but 128 of 128"},
		"both namespaces":              {drive.Controller{SANICAP: 1}, "planned", inventory.NVMeSanitize, ""},
		"both namespaces, by format":   {drive.Controller{OACS: formats}, "planned", inventory.NVMeFormat, ""},
		"both namespaces, together":    {drive.Controller{OACS: formats, FNA: 1}, "planned", inventory.NVMeFormat, ""},
		"one of two namespaces":        {drive.Controller{SANICAP: 2, OACS: formats}, "attached", inventory.NVMeFormat, "namespace 2"},
		"a format that reaches all":    {drive.Controller{SANICAP: 2, OACS: formats, FNA: 1}, "attached", inventory.Overwrite, "nvme-format: it would reach namespace 2"},
		"an erase that reaches all":    {drive.Controller{OACS: formats, FNA: 2}, "attached", inventory.Overwrite, "namespace 2"},
		"a detached namespace":         {drive.Controller{SANICAP: 2, OACS: manages}, "detached", inventory.Overwrite, "namespace 2"},
		"another controller's private": {drive.Controller{SANICAP: 2, CMIC: 2}, "detached", inventory.Overwrite, "other controllers"},
	} {
		t.Run(name, func(t *testing.T) {
			first := c.controller.Add(size)
			first.FLBAS, first.DPS = 0x33, 0x09
			planned, secret := []erase.Device{first}, secretOf(first.Disk)
			other := &drive.Namespace{Disk: drive.NewDisk(0)}
			if c.other != "" {
				other = c.controller.Add(size)
				other.Detached = c.other == "detached"
			}
			if c.other == "planned" {
				planned = append(planned, other)
			}
			before := slices.Clone(other.Data)
			got := run(t.Context(), "nvme", false, planned...)
			checkErased(t, got, c.method, c.note, first.Disk, secret)
			if c.other == "planned" {
				checkErased(t, got, c.method, c.note, other.Disk, before[middle:middle+64])
			} else if !bytes.Equal(other.Data, before) {
				t.Error("a namespace outside the plan has changed")
			}
			if first.FLBAS != 0x33 || first.DPS != 0x09 {
				t.Errorf("its format is now %#x, %#x", first.FLBAS, first.DPS)
			}
		})
	}
}

func TestATA(t *testing.T) {
	for name, c := range map[string]struct {
		prepare        func(*drive.ATA)
		method         inventory.EraseMethod
		note, password string
	}{
		"plain":                        {func(*drive.ATA) {}, inventory.ATASecureErase, "", ""},
		"frozen":                       {func(a *drive.ATA) { a.Frozen = true }, inventory.Overwrite, "frozen", ""},
		"lies":                         {func(a *drive.ATA) { a.Lies = true }, inventory.Overwrite, "reported success", ""},
		"aborts and locks":             {func(a *drive.ATA) { a.Fails = true }, inventory.Overwrite, "aborts", ""},
		"lost power in last erase":     {func(a *drive.ATA) { a.Password, a.Locked = inventory.ATAPassword, true }, inventory.ATASecureErase, "", ""},
		"frozen with bootd's password": {func(a *drive.ATA) { a.Password, a.Frozen = "bootd", true }, inventory.Overwrite, `keeps its password, which is "bootd"`, "bootd"},
		"its owner's password":         {func(a *drive.ATA) { a.Password = "theirs" }, inventory.Overwrite, "not bootd's", "theirs"},
	} {
		t.Run(name, func(t *testing.T) {
			a := drive.NewATA(size)
			c.prepare(a)
			secret := secretOf(a.Disk)
			checkErased(t, run(t.Context(), "sata", false, a), c.method, c.note, a.Disk, secret)
			if a.Password != c.password || a.Locked {
				t.Errorf("it is left with the password %q (locked: %v)", a.Password, a.Locked)
			}
		})
	}
}

func TestAFailureIsNeverVerified(t *testing.T) {
	locked, stubborn, stuck, stuckAtItsStart := drive.NewATA(size), drive.NewATA(size), drive.NewDisk(size), drive.NewDisk(size)
	locked.Password, locked.Locked = "theirs", true
	stubborn.Fails, stubborn.Stubborn = true, true
	stuck.Stuck, stuckAtItsStart.Stuck = middle, 510
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for want, got := range map[string]inventory.DiskProgress{
		"unlock it in the firmware": run(t.Context(), "sata", false, locked),
		`password, "bootd"`:         run(t.Context(), "sata", false, stubborn),
		"at byte 6295552":           run(t.Context(), "scsi", false, stuck),
		"still has data after":      run(t.Context(), "scsi", true, stuckAtItsStart),
		"context canceled":          run(cancelled, "scsi", false, drive.NewDisk(size)),
	} {
		if got.Verified || !strings.Contains(got.Error, want) {
			t.Errorf("got %+v, want an error with %q", got, want)
		}
	}
}

func TestAnOverwriteGoesOnPastBadSectors(t *testing.T) {
	var controller drive.Controller
	first, second := controller.Add(size), controller.Add(size)
	first.Bad = []int64{512, middle, size - 512}
	got := run(t.Context(), "nvme", false, first, second)
	if got.Verified || !strings.HasPrefix(got.Error, "3 of its blocks") || !strings.Contains(got.Error, "at byte 0: input/output error") {
		t.Errorf("got %+v", got)
	}
	for _, bad := range first.Bad {
		block := bad / 4096 * 4096
		clear(first.Data[block:min(block+4096, size)])
	}
	if zeros := make([]byte, size); !bytes.Equal(first.Data, zeros) || !bytes.Equal(second.Data, zeros) {
		t.Error("data is left outside the bad blocks")
	}
}

func TestADyingDiskIsOverwrittenToItsEnd(t *testing.T) {
	d := drive.NewDisk(size)
	for offset := int64(0); offset < 5<<20; offset += 4096 {
		d.Bad = append(d.Bad, offset)
	}
	if got := run(t.Context(), "scsi", false, d); got.Verified || !strings.HasPrefix(got.Error, "1280 of its blocks") {
		t.Errorf("got %+v", got)
	}
	if !bytes.HasSuffix(d.Data, make([]byte, size-5<<20)) {
		t.Error("data is left after the bad blocks")
	}
}

func TestADriveBehindABridgeOrAFabricGetsNoCommand(t *testing.T) {
	n, a := (&drive.Controller{SANICAP: 3}).Add(size), drive.NewATA(size)
	for transport, d := range map[string]erase.Device{"nvmeof": n, "usb": a} {
		if got := run(t.Context(), transport, false, d); got.Method != inventory.Overwrite || !got.Verified {
			t.Errorf("%s: got %+v", transport, got)
		}
	}
}

func TestQuickClearsOnlySignatures(t *testing.T) {
	n := (&drive.Controller{SANICAP: 3}).Add(size)
	secret, head := secretOf(n.Disk), slices.Clone(n.Data[:64])
	checkErased(t, run(t.Context(), "nvme", true, n), inventory.Signatures, "", n.Disk, head)
	if !bytes.Contains(n.Data, secret) {
		t.Error("it has erased more than the signatures")
	}
}
