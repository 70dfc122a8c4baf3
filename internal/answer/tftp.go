package answer

import (
	"io"
	"io/fs"
	"net/netip"
	"path"
	"regexp"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/timeline"
)

// grubConfig matches where [boot.GRUBChain] leads.
var grubConfig = regexp.MustCompile(`^hosts/([^/]+)/([^/]+)\.cfg$`)

// TFTP implements tftp.Files.
type TFTP struct{ *Answers }

// Open gives the loaders, and all that a signed GRUB asks for.
func (t TFTP) Open(name string, client netip.Addr) (io.ReadSeekCloser, error) {
	t.count("tftp", "file")
	if path.Base(name) == "grub.cfg" {
		return inMemory([]byte(boot.GRUBChain)), nil
	}
	if match := grubConfig.FindStringSubmatch(name); match != nil {
		return t.openGRUBConfig(match[1], match[2], client)
	}
	if asset, ok := strings.CutPrefix("/"+name, assetPrefix); ok && t.kindOf("/"+name) != "" {
		return t.openAsset(asset, client)
	}
	return t.openLoader(name, client)
}

func (t TFTP) openGRUBConfig(macText, cpu string, client netip.Addr) (io.ReadSeekCloser, error) {
	mac, macErr := boot.ParseMAC(macText)
	arch, archErr := boot.ParseArch(cpu)
	if macErr != nil || archErr != nil || !mac.IsUnicast() {
		return nil, fs.ErrNotExist
	}
	config, err := t.script(mac, arch, client, dialect{toDisk: boot.GRUBDisk, start: boot.Linux.GRUB})
	return inMemory([]byte(config)), err
}

// Sent implements tftp.Files.
func (t TFTP) Sent(name string, client netip.Addr) {
	kind := timeline.KindLoader
	if strings.HasPrefix("/"+name, assetPrefix) {
		kind = t.kindOf("/" + name)
	}
	for _, arch := range []boot.Arch{boot.AMD64, boot.ARM64} {
		if bare := strings.TrimSuffix(name, ".0"); bare == assets.ShimName(arch) || bare == assets.GRUBName(arch) {
			kind = timeline.KindSigned
		}
	}
	// A host's config is noted when it is made, as an iPXE script is.
	if path.Ext(name) != ".cfg" {
		t.Fleet.NoteAt(client, kind, "fetched "+name+" by TFTP")
	}
}
