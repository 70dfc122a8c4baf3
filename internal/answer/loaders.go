package answer

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/loader"
	"github.com/bootd/bootd/internal/site/assets"
)

var builtinLoaders = map[boot.Firmware]string{
	boot.BIOS:      loader.BIOS,
	boot.UEFIAMD64: loader.EFIAMD64,
	boot.UEFIARM64: loader.EFIARM64,
}

// chooseLoader gives the name of the file that a host's firmware should start.
func chooseLoader(view fleet.View, client *dhcp.Client) (string, error) {
	firmware, catalog := client.Firmware, view.Site.Assets
	if firmware == "" {
		return "", fmt.Errorf("there is no loader for its firmware (DHCP architecture %d): switch it to BIOS, or to 64-bit UEFI on x86 or arm", client.ArchCode)
	}
	if view.SecureBoot && firmware != boot.BIOS {
		if client.HTTP {
			return "", errors.New("signed GRUBs need TFTP, so Secure Boot does not work with HTTP boot: turn on PXE in its firmware")
		}
		if _, ok := catalog.Pick(assets.SecureBoot, firmware.Arch(), ""); !ok {
			return "", fmt.Errorf("there is no signed shim and GRUB for %s: run `bootd assets import secure-boot DIR`", firmware.Arch().Linux())
		}
		return assets.ShimName(firmware.Arch()), nil
	}
	for _, name := range view.Loaders {
		set, ok := catalog.Loader(name)
		if !ok {
			return "", fmt.Errorf("assets/loaders/%s is missing, or is for firmware that bootd cannot boot: put it there, or correct `loader`", name)
		}
		if set.Firmware == firmware {
			return set.Loader, nil
		}
	}
	return builtinLoaders[firmware], nil
}

// openLoader also takes a name with the .0 that dnsmasq's pxe-service may add.
func (a *Answers) openLoader(name string, client netip.Addr) (io.ReadSeekCloser, error) {
	f, err := a.openExactLoader(name, client)
	if bare, added := strings.CutSuffix(name, ".0"); added && errors.Is(err, fs.ErrNotExist) {
		return a.openExactLoader(bare, client)
	}
	return f, err
}

// openExactLoader knows only the names that chooseLoader gives, and GRUB's.
func (a *Answers) openExactLoader(name string, client netip.Addr) (io.ReadSeekCloser, error) {
	if image, ok := loader.File(name); ok {
		return inMemory(image), nil
	}
	for _, set := range a.Fleet.Site().Assets {
		switch signed := set.Kind == assets.SecureBoot; {
		case signed && name == assets.GRUBName(set.Arch):
			return a.openAsset(set.GRUB, client)
		case signed && name == assets.ShimName(set.Arch), set.Kind == assets.Loader && name == set.Loader:
			return a.openAsset(set.Loader, client)
		}
	}
	return nil, fs.ErrNotExist
}

// LoaderFile gives the TFTP name or the URL that a host's firmware starts from.
func (a *Answers) LoaderFile(view fleet.View, client *dhcp.Client) (string, error) {
	name, err := chooseLoader(view, client)
	if err != nil || !client.HTTP {
		return name, err
	}
	return a.URL() + loaderPrefix + name, nil
}
