package answer

import (
	"runtime"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/power"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/turn"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/rootfs"
)

// merging limits the configs that are merged at once, as each takes much memory.
var merging = make(chan struct{}, runtime.GOMAXPROCS(0))

// hostConfig makes the config that a go-ahead would freeze, encrypted. That is slow,
// so it is done before the guard's step, and under no lock.
func (a *Answers) hostConfig(v fleet.View, c claim, inv *inventory.Inventory) host.Config {
	if v.Profile == nil {
		return host.Config{}
	}
	endTurn := turn.HTTP.TakeAhead()
	defer endTurn()
	config := host.Config{Hash: v.Ticket.Hash, Mirror: a.mirrorPaths(v, inv)}
	parts, hostKey, err := a.ignitionParts(v, site.Machine{Booted: c.MAC, Arch: c.arch(), Inventory: inv, Mirror: config.Mirror})
	if err == nil {
		merging <- struct{}{}
		defer func() { <-merging }()
		config.JSON, err = rootfs.HostConfig(parts)
		config.SSHKey = hostKey
	}
	key, _ := a.Store.Key() // It has verified the claim, and stays while the store is down.
	config.JSON = store.Encrypt(key, config.JSON)
	// The files are looked at last, as an edit may come during the merge.
	config.Err, config.Outdated = err, v.Site.Outdated(v.Profile)
	return config
}

// decryptConfig gives the plain text of a config that a go-ahead froze.
func (a *Answers) decryptConfig(encrypted []byte) ([]byte, error) {
	key, err := a.Store.Key()
	if err != nil {
		return nil, err
	}
	config, err := store.Decrypt(key, encrypted)
	if err != nil {
		return nil, errBadSecret
	}
	return config, nil
}

// mirrorPaths gives nil unless the host has `mirror: true`, and two disks for it.
func (a *Answers) mirrorPaths(v fleet.View, inv *inventory.Inventory) []string {
	if !v.Profile.Disk.Mirror || inv == nil {
		return nil
	}
	h, w, err := a.Fleet.Planning(v.MAC())
	if err != nil {
		return nil
	}
	return host.MirrorPaths(h, inv, w)
}

// ignitionParts makes a new SSH host key each time, unless the host's own files
// have one. hostKey is the new key's fingerprint, or "".
func (a *Answers) ignitionParts(v fleet.View, m site.Machine) (parts rootfs.Host, hostKey string, err error) {
	if len(v.Leased) > 0 {
		m.Leased = v.Leased[0]
	}
	parts, err = v.Site.IgnitionParts(v.Profile, m)
	// Without a key, which is a standing problem, the host is installed all the same.
	if key, missing := a.SSHKey(); missing == nil {
		parts.SSHKeys = append(slices.Clip(parts.SSHKeys), strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key.PublicKey())))+" bootd")
	}
	if err != nil || parts.BringsHostKey() {
		return parts, "", err
	}
	private, public, err := power.NewKey()
	if err != nil {
		return parts, "", err
	}
	parts.HostKey = rootfs.HostKey{Private: string(private), Public: string(ssh.MarshalAuthorizedKey(public))}
	return parts, ssh.FingerprintSHA256(public), nil
}

// Explain gives the config that an install of a host would get now, with its
// secrets hidden.
func (a *Answers) Explain(v fleet.View) (rootfs.Explanation, error) {
	if v.Profile == nil || !v.Profile.Role.Installs() {
		return rootfs.Explanation{}, fleet.Refuse("%s has no role to install, and so no Ignition config: see `bootd assign`", v.MAC())
	}
	inv := v.Host.Inventory
	parts, _, err := a.ignitionParts(v, site.Machine{Booted: v.Booted, Arch: v.Arch, Inventory: inv, Mirror: a.mirrorPaths(v, inv)})
	if err != nil {
		return rootfs.Explanation{}, err
	}
	return rootfs.Explain(parts, v.Site.RoleFile(v.Profile.Role))
}
