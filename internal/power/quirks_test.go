package power

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bootd/bootd/lab/bmc"
)

var pxe = Boot{Network: true, UEFI: true}

// running serves a machine that is on.
func running(t *testing.T, service bmc.Redfish) (BMC, *bmc.Recorder) {
	machine := new(bmc.Recorder)
	must(t, machine.On(false))
	service.Machines = []bmc.Machine{machine}
	return serveRedfish(t, service), machine
}

func TestAQuirkyBMCRestartsOnceFromTheNetwork(t *testing.T) {
	for _, quirks := range [][]bmc.Quirk{
		{bmc.SettingsOnly}, {bmc.SettingsWithoutBoot},
		{bmc.ForgetsMode}, {bmc.NeedsMode}, {bmc.DropsFirstOverride},
		{bmc.RefusesWeakETag}, {bmc.DemandsWeakETag}, {bmc.RefusesETags}, {bmc.HidesETag}, {bmc.GzipETag},
		{bmc.InPOST}, {bmc.Unavailable}, {bmc.NotReady}, {bmc.WrongTypes}, {bmc.RSAOnly}, {bmc.HidesResetTypes},
		{bmc.SettingsOnly, bmc.ForgetsMode, bmc.RefusesWeakETag, bmc.InPOST, bmc.NotReady},
	} {
		var names []string
		for _, quirk := range quirks {
			names = append(names, string(quirk))
		}
		t.Run(strings.Join(names, ", "), func(t *testing.T) {
			t.Parallel()
			b, machine := running(t, bmc.Redfish{Quirks: quirks, ResetTypes: []string{"On", "ForceOff", "PowerCycle"}})
			must(t, b.Restart(t.Context(), pxe))
			wantEvents(t, machine, "disk", "off", "network")
		})
	}
}

func TestNoResetUntilTheOverrideHolds(t *testing.T) {
	for quirk, want := range map[bmc.Quirk]string{bmc.DropsEveryOverride: "Disabled", bmc.StuckInLegacy: "Legacy"} {
		t.Run(string(quirk), func(t *testing.T) {
			b, machine := running(t, bmc.Redfish{Quirks: []bmc.Quirk{quirk}})
			wantError(t, b.Restart(t.Context(), pxe), "does not keep", want)
			wantEvents(t, machine, "disk")
		})
	}
}

func TestAResetWithNoClearAnswerIsSentOnce(t *testing.T) {
	for _, quirk := range []bmc.Quirk{bmc.HangsUpOnReset, bmc.FailsAfterReset} {
		t.Run(string(quirk), func(t *testing.T) {
			b, machine := running(t, bmc.Redfish{Quirks: []bmc.Quirk{quirk}})
			wantError(t, b.Restart(t.Context(), pxe), "may have been carried out")
			wantEvents(t, machine, "disk", "off", "network")
			// Whether a switch has worked can be read.
			must(t, b.Off(t.Context()))
			must(t, b.Restart(t.Context(), Boot{}))
			wantEvents(t, machine, "disk", "off", "network", "off", "disk")
		})
	}
}

func TestABMCThatStaysBusyIsGivenUpOn(t *testing.T) {
	var posts atomic.Int32
	b, machine := quirky(t, func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPost {
			return false
		}
		posts.Add(1)
		http.Error(w, `{"error":{"@Message.ExtendedInfo":[{"MessageId":"IDRAC.2.8.SYS518"}]}}`, http.StatusInternalServerError)
		return true
	})
	wantError(t, b.Restart(t.Context(), Boot{}), `"IDRAC.2.8.SYS518"`)
	wantEvents(t, machine, "disk")
	if posts.Load() != maxAttempts {
		t.Errorf("it was asked %d times", posts.Load())
	}
}

func TestRetriesEndWithTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	// Without the context, these pauses would last for years.
	if err := retry(ctx, 40, func() error { return transient{errLogin} }); !errors.Is(err, errLogin) {
		t.Errorf("got %v", err)
	}
}

func TestAResetThatIsCutShortIsUnconfirmed(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	b, _ := quirky(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPost {
			return false
		}
		_, _ = io.Copy(io.Discard, r.Body)
		cancel()
		<-r.Context().Done()
		return true
	})
	if err := b.Restart(ctx, Boot{}); !errors.As(err, new(Unconfirmed)) {
		t.Errorf("got %v", err)
	}
}

func TestAMachineInPOSTIsNotLeftOff(t *testing.T) {
	b, machine := running(t, bmc.Redfish{Quirks: []bmc.Quirk{bmc.InPOST, bmc.DropsEveryOverride}})
	wantError(t, b.Restart(t.Context(), pxe), "its own boot order", "does not keep")
	wantEvents(t, machine, "disk", "off", "disk")
}

func TestAGuessedModeIsNeverForced(t *testing.T) {
	b, machine := running(t, bmc.Redfish{Quirks: []bmc.Quirk{bmc.ForgetsMode}})
	guess := Boot{Network: true, UEFI: true, Guessed: true}
	// The BMC had UEFI, and gets it back.
	must(t, b.Restart(t.Context(), guess))
	// A BIOS machine leaves it at Legacy, in which the stand-in has no PXE.
	must(t, b.Restart(t.Context(), Boot{Network: true}))
	must(t, b.Restart(t.Context(), guess))
	must(t, b.Restart(t.Context(), pxe))
	wantEvents(t, machine, "disk", "off", "network", "off", "disk", "off", "disk", "off", "network")
}
