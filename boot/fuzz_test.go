package boot

import (
	"encoding/hex"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzParseMAC(f *testing.F) {
	for _, text := range []string{"52:54:00:aa:bb:01", "52-54-00-AA-BB-01", "5254.00aa.bb01", "525400aabb01", "52:54:00:aa:bb:01:02:03", "52:54-00:aa:bb:01", ""} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		mac, err := ParseMAC(text)
		if err != nil {
			return
		}
		if digits := strings.NewReplacer(":", "", "-", "", ".", "").Replace(text); !strings.EqualFold(digits, hex.EncodeToString(mac[:])) {
			t.Errorf("%q was read as %s", text, mac)
		}
		for _, spelling := range []string{mac.String(), mac.Dashes()} {
			if again, err := ParseMAC(spelling); again != mac || err != nil {
				t.Errorf("%s reads back as %s, %v", spelling, again, err)
			}
		}
	})
}

func FuzzParseNames(f *testing.F) {
	for _, text := range []string{"x86_64", "AArch64", "i386", "Master", "control-plane", "assets/loaders/snponly.efi", "loaders/../state", "a.efi\n"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if arch, err := ParseArch(text); err == nil {
			if again, _ := ParseArch(arch.Linux()); again != arch {
				t.Errorf("the architecture %q reads back as %q", arch, again)
			}
		}
		if role, err := ParseRole(text); err == nil {
			if again, _ := ParseRole(string(role)); again != role {
				t.Errorf("the role %q reads back as %q", role, again)
			}
		}
		if name, err := ParseLoaderName(text); err == nil && (!filepath.IsLocal(name) || url.PathEscape(name) != name) {
			t.Errorf("the loader %q is no plain file name", name)
		}
	})
}
