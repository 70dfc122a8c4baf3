package rootfs

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func FuzzModule(f *testing.F) {
	f.Add(object("alias=pci:v*", "depends=a,b", "softdep=pre: c post: d", "firmware=a.bin", "vermagic=6.1.0 SMP"))
	f.Add(object("depends=", "softdep=post:"))
	f.Add([]byte("\x7fELF"))
	f.Fuzz(func(t *testing.T, data []byte) {
		m := module{data: data}
		if m.parseInfo() != nil {
			return
		}
		for _, name := range slices.Concat(m.Before, m.After) {
			if name == "" || strings.ContainsAny(name, " \x00") {
				t.Errorf("depends on %q", name)
			}
		}
	})
}

func FuzzKernelHeader(f *testing.F) {
	x86 := make([]byte, 0x240)
	copy(x86[0x202:], "HdrS")
	x86[0x20e], x86[0x236] = 0x40, 1
	f.Add(append(x86, "6.1.0 (builder)\x00"...))
	f.Add(append(make([]byte, 0x38), "ARM\x64"...))
	f.Add([]byte("MZ" + strings.Repeat("\xff", 0x40)))
	file := filepath.Join(f.TempDir(), "vmlinuz")
	f.Fuzz(func(t *testing.T, data []byte) {
		put(t, file, data)
		if h, err := readKernel(file); err == nil && (h.arch == "" || strings.ContainsAny(h.release, " \x00") || !bytes.Contains(data, []byte(h.release))) {
			t.Errorf("got %+v", h)
		}
	})
}

func FuzzCensor(f *testing.F) {
	for _, text := range []string{"", "a/b?c#d", "a@b", "%zz", "1/", "a b", `"a"`} {
		f.Add(text, text)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		const marker = "9f3kq7"
		password := before + marker + after
		// A line break would start another setting.
		oneLine := strings.ReplaceAll(password, "\n", "")
		for _, shown := range []string{
			showURL("https://user:" + password + "@example.com/a"),
			showURL("https://example.com/a?token=" + password),
			showURL("data:," + password),
			showArgument("netroot=" + password),
			showUnit("[Service]\nEnvironment=A=" + oneLine + "\n"),
		} {
			if strings.Contains(shown, marker) {
				t.Errorf("shown: %q", shown)
			}
		}
	})
}
