package hardware

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/bootd/bootd/boot"
)

func saveAll(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, contents := range files {
		file := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(contents), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func FuzzProc(f *testing.F) {
	f.Add("quiet BOOTIF=01-52-54-00-AA-BB-01 bootd.url=http://198.18.0.1/?a=b\n")
	f.Add("BOOTIF=01-02-03-04-05-06 BOOTIF")
	f.Add("MemTotal:  32768000 kB\nMemFree: 1 kB\n")
	f.Add("MemTotal: 18014398509481984 kB")
	m := &Machine{Root: f.TempDir()}
	f.Fuzz(func(t *testing.T, text string) {
		saveAll(t, m.Root, map[string]string{"proc/cmdline": text, "proc/meminfo": text})
		if size, err := m.memory(); err == nil && !strings.Contains(text, strconv.FormatUint(size>>10, 10)) {
			t.Errorf("%d bytes of memory in %q", size, text)
		}
		if _, err := m.BootMAC(); err == nil && !strings.Contains(text, "BOOTIF=") {
			t.Errorf("a boot MAC in %q", text)
		}
		if value := m.KernelArg(boot.ServerArg); strings.ContainsFunc(value, unicode.IsSpace) {
			t.Errorf("the argument %q is several words", value)
		}
	})
}

func FuzzDiskIdentity(f *testing.F) {
	f.Add("SEAGATE", "\x00\x80\x00\x04 S/1", "\x00\x83\x00\x0c\x01\x03\x00\x08\x50\x00\xc5\x00\x01\x02\x03\x04", "")
	f.Add("ATA", "\x00\x80\xff\xffS", "\x00\x83\x00\x05\x02\x01\x00\xffA", "\x00\x89\x02\x38"+strings.Repeat("PQ", 284))
	f.Add("../a", "", "\x00\x83\x00\x06\x02\x00\x00\x02\xff\n", "")
	dir := filepath.Join(f.TempDir(), "sda")
	f.Fuzz(func(t *testing.T, vendor, serialPage, namePage, ataPage string) {
		saveAll(t, dir+"/device", map[string]string{"vendor": vendor, "model": "M", "vpd_pg80": serialPage, "vpd_pg83": namePage, "vpd_pg89": ataPage})
		id := identify(dir)
		if !strings.HasPrefix(id.WWNWithExtension, id.WWN) || !utf8.ValidString(id.Vendor+id.Model+id.Serial) {
			t.Errorf("got %+v", id)
		}
		for _, name := range id.Links {
			if strings.ContainsAny(strings.TrimPrefix(name, "/dev/disk/by-id/"), "/ \n\x00") {
				t.Errorf("%q is no name in by-id", name)
			}
		}
	})
}
