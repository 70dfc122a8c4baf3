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
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/timeline"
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
	h.count("http", "script")
	return h.script(mac, arch, client, h.ipxe())
}

func (h HTTP) ipxe() dialect {
	return dialect{toDisk: boot.DiskScript, start: func(l boot.Linux) string { return l.IPXE(h.URL()) }, ownScripts: true}
}

// Preview implements http.Backend. A client at the host's own address is the
// host, with another loader than iPXE. Any other is only looking.
//
// The address alone could not tell the two apart: behind a router and another
// DHCP server, the firmware may well get one that bootd has never seen.
func (h HTTP) Preview(mac boot.MAC, arch boot.Arch, client netip.Addr) (string, error) {
	h.count("http", "script")
	view, err := h.Fleet.Host(mac)
	if errors.Is(err, fleet.ErrNoHost) {
		view, err = h.Fleet.Meet(mac, "")
	}
	if errors.Is(err, fleet.ErrUnknown) {
		return boot.DiskScript, nil
	}
	if err != nil {
		return "", err
	}
	from, err := h.Fleet.Identify(view, client)
	if err == nil && (from.Tied() || client == view.LastAddress) {
		return h.script(mac, arch, client, h.ipxe())
	}
	return h.look(view, h.machine(view, mac, arch), client, h.ipxe(), cmp.Or(err, errNoLoader))
}

var (
	errNoLoader = fleet.Refuse("that script goes only to the machine's loader")
	errNoGuard  = fleet.Refuse("that script has no guard, and so goes only to the address at which discovery ran: " +
		"if this is the machine, reserve an address for it in your DHCP server")
)

// look answers a client that is not the host, for the given reason. It spends no
// order, does not move the host, and adds no step of a boot to the timeline.
func (a *Answers) look(view fleet.View, m boot.Machine, client netip.Addr, d dialect, why error) (string, error) {
	switch view.Plan {
	case boot.Disk, boot.Ignore:
		return d.toDisk, nil
	case boot.Discovery:
		return a.compose(view, m, d)
	}
	return "", a.deny(m.MAC, client, "its "+string(view.Plan)+" script", why)
}

func (a *Answers) machine(view fleet.View, mac boot.MAC, arch boot.Arch) boot.Machine {
	return boot.Machine{MAC: mac, Arch: cmp.Or(arch, view.Arch), Server: a.URL(), VLAN: a.config().Network.VLAN}
}

// script carries out a host's plan, so that iPXE and GRUB are under the same rules.
func (a *Answers) script(mac boot.MAC, arch boot.Arch, client netip.Addr, d dialect) (string, error) {
	view, err := a.Fleet.Meet(mac, "")
	if errors.Is(err, fleet.ErrUnknown) {
		return d.toDisk, nil
	}
	if err != nil {
		return "", err
	}
	from, err := a.Fleet.Identify(view, client)
	if err != nil {
		return a.look(view, a.machine(view, mac, arch), client, d, err)
	}
	switch {
	case view.Plan == boot.Disk:
		a.Fleet.Note(mac, timeline.KindToDisk, "fetched its script, and was left to its disk")
		return d.toDisk, nil
	case view.Plan == boot.Ignore:
		a.Fleet.Note(mac, timeline.KindIgnored, "fetched its script, and was ignored")
		return d.toDisk, nil
	case !from.Tied() && view.Host.Inventory == nil:
		view.Plan = boot.Discovery // The guard will have to match what that finds.
	case !from.Tied() && view.Plan == boot.Custom && client != view.LastAddress:
		return "", a.deny(mac, client, "its custom script", errNoGuard)
	}
	text, err := a.compose(view, a.machine(view, mac, arch), d)
	if err != nil {
		a.Fleet.Note(mac, timeline.KindNoScript, err.Error())
		return "", err
	}
	a.locate(view, from)
	a.Fleet.Restarted(view)
	a.Fleet.Note(mac, timeline.KindScript, "fetched its "+string(view.Plan)+" script")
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
	_, err := a.Fleet.Send(context.Background(), view.MAC(), host.Launch{Hash: view.Ticket.Hash, Outdated: view.Site.Outdated(view.Profile)})
	return view.Profile.Script, err
}

// linux gives discovery, an erase or the installer, with the site's kernel arguments and
// then the profile's.
func (a *Answers) linux(view fleet.View, m boot.Machine) (linux boot.Linux, err error) {
	switch view.Plan {
	case boot.Install:
		linux, err = a.installer(view, m)
	case boot.Erase:
		linux, err = a.eraser(view, m)
	default:
		linux, err = a.discovery(view.Site.Assets, m)
	}
	if err != nil {
		return boot.Linux{}, err
	}
	extra := a.config().KernelArgs
	if view.Profile != nil {
		extra = slices.Concat(extra, view.Profile.KernelArgs)
	}
	return linux.With(extra...)
}

func (a *Answers) installer(view fleet.View, m boot.Machine) (boot.Linux, error) {
	set, err := view.Site.Image(m.Arch)
	if err != nil {
		return boot.Linux{}, err
	}
	key, err := a.Store.Key()
	if err != nil {
		return boot.Linux{}, err
	}
	image := boot.LiveImage{Kernel: assetPrefix + set.Kernel, Initramfs: assetPrefix + set.Initrd, Rootfs: assetPrefix + set.Rootfs}
	url := a.installURL(sign(key, claim{MAC: m.MAC, ARM64: m.Arch == boot.ARM64, Ticket: view.Ticket}))
	network := view.Site.Network(view.Profile, m.MAC, view.Host.Inventory)
	if view.Site.BootstrapsInPlace(view.Profile) {
		// Most of a single node's config is made on the machine, so its agent serves it.
		return boot.InstallerWithConfig(m, image, url, "http://"+inventory.UnsealAddress+"/config.ign", network), nil
	}
	return boot.Installer(m, image, url, network), nil
}

func (a *Answers) discovery(catalog assets.Catalog, m boot.Machine) (boot.Linux, error) {
	cure := "run `bootd assets fetch centos --arch " + m.Arch.Linux() + "` or `bootd assets import centos DIR`"
	choice := a.config().Discovery.Image
	if set, ok := catalog.Pick(assets.CentOS, m.Arch, ""); ok && choice != config.ImageBuiltin {
		return boot.KickstartDiscovery(m, assetPrefix+set.Dir, len(a.config().SSHKeys) > 0), nil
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
func (h HTTP) Expects(client netip.Addr) bool {
	host, _ := h.Fleet.BriefAt(client)
	return host.HasProfile
}

// Announce implements http.Backend.
func (h HTTP) Announce(mac boot.MAC, client netip.Addr, a inventory.Announcement) (inventory.Standing, error) {
	h.count("http", "announce")
	view, err := h.Fleet.Meet(mac, "")
	if errors.Is(err, fleet.ErrUnknown) {
		return inventory.Standing{}, &http.Refusal{Status: nethttp.StatusForbidden, Reason: fmt.Sprintf("this machine is not served, as %v: %s", err, fleet.UnknownCure(mac))}
	}
	if err != nil {
		return inventory.Standing{}, err
	}
	from, err := h.Fleet.Identify(view, client)
	if err != nil {
		return inventory.Standing{}, h.deny(mac, client, "its state in discovery", err)
	}
	return h.Agents.Announce(view, mac, from, a), nil
}
