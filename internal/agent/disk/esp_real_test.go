//go:build real

package disk

import (
	"strings"
	"testing"
)

func TestFindLoader(t *testing.T) {
	const (
		guid  = "68b2905b-df3e-4fb3-80fa-49d1e773aa33"
		table = "sgdisk -n1:2048:+1M -n2:0:+127M -t2:ef00 -u2:" + guid + " disk; truncate -s 127M esp\n"
		fill  = `
printf '\357\273\277shimx64.efi,CentOS Stream,,This is the entry\n' | iconv -f UTF-8 -t UTF-16LE >csv
mmd -i esp ::EFI ::EFI/BOOT ::EFI/empty ::EFI/centos
mcopy -i esp csv ::EFI/BOOT/BOOTX64.CSV
mcopy -i esp csv ::EFI/centos/BOOTX64.CSV
`
		place = "dd if=esp of=disk bs=1M seek=2 conv=notrunc,sparse\n"
	)
	want := Loader{Partition: 2, StartLBA: 4096, Blocks: 127 * 2048, Path: `\EFI\centos\shimx64.efi`, Label: "CentOS Stream"}
	for _, format := range []string{"-F16", "-F32", "-F12", "-F16 -S4096"} {
		path := onFile(t, nil)
		shell(t, path, table+"mkfs.vfat "+format+" esp"+fill+place)
		got, err := FindLoader(path, "X64")
		want.GUID = got.GUID
		if err != nil || got != want || got.GUID.String() != guid {
			t.Errorf("%s: got %+v, error %v", format, got, err)
		}
		if _, err := FindLoader(path, "AA64"); err == nil || !strings.Contains(err.Error(), "no BOOTAA64.CSV") {
			t.Errorf("%s, another architecture: %v", format, err)
		}
	}
	for script, want := range map[string]string{
		"sgdisk -n1:0:0 disk": "no EFI system partition",
		table:                 "the EFI system partition: ",
		table + "mkfs.vfat -F16 esp; dd if=/dev/zero of=esp bs=1 seek=13 count=1 conv=notrunc\n" + place: "the EFI system partition: ",
	} {
		path := onFile(t, nil)
		shell(t, path, script)
		if _, err := FindLoader(path, "X64"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("after %q: got %v, want %q", script, err, want)
		}
	}
}
