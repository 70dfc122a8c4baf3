package answer

import (
	"cmp"
	"context"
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

// dialect is a loader's language.
type dialect struct {
	toDisk string
	start  func(boot.Linux) string
	// ownScripts is true for the language of a profile's x.ipxe.
	ownScripts bool
}

// Script implements http.Backend.
func (h HTTP) Script(mac boot.MAC, arch boot.Arch, client netip.Addr) (string, error) {
	return h.script(mac, arch, client, dialect{boot.DiskScript, func(l boot.Linux) string { return l.IPXE(h.URL()) }, true})
}

// script carries out a host's plan, so that iPXE and GRUB are under the same rules.
func (a *Answers) script(mac boot.MAC, arch boot.Arch, client netip.Addr, d dialect) (string, error) {
	view, err := a.Fleet.Meet(mac, "")
	if err != nil {
		return "", err
	}
	switch {
	case view.Plan == boot.Disk:
		a.Fleet.Note(mac, host.KindToDisk, "fetched its script, and was left to its disk")
		return d.toDisk, nil
	case view.Plan == boot.Ignore:
		a.Fleet.Note(mac, host.KindIgnored, "fetched its script, and was ignored")
		return d.toDisk, nil
	case view.Plan != boot.Discovery && len(view.Leased) > 0 && !slices.Contains(view.Leased, client):
		reason := fmt.Sprintf("%s asked for the install script, which goes only to the address that this host has leased", client)
		a.Fleet.Note(mac, host.KindDenied, reason)
		return "", &http.Refusal{Status: nethttp.StatusForbidden, Reason: reason}
	}
	text, err := a.compose(view, boot.Machine{MAC: mac, Arch: cmp.Or(arch, view.Arch), Server: a.URL(), VLAN: a.Config.Network.VLAN}, d)
	if err != nil {
		a.Fleet.Note(mac, host.KindNoScript, err.Error())
		return "", err
	}
	if len(view.Leased) == 0 && view.LastAddress != client {
		a.Fleet.Locate(mac, client)
	}
	a.Fleet.Note(mac, host.KindScript, "fetched its "+string(view.Plan)+" script")
	return text, nil
}

func (a *Answers) compose(view fleet.View, m boot.Machine, d dialect) (string, error) {
	if view.Plan != boot.Custom {
		linux, err := a.linux(view, m)
		return d.start(linux), err
	}
	if !d.ownScripts {
		return "", errors.New("its own script is for iPXE, which Secure Boot does not start: turn Secure Boot off for this host")
	}
	// The order is spent whether or not the client stays for the answer.
	return view.Profile.Script, a.Fleet.Launch(context.Background(), m.MAC, view.Ticket.Hash)
}

// linux gives discovery or the installer, with the site's kernel arguments and
// then the profile's.
func (a *Answers) linux(view fleet.View, m boot.Machine) (linux boot.Linux, err error) {
	if view.Plan == boot.Install {
		linux, err = a.installer(view, m)
	} else {
		linux, err = a.discovery(view.Site.Assets, m)
	}
	if err != nil {
		return boot.Linux{}, err
	}
	extra := a.Config.KernelArgs
	if view.Profile != nil {
		extra = slices.Concat(extra, view.Profile.KernelArgs)
	}
	return linux.With(extra...)
}

func (a *Answers) installer(view fleet.View, m boot.Machine) (boot.Linux, error) {
	set, err := fleet.Image(a.Config, view.Site, m.Arch)
	if err != nil {
		return boot.Linux{}, err
	}
	key, err := a.Fleet.Key()
	if err != nil {
		return boot.Linux{}, err
	}
	image := boot.LiveImage{Kernel: assetPrefix + set.Kernel, Initramfs: assetPrefix + set.Initrd, Rootfs: assetPrefix + set.Rootfs}
	url := a.installURL(sign(key, claim{MAC: m.MAC, ARM64: m.Arch == boot.ARM64, Ticket: view.Ticket}))
	return boot.Installer(m, image, url, fleet.Network(a.Config, view.Profile, m.MAC, view.Host.Inventory)), nil
}

func (a *Answers) discovery(catalog assets.Catalog, m boot.Machine) (boot.Linux, error) {
	cure := "run `bootd assets fetch centos --arch " + m.Arch.Linux() + "` or `bootd assets import centos DIR`"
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

// Expects implements http.Backend.
func (h HTTP) Expects(client netip.Addr) bool { return h.Fleet.HasProfileAt(client) }

// Announce implements http.Backend.
func (h HTTP) Announce(mac boot.MAC, client netip.Addr, a inventory.Announcement) (inventory.Standing, error) {
	return h.Fleet.Announce(mac, client, a)
}
