package loader

import (
	"bytes"
	"encoding/binary"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	stock "github.com/tinkerbell/ipxedust/binary"
)

func mustFile(t *testing.T, name string) []byte {
	t.Helper()
	image, ok := File(name)
	if !ok {
		t.Fatalf("no loader %s", name)
	}
	return image
}

func mustUnpack(t *testing.T, image []byte) []byte {
	t.Helper()
	payload, err := unpack(image[payloadOffset:])
	if err != nil {
		t.Fatal(err)
	}
	return payload
}

func TestOnlyTheScriptChanges(t *testing.T) {
	for name, images := range map[string]struct{ before, after []byte }{
		BIOS:     {mustUnpack(t, stock.Undionly), mustUnpack(t, mustFile(t, BIOS))},
		EFIAMD64: {stock.IpxeEFI, mustFile(t, EFIAMD64)},
		EFIARM64: {stock.SNP, mustFile(t, EFIARM64)},
	} {
		start := bytes.Index(images.before, []byte("#!ipxe\n\nset user-class Tinkerbell\necho Welcome"))
		if start < 0 || len(images.after) != len(images.before) {
			t.Fatalf("%s: the stock image was changed, or the patch changed the length", name)
		}
		end := start + stockLength
		if got := strings.TrimRight(string(images.after[start:end]), "\n") + "\n"; got != script() {
			t.Errorf("%s has the script:\n%s", name, got)
		}
		if !bytes.Equal(images.after[:start], images.before[:start]) || !bytes.Equal(images.after[end:], images.before[end:]) {
			t.Errorf("%s changed outside its script", name)
		}
	}
}

func TestBIOSPrefixKnowsTheNewSize(t *testing.T) {
	image := mustFile(t, BIOS)
	// add ax, [sizeOffset]; mov ss, ax
	if !bytes.Contains(image[:64], []byte{0x03, 0x06, sizeOffset & 0xff, sizeOffset >> 8, 0x8e, 0xd0}) {
		t.Error("the prefix does not place its stack by the word at sizeOffset")
	}
	if stack := 16 * int(binary.LittleEndian.Uint16(image[sizeOffset:])); stack < len(image) || stack >= len(image)+16 {
		t.Errorf("the stack is at %d in an image of %d bytes", stack, len(image))
	}
	if !bytes.Equal(image[:sizeOffset], stock.Undionly[:sizeOffset]) ||
		!bytes.Equal(image[sizeOffset+2:payloadOffset], stock.Undionly[sizeOffset+2:payloadOffset]) {
		t.Error("the prefix changed")
	}
}

func TestAnUnknownImageIsRefused(t *testing.T) {
	flip := func(image []byte, at int) []byte {
		image = slices.Clone(image)
		image[at] ^= 1
		return image
	}
	start := bytes.Index(stock.SNP, []byte(stockStart))
	for name, image := range map[string][]byte{
		"empty":          nil,
		"compressed":     stock.Undionly,
		"another script": flip(stock.SNP, start+500),
		"cut short":      stock.SNP[:start+500],
	} {
		if _, err := replaceScript(image); err == nil {
			t.Errorf("replaceScript took an image that is %s", name)
		}
	}
	for name, image := range map[string][]byte{
		"empty":      nil,
		"EFI":        stock.SNP,
		"wrong size": flip(stock.Undionly, sizeOffset),
		"wrong CRC":  flip(stock.Undionly, len(stock.Undionly)-1),
	} {
		if _, err := replacePackedScript(image); err == nil {
			t.Errorf("replacePackedScript took an image that is %s", name)
		}
	}
}

func TestScriptAlwaysLeavesWithFailure(t *testing.T) {
	text := script()
	if !strings.HasPrefix(text, "#!ipxe\n") || !strings.HasSuffix(text, "||\nexit 1\n") {
		t.Errorf("the script must start with #!ipxe and fall through to exit 1:\n%s", text)
	}
	if bad := regexp.MustCompile(`\b(shell|prompt)\b|exit($|[^ ]| [^1])|[^ -~\n]`).FindString(text); bad != "" {
		t.Errorf("the script has %q", bad)
	}
	for _, jump := range regexp.MustCompile(`(?:goto|set next) (\w+)`).FindAllStringSubmatch(text, -1) {
		if !strings.Contains(text, "\n:"+jump[1]+"\n") {
			t.Errorf("no label for %q", jump[0])
		}
	}
}

func TestFileIsAFixedSharedTable(t *testing.T) {
	for _, name := range []string{"", "ipxe.iso", "/ipxe.efi", "IPXE.EFI"} {
		if _, ok := File(name); ok {
			t.Errorf("%q is served", name)
		}
	}
	if first, second := mustFile(t, EFIAMD64), mustFile(t, EFIAMD64); &first[0] != &second[0] {
		t.Error("each call copies the image")
	}
}

func TestNoticeNamesTheSourceThatIsBuiltIn(t *testing.T) {
	modules, err := os.ReadFile("../../go.mod")
	if err != nil {
		t.Fatal(err)
	}
	version := regexp.MustCompile(`ipxedust (\S+)`).FindSubmatch(modules)
	if version == nil {
		t.Fatal("go.mod does not have ipxedust")
	}
	for _, want := range []string{string(version[1]), "GNU GENERAL PUBLIC LICENSE", "END OF TERMS AND CONDITIONS"} {
		if !strings.Contains(Notice, want) {
			t.Errorf("the notice lacks %q", want)
		}
	}
}
