package answer

import (
	"cmp"
	"context"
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
func (h HTTP) Script(ctx context.Context, mac boot.MAC, arch boot.Arch, client netip.Addr) (string, error) {
	view, err := h.Fleet.Meet(mac, "")
	if err != nil {
		return "", err
	}
	if !view.Plan.FromNetwork() {
		h.Fleet.Note(mac, host.KindNoOffer, "fetched its script, and was left to its disk")
		return boot.DiskScript, nil
	}
	linux, err := h.linux(ctx, view, boot.Machine{MAC: mac, Arch: cmp.Or(arch, view.Arch), Server: h.URL()}, client)
	if err != nil {
		h.Fleet.Note(mac, host.KindNoScript, err.Error())
		return "", err
	}
	if len(view.Leased) == 0 {
		h.Fleet.Locate(mac, client)
	}
	h.Fleet.Note(mac, host.KindScript, fmt.Sprintf("fetched its %s script", view.Plan))
	return linux.IPXE(h.URL()), nil
}

// linux gives the kernel that carries out a host's plan.
func (a *Answers) linux(ctx context.Context, view fleet.View, m boot.Machine, client netip.Addr) (boot.Linux, error) {
	if view.Plan == boot.Discovery {
		return a.discovery(ctx, view.Site.Assets, m)
	}
	if len(view.Leased) > 0 && !slices.Contains(view.Leased, client) {
		return boot.Linux{}, &http.Refusal{
			Status: nethttp.StatusForbidden,
			Reason: fmt.Sprintf("%s asked for the install script, which goes only to the address that this host has leased", client),
		}
	}
	set, ok := view.Site.Assets.Newest(assets.SCOS, m.Arch)
	if !ok {
		return boot.Linux{}, fmt.Errorf("there is no SCOS image for %s: run `bootd assets import scos DIR`", m.Arch.Linux())
	}
	key, err := a.Fleet.Key()
	if err != nil {
		return boot.Linux{}, err
	}
	image := boot.LiveImage{Kernel: assetPrefix + set.Kernel, Initramfs: assetPrefix + set.Initrd, Rootfs: assetPrefix + set.Rootfs}
	url := a.installURL(sign(key, m.MAC, view.Ticket))
	return boot.Installer(m, image, url, fleet.StaticNetwork(a.Config, view.Profile)), nil
}

func (a *Answers) discovery(ctx context.Context, catalog assets.Catalog, m boot.Machine) (boot.Linux, error) {
	const cure = "run `bootd assets import centos DIR`"
	choice := a.Config.Discovery.Image
	if set, ok := catalog.Newest(assets.CentOS, m.Arch); ok && choice != config.ImageBuiltin {
		return boot.KickstartDiscovery(m, assetPrefix+set.Dir, len(a.Config.SSHKeys) > 0), nil
	}
	if choice == config.ImageKickstart {
		return boot.Linux{}, fmt.Errorf("there is no CentOS Stream image for %s: %s, or set `discovery.image: auto`", m.Arch.Linux(), cure)
	}
	image, err := a.Builtin.image(ctx)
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
