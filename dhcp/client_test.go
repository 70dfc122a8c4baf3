package dhcp

import (
	"testing"

	"github.com/bootd/bootd/boot"
)

func TestTheUUIDIsReadInBothByteOrders(t *testing.T) {
	option := []byte("\x00\x33\x22\x11\x00\x55\x44\x77\x66\x88\x99\xaa\xbb\xcc\xdd\xee\xff")
	want := [2]string{"00112233-4455-6677-8899-aabbccddeeff", "33221100-5544-7766-8899-aabbccddeeff"}
	if got := uuids(option); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := uuids(option[:16]); got != [2]string{} {
		t.Errorf("an option that is cut short gave %q", got)
	}
}

func TestWhatTheClientIs(t *testing.T) {
	const http, bzImage, efi = "\x13\x01\x01", "\x18\x01\x01", "\x24\x01\x01"
	bare := newPacket(discover)
	pxe := bare.with(60, "PXEClient")
	bios, uefi := firmware(discover, 0), firmware(discover, 7)
	amd64 := Client{Firmware: boot.UEFIAMD64, ArchCode: 7}
	amd64Script := Client{Firmware: boot.UEFIAMD64, ArchCode: 7, RunsScripts: true}
	biosScript := Client{Firmware: boot.BIOS, RunsScripts: true}
	for name, c := range map[string]struct {
		packet packet
		want   Client
	}{
		"BIOS":                     {bios, Client{Firmware: boot.BIOS}},
		"x86-64 as 7":              {uefi, amd64},
		"x86-64 as 9":              {firmware(discover, 9), Client{Firmware: boot.UEFIAMD64, ArchCode: 9}},
		"arm64":                    {firmware(discover, 11), Client{Firmware: boot.UEFIARM64, ArchCode: 11}},
		"32-bit UEFI":              {firmware(discover, 6), Client{ArchCode: 6}},
		"a list":                   {pxe.with(93, "\x00\x06\x00\x07"), amd64},
		"a list with no loader":    {pxe.with(93, "\x00\x0a\x00\x06"), Client{ArchCode: 10}},
		"no architecture":          {pxe, Client{}},
		"half an architecture":     {pxe.with(93, "\x00"), Client{}},
		"only in the vendor class": {bare.with(60, "PXEClient:Arch:00007:UNDI:003016"), amd64},
		"93 before vendor class":   {bare.with(60, "PXEClient:Arch:00000").with(93, "\x00\x07"), amd64},
		"HTTP x86-64":              {bare.with(60, "HTTPClient:Arch:00016").with(93, "\x00\x10"), Client{Firmware: boot.UEFIAMD64, ArchCode: 16, HTTP: true}},
		"HTTP arm64":               {bare.with(60, "HTTPClient").with(93, "\x00\x13"), Client{Firmware: boot.UEFIARM64, ArchCode: 19, HTTP: true}},
		"our loader":               {uefi.with(77, "Tinkerbell"), amd64Script},
		"our loader, RFC 3004":     {uefi.with(77, "\x0aTinkerbell"), amd64Script},
		"our loader, unknown arch": {bare.with(77, "Tinkerbell"), Client{RunsScripts: true}},
		"iPXE, RFC 3004":           {bare.with(77, "\x04iPXE").with(93, "\x00\x00").with(175, http+bzImage), biosScript},
		"iPXE on UEFI":             {uefi.with(77, "iPXE").with(175, http+efi), amd64Script},
		"FlexBoot":                 {bios.with(175, http+bzImage), biosScript},
		"iPXE without bzImage":     {bios.with(77, "iPXE").with(175, http), Client{Firmware: boot.BIOS}},
		"iPXE without HTTP":        {uefi.with(77, "iPXE").with(175, efi), amd64},
		"iPXE without EFI":         {uefi.with(77, "iPXE").with(175, http+bzImage), amd64},
		"iPXE without features":    {uefi.with(77, "iPXE"), amd64},
		"features cut short":       {uefi.with(77, "iPXE").with(175, http+"\x24\x09"), amd64},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, asProxy, func(t *testing.T, r rig) {
				r.ask(c.packet, nobody, offer, everyone)
				if got := *r.called(t, "BootFile").Client; got != c.want {
					t.Errorf("client = %+v, want %+v", got, c.want)
				}
			})
		})
	}
}
