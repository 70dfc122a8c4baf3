package tftp

import (
	"strconv"
	"strings"
	"testing"
)

func FuzzRequest(f *testing.F) {
	f.Add(`\boot\x64\loader`+"\xff", "BLKSIZE", "1468", "octet")
	f.Add("//ipxe.efi", "blksize", "+000000000000000000000099999", "octet")
	f.Add("\xff\xff", "tsize", strings.Repeat("9", 600), "netascii")
	f.Fuzz(func(t *testing.T, name, option, value, mode string) {
		clean := cleanName(name)
		if strings.HasPrefix(clean, "/") || strings.HasSuffix(clean, "\xff") || strings.Contains(clean, `\`) || cleanName(clean) != clean {
			t.Errorf("%q is cleaned to %q", name, clean)
		}
		// The library's buffer for the answer has room for small numbers only.
		for option, value := range knownOptions(map[string]string{option: value}, mode) {
			size, err := strconv.ParseUint(value, 10, 16)
			if err != nil || len(value) > 5 || (option == "blksize") != (size >= plainBlockSize) {
				t.Errorf("%q is passed on as %q", option, value)
			}
		}
	})
}
