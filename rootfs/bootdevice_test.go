package rootfs

import (
	"reflect"
	"strings"
	"testing"

	butane "github.com/coreos/butane/config"
	"github.com/coreos/butane/config/common"
	"github.com/coreos/ignition/v2/config/v3_2"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/profiles"
)

func TestBootDeviceIsWhatButaneWouldGive(t *testing.T) {
	disks := []string{"/dev/disk/by-id/a", "/dev/disk/by-id/b: {c}"}
	const mirror = `mirror: {devices: [/dev/disk/by-id/a, "/dev/disk/by-id/b: {c}"]}`
	tang := []profiles.Tang{{URL: "http://198.18.0.5", Thumbprint: "one"}, {URL: "http://198.18.0.6", Thumbprint: "two"}}
	for _, c := range []struct {
		arch    boot.Arch
		mirror  []string
		encrypt profiles.Encrypt
		butane  string
	}{
		{boot.AMD64, nil, profiles.Encrypt{}, ""},
		{boot.AMD64, disks, profiles.Encrypt{}, "layout: x86_64, " + mirror},
		{boot.ARM64, disks, profiles.Encrypt{TPM2: true}, "layout: aarch64, luks: {tpm2: true}, " + mirror},
		{boot.AMD64, nil, profiles.Encrypt{Tang: tang}, `luks: {tang: [{url: "http://198.18.0.5", thumbprint: one}, {url: "http://198.18.0.6", thumbprint: two}]}`},
	} {
		fragment, err := BootDevice(c.arch, c.mirror, c.encrypt)
		if err != nil {
			t.Fatal(err)
		}
		got, report, err := v3_2.Parse(fragment.JSON)
		if err != nil || len(report.Entries) > 0 {
			t.Fatalf("%s: %v %s", fragment.JSON, err, report)
		}
		text, _, err := butane.TranslateBytes([]byte("variant: fcos\nversion: 1.3.0\nboot_device: {"+c.butane+"}"), common.TranslateBytesOptions{})
		if err != nil {
			t.Fatal(err)
		}
		if want, _, err := v3_2.Parse(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %s\nwant %s, %v", fragment.JSON, text, err)
		}
	}
}

func TestBootDeviceRefusesWhatIsNoMirror(t *testing.T) {
	for want, mirror := range map[string][]string{
		"at least two": {"/dev/vda"}, "duplicate": {"/dev/vda", "/dev/vda"}, "not absolute": {"/dev/vda", "vdb"},
	} {
		if _, err := BootDevice(boot.AMD64, mirror, profiles.Encrypt{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", mirror, err, want)
		}
	}
}
