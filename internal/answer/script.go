package answer

import (
	"cmp"
	"errors"
	"fmt"
	nethttp "net/http"
	"net/netip"
	"slices"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/http"
	"github.com/bootd/bootd/internal/assets"
	"github.com/bootd/bootd/internal/config"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/inventory"
)

// HTTP implements http.Backend.
type HTTP struct{ *Answers }

// Script implements http.Backend.
func (h HTTP) Script(mac boot.MAC, arch boot.Arch, client netip.Addr) (string, error) {
	return h.script(mac, arch, client, boot.DiskScript, func(l boot.Linux) string { return l.IPXE(h.URL()) })
}

// script carries out a host's plan in a loader's language, so that iPXE and
// GRUB are under the same rules.
func (a *Answers) script(mac boot.MAC, arch boot.Arch, client netip.Addr, toDisk string, start func(boot.Linux) string) (string, error) {
	view, err := a.Fleet.Meet(mac, "")
	if err != nil {
		return "", err
	}
	switch view.Plan {
	case boot.Disk:
		a.Fleet.Note(mac, host.KindToDisk, "fetched its script, and was left to its disk")
		return toDisk, nil
	case boot.Ignore:
		a.Fleet.Note(mac, host.KindIgnored, "fetched its script, and was ignored")
		return toDisk, nil
	}
	linux, err := a.linux(view, boot.Machine{MAC: mac, Arch: cmp.Or(arch, view.Arch), Server: a.URL()}, client)
	if err != nil {
		kind := host.KindNoScript
		if _, stranger := errors.AsType[*http.Refusal](err); stranger {
			kind = host.KindDenied
		}
		a.Fleet.Note(mac, kind, err.Error())
		return "", err
	}
	if len(view.Leased) == 0 {
		a.Fleet.Locate(mac, client)
	}
	a.Fleet.Note(mac, host.KindScript, fmt.Sprintf("fetched its %s script", view.Plan))
	return start(linux), nil
}

// linux gives the kernel that carries out a host's plan.
func (a *Answers) linux(view fleet.View, m boot.Machine, client netip.Addr) (boot.Linux, error) {
	if view.Plan == boot.Discovery {
		return a.discovery(view.Site.Assets, m)
	}
	if len(view.Leased) > 0 && !slices.Contains(view.Leased, client) {
		return boot.Linux{}, &http.Refusal{
			Status: nethttp.StatusForbidden,
			Reason: fmt.Sprintf("%s asked for the install script, which goes only to the address that this host has leased", client),
		}
	}
	set, ok := view.Site.Assets.Pick(assets.SCOS, m.Arch, a.Config.Install.Build)
	if !ok {
		return boot.Linux{}, assets.NoSCOS(m.Arch, a.Config.Install.Build)
	}
	key, err := a.Fleet.Key()
	if err != nil {
		return boot.Linux{}, err
	}
	image := boot.LiveImage{Kernel: assetPrefix + set.Kernel, Initramfs: assetPrefix + set.Initrd, Rootfs: assetPrefix + set.Rootfs}
	url := a.installURL(sign(key, m.MAC, view.Ticket))
	return boot.Installer(m, image, url, fleet.StaticNetwork(a.Config, view.Profile)), nil
}

func (a *Answers) discovery(catalog assets.Catalog, m boot.Machine) (boot.Linux, error) {
	const cure = "run `bootd assets import centos DIR`"
	choice := a.Config.Discovery.Image
	if set, ok := catalog.Pick(assets.CentOS, m.Arch, ""); ok && choice != config.ImageBuiltin {
		return boot.KickstartDiscovery(m, assetPrefix+set.Dir, len(a.Config.SSHKeys) > 0), nil
	}
	if choice == config.ImageKickstart {
		return boot.Linux{}, fmt.Errorf("there is no CentOS Stream image for %s: %s, or set `discovery.image: auto`", m.Arch.Linux(), cure)
	}
	image, err := a.Builtin.image()
	if err != nil {
		return boot.Linux{}, fmt.Errorf("there is no discovery image: %w", err)
	}
	if image.arch != m.Arch {
		return boot.Linux{}, fmt.Errorf("the built-in discovery image is for %s and this machine is %s: %s", image.arch.Linux(), m.Arch.Linux(), cure)
	}
	return boot.BuiltinDiscovery(m, assetPrefix+image.dir+"/"+builtinKernel, assetPrefix+image.dir+"/"+builtinInitrd), nil
}

// Announce implements http.Backend.
func (h HTTP) Announce(mac boot.MAC, client netip.Addr, a inventory.Announcement) (inventory.Standing, error) {
	return h.Fleet.Announce(mac, client, a)
}
