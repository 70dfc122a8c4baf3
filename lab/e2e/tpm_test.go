//go:build real

package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/leak"
)

// plantedSecret is in the host's config, and the installed system shows it on its console.
const plantedSecret = "rack 7, whose key is c41f-90d2-7be3-5a68"

// refuseAnotherTPM boots a machine that differs from the discovered one only in its TPM.
// The host must be pending, and its own machine off.
func (r *rig) refuseAnotherTPM() {
	r.Log("A machine with the same MAC, address and serials, and another TPM, gets nothing")
	own, found := r.machine, r.show().Inventory
	r.addMachine(r.hardware)
	data, empty := r.diskSum(dataDisk.Serial), r.diskSum(targetDisk.Serial)
	r.must(r.machine.PowerOn())
	equal(r, "its address", r.console(`live system: address=(\S+)`)[0], "198.18.0.11/24")
	r.console("bootd refuses the install: its TPM's key is sha256:[0-9a-f]+, not " + found.TPMFingerprint())
	r.console("rebooting")
	r.machine.PowerOff()
	host := r.await("held")
	if reasons := fmt.Sprint(host.Reasons); !strings.Contains(reasons, "tpm-changed") {
		r.Fatalf("it is held for %s", reasons)
	}
	for _, event := range host.Timeline {
		if event.Kind == "go-ahead" || event.Kind == "config" {
			r.Fatalf("the other machine got this far: %+v", event)
		}
	}
	equal(r, "its data disk", r.diskSum(dataDisk.Serial), data)
	equal(r, "its empty disk", r.diskSum(targetDisk.Serial), empty)
	r.machine = own
}

// checkRecording looks for the secret in all that has crossed the switch. An install
// without a TPM must show it, which proves that the search works.
func (r *rig) checkRecording(recording *lab.Recording) {
	streams, err := recording.Streams()
	r.must(err)
	holds := func(text string) func([]byte) bool {
		return func(data []byte) bool { return bytes.Contains(data, []byte(text)) }
	}
	start := time.Now()
	// The short streams go first, as the images take long to search.
	slices.SortFunc(streams, func(a, b []byte) int { return len(a) - len(b) })
	found := slices.ContainsFunc(streams, func(stream []byte) bool {
		return slices.ContainsFunc(leak.Readings(stream), holds(plantedSecret))
	})
	r.Logf("searched %d streams in %s", len(streams), time.Since(start))
	equal(r, "the secret is on the wire", found, !r.hardware.TPM)
	equal(r, "a sealed config was asked for", slices.ContainsFunc(streams, holds("/config.sealed HTTP/1.1")), r.hardware.TPM)
}
