package answer

import (
	"bytes"
	"context"
	"debug/pe"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/http"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/inventory"
)

// efiProgram gives the headers of an EFI program, and then its name.
func efiProgram(machine uint16, signed bool, name string) string {
	header := pe.OptionalHeader64{Magic: 0x20b, NumberOfRvaAndSizes: 16}
	if signed {
		header.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_SECURITY].Size = 8
	}
	file := bytes.NewBufferString("MZ" + strings.Repeat("\x00", 58) + "\x40\x00\x00\x00PE\x00\x00")
	_ = binary.Write(file, binary.LittleEndian, pe.FileHeader{Machine: machine, SizeOfOptionalHeader: uint16(binary.Size(header))})
	_ = binary.Write(file, binary.LittleEndian, header)
	return file.String() + name
}

func (r *rig) tftp(name string, client netip.Addr) (string, error) {
	f, err := TFTP{r.Answers}.Open(name, client)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(f)
	return string(data), err
}

func (r *rig) isStuck(mac boot.MAC, want string) {
	r.Helper()
	view, err := r.Fleet.Find(mac.String())
	if r.must(err); !strings.Contains(view.Reason(), want) {
		r.Errorf("the reason %q lacks %q", view.Reason(), want)
	}
}

func TestTheOperatorsOwnLoader(t *testing.T) {
	r := newRig(t)
	r.write("assets/loaders/site.efi", efiProgram(pe.IMAGE_FILE_MACHINE_AMD64, false, "site"))
	r.write("assets/loaders/own.efi", efiProgram(pe.IMAGE_FILE_MACHINE_AMD64, false, "own"))
	r.write("assets/loaders/arm.efi", efiProgram(pe.IMAGE_FILE_MACHINE_ARM64, false, "arm"))
	r.write("assets/loaders/own.kpxe", "real mode")
	r.write("bootd.yaml", siteFiles["bootd.yaml"]+"loader: [site.efi, arm.efi]\n")
	r.write("profiles/02-00-00-00-00-02.yaml", "loader: [own.kpxe, own.efi]\n")
	r.write("profiles/02-00-00-00-00-01.yaml", "loader: typo.efi\n")
	r.crash()
	for _, c := range []struct {
		mac    boot.MAC
		client dhcp.Client
		want   string
	}{
		{strangerMAC, *uefi, "loaders/site.efi"},
		{strangerMAC, dhcp.Client{Firmware: boot.BIOS}, "undionly.kpxe"},
		{workerMAC, *uefi, "loaders/own.efi"},
		{workerMAC, dhcp.Client{Firmware: boot.BIOS}, "loaders/own.kpxe"},
		{workerMAC, dhcp.Client{Firmware: boot.UEFIARM64, HTTP: true}, "http://198.18.0.1:8080/ipxe/loaders/arm.efi"},
		{reservedMAC, *uefi, ""},
	} {
		if got := r.bootFile(c.mac, &c.client); got != c.want {
			t.Errorf("%s as %+v got %q, want %q", c.mac, c.client, got, c.want)
		}
	}
	r.isStuck(reservedMAC, "assets/loaders/typo.efi is missing")
	if got, err := r.tftp("loaders/own.kpxe", netip.Addr{}); got != "real mode" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestALoadersNameMayEndAsDnsmasqEndsIt(t *testing.T) {
	r := newRig(t)
	r.write("assets/loaders/own.kpxe", "real mode")
	r.write("assets/loaders/own.kpxe.0", "another")
	r.write("assets/loaders/one.kpxe", "the only one")
	r.crash()
	builtin, err := r.tftp("undionly.kpxe", netip.Addr{})
	r.must(err)
	for name, want := range map[string]string{
		"undionly.kpxe.0": builtin, "loaders/one.kpxe.0": "the only one", "loaders/own.kpxe.0": "another",
		"undionly.kpxe.0.0": "", "bootd.yaml.0": "", ".0": "",
	} {
		if got, err := r.tftp(name, netip.Addr{}); got != want || errors.Is(err, fs.ErrNotExist) != (want == "") {
			t.Errorf("%s gave %d bytes, %v", name, len(got), err)
		}
	}
}

func TestTFTPKnowsOnlyItsTable(t *testing.T) {
	r := newRig(t)
	r.write("assets/notes.txt", "x")
	for _, name := range []string{
		"autoexec.ipxe", "Boot/x64/wdsnbp.com", "bootd.yaml", "assets/notes.txt", "assets/../bootd.yaml", "loaders/../notes.txt",
		"assets/builtin/x/../../../bootd.yaml", "hosts/x/x86_64.cfg", "hosts/02:00:00:00:00:02/mips.cfg", "shimx64.efi", "",
	} {
		if _, err := r.tftp(name, netip.Addr{}); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%q gave %v", name, err)
		}
	}
}

