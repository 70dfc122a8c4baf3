//go:build real

package e2e

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/bootd/bootd/lab"
)

// erase takes two boots. QEMU's NVMe drive has format and no sanitize, and its SATA
// drive has no security commands.
func erase(t *testing.T) {
	nvme := lab.Disk{Bus: lab.NVMe, Serial: "NVME-8C1T", SizeBytes: 48 * mib, Random: true}
	sata := lab.Disk{Bus: lab.SATA, Serial: "SATA-3M7W", SizeBytes: 32 * mib, Random: true}
	kept := lab.Disk{Bus: lab.NVMe, Serial: "KEPT-5R2B", SizeBytes: 16 * mib, Random: true}
	r := newRig(t, serverMode, lab.Hardware{Firmware: lab.BIOS, TPM: true, Disks: []lab.Disk{nvme, sata, kept}})
	before := r.diskSum(kept.Serial)
	r.must(r.machine.PowerOn())
	r.await("discovered")

	finished := make(chan error, 1)
	go func() {
		_, err := r.bootd.Run(ctx, "erase", mac, "--yes", "--disk", nvme.Serial, "--disk", sata.Serial)
		finished <- err
	}()
	r.console("asking for leave to erase")
	r.Log("bootd is killed while the machine asks")
	r.bootd.Kill()
	r.must(r.bootd.Serve(ctx))
	r.console("the erase has ended: .*")
	r.must(<-finished)

	results := map[string]string{}
	for _, d := range r.show().Erasures[0].Disks {
		results[d.Serial] = strings.Join([]string{d.Result, d.Method, d.Note}, ", ")
	}
	equal(r, "the disks on record", len(results), 2)
	equal(r, "the NVMe disk's record", results[nvme.Serial], "erased, nvme-format, nvme-sanitize: the drive does not have it")
	equal(r, "the SATA disk's record", results[sata.Serial], "erased, overwrite, ata-secure-erase: the drive does not have it")
	r.console("this host is discovered")
	r.machine.PowerOff()
	onlyZeros := fmt.Sprintf("%x", sha256.Sum256(nil))
	equal(r, "the NVMe disk", r.diskSum(nvme.Serial), onlyZeros)
	equal(r, "the SATA disk", r.diskSum(sata.Serial), onlyZeros)
	equal(r, "the third disk", r.diskSum(kept.Serial), before)
}
