package hardware

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const secureBootFile = "firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"

func TestFirmwareTPMAndBMC(t *testing.T) {
	for _, c := range []struct {
		want    string
		entries []string
	}{
		{`{"mode":"bios","secure_boot":false} "" []`, []string{"firmware/acpi/x=", "bus/acpi/devices/IPI0001:00/status=0\n", "bus/acpi/devices/MSFT0101:00/status=0\n"}},
		{`{} "1.2" []`, []string{"firmware/devicetree/base/x=", "class/tpm/tpm0/dev="}},
		{`{"mode":"uefi","secure_boot":true} "2.0" []`, []string{secureBootFile + "=\x06\x00\x00\x00\x01", "class/tpm/tpm0/dev=", "class/tpmrm/tpmrm0/dev="}},
		{`{"mode":"uefi","secure_boot":false} "" [tpm]`, []string{secureBootFile + "=\x06\x00\x00\x00\x00", "bus/acpi/devices/MSFT0101:00/status=15\n"}},
		{`{"mode":"uefi","secure_boot":false} "" [bmc]`, []string{"firmware/efi/efivars/Other=", "bus/platform/devices/dmi-ipmi-si.0/x="}},
		{`{"mode":"uefi"} "" [secure_boot bmc]`, []string{"firmware/efi/systab=", "../dev/ipmi0="}},
		{`{"mode":"uefi"} "" [secure_boot]`, []string{secureBootFile + "="}},
	} {
		f := newFixture(t)
		f.put("/sys", c.entries...)
		inv := f.Inventory(t.Context())
		var unread []string
		for _, text := range inv.Errors {
			if part, _, _ := strings.Cut(text, ":"); slices.Contains([]string{"secure_boot", "tpm", "bmc"}, part) {
				unread = append(unread, part)
			}
		}
		firmware, _ := json.Marshal(inv.Firmware)
		if got := fmt.Sprintf("%s %q %v", firmware, inv.TPM, unread); got != c.want {
			t.Errorf("%q: got %s, want %s", c.entries, got, c.want)
		}
	}
}

func TestHungFirmwareAndNIC(t *testing.T) {
	f := newFixture(t)
	f.put("/sys", "firmware/efi/efivars/Other=", "class/dmi/id/bios_version=3.4")
	f.put("/sys/class/net/eth0", "type=1", "address=52:54:00:00:00:01", "device/x=", "flags=0x1003")
	for _, name := range []string{secureBootFile, "class/net/eth0/carrier"} {
		f.must(syscall.Mkfifo(f.Path("/sys", name), 0o600))
		t.Cleanup(func() {
			if writer, err := os.OpenFile(f.Path("/sys", name), os.O_RDWR, 0); err == nil {
				writer.Close()
			}
		})
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	got := f.Inventory(ctx)
	if got.Firmware.Version != "3.4" || len(got.Interfaces) != 1 ||
		!slices.Contains(got.Errors, "secure_boot: it does not answer") || !slices.Contains(got.Errors, "interface eth0: it does not answer") {
		t.Errorf("got %+v", got)
	}
}

func TestLevel(t *testing.T) {
	const (
		core2   = "fpu cx8 cmov mmx fxsr sse sse2 syscall lm pni ssse3 cx16 sse4_1 lahf_lm"
		sandy   = core2 + " sse4_2 popcnt xsave avx"
		haswell = sandy + " fma movbe f16c abm bmi1 avx2 bmi2"
		phi     = haswell + " avx512f avx512cd"
	)
	for flags, want := range map[string]int{"fp asimd": 0, core2: 1, sandy: 2, haswell: 3, phi: 3, phi + " avx512dq avx512bw avx512vl": 4} {
		if got := level(strings.Fields(flags)); got != want {
			t.Errorf("%s: got %d, want %d", flags, got, want)
		}
	}
}

func TestBMCCache(t *testing.T) {
	var cache bmcCache
	for _, step := range []struct {
		minute       int64
		answer, want string
	}{
		{0, "busy", " busy"}, {1, "198.18.0.1", " busy"}, {2, "198.18.0.1", "198.18.0.1 <nil>"}, {3, "198.18.0.2", "198.18.0.1 <nil>"},
		{4, "busy", "198.18.0.1 <nil>"}, {6, "198.18.0.2", "198.18.0.2 <nil>"}, {8, "", " <nil>"},
	} {
		address, err := cache.get(time.Unix(60*step.minute, 0), func() (netip.Addr, error) {
			if step.answer == "busy" {
				return netip.Addr{}, errors.New("busy")
			}
			address, _ := netip.ParseAddr(step.answer)
			return address, nil
		})
		if got := fmt.Sprintf("%s %v", address, err); got != step.want {
			t.Errorf("minute %d: got %q, want %q", step.minute, got, step.want)
		}
	}
}
