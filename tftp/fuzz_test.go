package tftp

import (
	"strings"
	"testing"
)

func FuzzName(f *testing.F) {
	for _, name := range []string{`\boot\x64\loader` + "\xff", "//ipxe.efi", "\xff\xff"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		clean := cleanName(name)
		if strings.HasPrefix(clean, "/") || strings.HasSuffix(clean, "\xff") || strings.Contains(clean, `\`) || cleanName(clean) != clean {
			t.Errorf("%q is cleaned to %q", name, clean)
		}
	})
}