func TestSecureBoot(t *testing.T) {
	r := newRig(t)
	r.write("bootd.yaml", siteFiles["bootd.yaml"]+"secure_boot: true\n")
	r.write("profiles/02-00-00-00-00-02.yaml", "secure_boot: false\n")
	r.crash()
	r.bootFile(strangerMAC, uefi)
	r.isStuck(strangerMAC, "assets import secure-boot")

	importSigned := func() error {
		_, err := assets.Fetcher{}.Import(context.Background(), r.AssetsDir, assets.SecureBoot, filepath.Join(r.dir, "download"))
		return err
	}
	r.write("download/EFI/BOOT/BOOTX64.EFI", efiProgram(pe.IMAGE_FILE_MACHINE_AMD64, true, "shim"))
	r.write("download/grubnetx64.efi", efiProgram(pe.IMAGE_FILE_MACHINE_AMD64, false, "unsigned"))
	if err := importSigned(); err == nil || !strings.Contains(err.Error(), "signed") {
		t.Errorf("an unsigned GRUB gave %v", err)
	}
	r.write("download/EFI/BOOT/grubx64.efi", efiProgram(pe.IMAGE_FILE_MACHINE_AMD64, true, "grub"))
	r.must(importSigned())
	r.write("assets/kernel", "linux")
	r.crash()

	for got, want := range map[string]string{
		r.bootFile(strangerMAC, uefi):                                               "shimx64.efi",
		r.bootFile(strangerMAC, &dhcp.Client{Firmware: boot.BIOS}):                  "undionly.kpxe",
		r.bootFile(strangerMAC, &dhcp.Client{Firmware: boot.UEFIAMD64, HTTP: true}): "",
		r.bootFile(workerMAC, uefi):                                                 "ipxe.efi",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}

	const config = "hosts/02:00:00:00:00:01/x86_64.cfg"
	holder := r.address(reservedMAC)
	for name, want := range map[string]string{
		"shimx64.efi": "shim", "grubx64.efi": "grub", "debian-installer/amd64/grub/grub.cfg": boot.GRUBChain,
		"assets/kernel": "linux", config: "'coreos.inst.install_dev=" + boot.InstallDevice + "'",
	} {
		if got, err := r.tftp(name, holder); !strings.Contains(got, want) {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
	if got, err := r.tftp(config, addr("198.18.0.66")); err == nil {
		t.Errorf("an address that the host has not leased got %q", got)
	}
	secret := r.secret(reservedMAC)
	r.must(r.guard(secret))
	r.must(HTTP{r.Answers}.Result(t.Context(), secret, r.clientOf(secret), inventory.Result{OK: true}, http.Proof{}))
	if got, err := r.tftp(config, holder); got != boot.GRUBDisk {
		t.Errorf("an installed host got %q, %v", got, err)
	}
}

func TestALoaderIsJudgedByItsFileAndNotByTheSetting(t *testing.T) {
	r := newRig(t)
	r.write("bootd.yaml", siteFiles["bootd.yaml"]+"secure_boot: true\n")
	r.crash()
	r.bootFile(strangerMAC, &dhcp.Client{Firmware: boot.BIOS})
	client := r.address(strangerMAC)
	for range 3 {
		TFTP{r.Answers}.Sent("undionly.kpxe", client)
	}
	r.isStuck(strangerMAC, "fetches the loader in a loop")

	TFTP{r.Answers}.Sent("shimx64.efi", client)
	view, err := r.Fleet.Find(strangerMAC.String())
	if r.must(err); view.Reason() != "" {
		t.Errorf("a machine that has just fetched a shim has the reason %q", view.Reason())
	}
}

func TestWhatBootdWithholdsIsTheHostsReason(t *testing.T) {
	r := newRig(t)
	r.bootFile(strangerMAC, &dhcp.Client{ArchCode: 6})
	r.isStuck(strangerMAC, "no loader for its firmware (DHCP architecture 6)")
	for i := range byte(97) {
		r.address(boot.MAC{4, 0, 0, 0, 0, i})
	}
	late := boot.MAC{4, 0, 0, 0, 1, 0}
	if _, err := r.lease(dhcp.Request{MAC: late, Client: uefi}); err == nil {
		t.Fatal("the pool has no end")
	}
	r.isStuck(late, "the rest of the pool 198.18.0.100-198.18.0.199 is kept for hosts with profiles")
}
