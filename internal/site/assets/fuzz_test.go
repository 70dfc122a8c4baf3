package assets

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
)

// isSafe holds a set to what its type promises of its paths.
func isSafe(t *testing.T, set Set) {
	t.Helper()
	for _, name := range set.files() {
		if !fs.ValidPath(name) || (&url.URL{Path: name}).EscapedPath() != name || !strings.HasPrefix(name, string(set.Kind)+"/"+set.Build+"/") {
			t.Errorf("the build %q has the path %q", set.Build, name)
		}
	}
}

func FuzzStream(f *testing.F) {
	for _, build := range []string{"9.0.20250510-0", "../../state"} {
		var parts []string
		for _, part := range scosParts {
			parts = append(parts, fmt.Sprintf(`%q:{"location":"https://images.invalid/scos-%s-live-%[1]s.x86_64","sha256":"%064[3]d"}`, part, build, 0))
		}
		f.Add(fmt.Sprintf(`{"stream":"c9s","architectures":{"x86_64":{"artifacts":{"metal":{"release":%q,"formats":{"pxe":{%s}}}}}}}`, build, strings.Join(parts, ",")))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if o, err := parseStream([]byte(text), boot.AMD64); err == nil {
			if isSafe(t, o.set); len(o.files) != len(o.set.files()) {
				t.Errorf("%d files for %+v", len(o.files), o.set)
			}
		}
	})
}

func FuzzTreeinfo(f *testing.F) {
	f.Add("[release]\nversion = 9\n[tree]\narch = x86_64\nbuild_timestamp = 1746000000\n")
	f.Add("a=b\n[general]\r\nversion=../..\r\ntimestamp=1746000000.25")
	f.Fuzz(func(t *testing.T, text string) {
		isSafe(t, layout(CentOS, parseTreeinfo([]byte(text)).build(nil), boot.AMD64))
	})
}

func FuzzSCOSName(f *testing.F) {
	for _, name := range []string{"scos-9.0.1-0-live-kernel.x86_64", "scos-418.9.1-0-live-kernel-aarch64", "scos-10.0-live-rootfs.x86_64.img", "scos-..-live-kernel.x86_64"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		m := scosName.FindStringSubmatch(name)
		if m == nil || !buildName.MatchString(m[1]) {
			return
		}
		arch, err := boot.ParseArch(m[3])
		if err != nil {
			t.Fatal(err)
		}
		set := layout(SCOS, m[1], arch)
		isSafe(t, set)
		kept := path.Base(set.files()[slices.Index(scosParts, m[2])])
		if again := scosName.FindStringSubmatch(kept); again == nil || !slices.Equal(again[1:4], m[1:4]) {
			t.Errorf("%q is kept as %q", name, kept)
		}
	})
}

func FuzzProgramHeader(f *testing.F) {
	f.Add([]byte(strings.Repeat("\x00", 0x38) + "ARM\x64"))
	f.Add([]byte("MZ" + strings.Repeat("\x00", 0x3a) + "\x40\x00\x00\x00PE\x00\x00\x64\xaa" + strings.Repeat("\x00", 32)))
	f.Add([]byte("MZ" + strings.Repeat("\xff", 0x40)))
	file := filepath.Join(f.TempDir(), "program")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(file, data, 0o600); err != nil {
			t.Fatal(err)
		}
		if p, err := readProgram(file); err == nil && p.arch != "" && uefi[p.arch].Arch() != p.arch {
			t.Errorf("no firmware starts %+v", p)
		}
	})
}
