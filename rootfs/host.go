package rootfs

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	ignerrors "github.com/coreos/ignition/v2/config/shared/errors"
	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_2"
	"github.com/coreos/ignition/v2/config/v3_3"
	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/ignition/v2/config/v3_6"
	"github.com/coreos/ignition/v2/config/validate"
	"github.com/coreos/vcontext/report"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/profiles"
)

// Host describes the installed system of one host.
type Host struct {
	// Role is the role's file from the cluster directory, or nil.
	Role      []byte
	Fragments []profiles.Fragment
	Hostname  string
	// MAC is that of the NIC that booted.
	MAC boot.MAC
	// Network is the zero value for DHCP. Each member of its bond needs a MAC.
	Network boot.Network
	// NodeNetworks are those in which kubelet should take its address, if any are known.
	NodeNetworks []netip.Prefix
	SSHKeys      []string
	// HostKey is the zero value for a host that makes its own.
	HostKey HostKey
	// Resolver is nil but for a single node.
	Resolver *Resolver
}

// HostKey is an ed25519 key of sshd, as the text of its two files.
type HostKey struct {
	Private, Public string
}

// hostKeyPath is where sshd-keygen@ed25519.service makes a key unless there is one.
const hostKeyPath = "/etc/ssh/ssh_host_ed25519_key"

func isHostKey(path string) bool { return path == hostKeyPath || path == hostKeyPath+".pub" }

// BringsHostKey reports whether a fragment has either file of the ed25519 host key.
func (h Host) BringsHostKey() bool {
	type node struct{ Path string }
	return slices.ContainsFunc(h.Fragments, func(fragment profiles.Fragment) bool {
		var config struct {
			Storage struct{ Files, Links []node }
		}
		_ = json.Unmarshal(fragment.JSON, &config) // The merge reports a broken one.
		return slices.ContainsFunc(slices.Concat(config.Storage.Files, config.Storage.Links), func(n node) bool { return isHostKey(n.Path) })
	})
}

// specs holds the merge of each spec 3.x, by minor version.
var specs = map[int64]func([]profiles.Fragment) ([]byte, error){
	2: merger(v3_2.ParseCompatibleVersion, v3_2.Merge),
	3: merger(v3_3.ParseCompatibleVersion, v3_3.Merge),
	4: merger(v3_4.ParseCompatibleVersion, v3_4.Merge),
	5: merger(v3_5.ParseCompatibleVersion, v3_5.Merge),
	6: merger(v3_6.ParseCompatibleVersion, v3_6.Merge),
}

// HostConfig gives a host's Ignition config as one file: the role's, then the
// hostname, keys and network, then each fragment, with later parts winning.
// At the first boot, what the machine config server sends wins over all of them.
// Its spec is the newest among the parts and at least 3.2, since an image
// finds out that a spec is too new only after its disk was written.
func HostConfig(host Host) ([]byte, error) {
	layers, err := host.layers("the role's file in cluster/", "the host's name, keys and network")
	if err != nil {
		return nil, err
	}
	return merge(layers)
}

// layers gives the configs to merge, from the bottom up.
func (h Host) layers(roleName, settingsName string) ([]profiles.Fragment, error) {
	settings, err := h.settings()
	if err != nil {
		return nil, err
	}
	var layers []profiles.Fragment
	if h.Role != nil {
		layers = append(layers, profiles.Fragment{File: roleName, JSON: h.Role})
	}
	layers = append(layers, profiles.Fragment{File: settingsName, JSON: settings})
	for _, fragment := range h.Fragments {
		layers = append(layers, fragment.Whole())
	}
	return layers, nil
}

func merge(parts []profiles.Fragment) ([]byte, error) {
	var minor int64
	for _, part := range parts {
		version, report, err := util.GetConfigVersion(part.JSON)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", part.File, explain(report, err))
		}
		if version.Major != 3 || version.PreRelease != "" || specs[max(version.Minor, 2)] == nil {
			return nil, fmt.Errorf("%s: Ignition spec %q is not supported: use 3.0.0 to 3.6.0", part.File, version.String())
		}
		if replaces(part.JSON) {
			return nil, fmt.Errorf("%s: ignition.config.replace would discard the rest of the host's config: use ignition.config.merge", part.File)
		}
		minor = max(minor, version.Minor)
	}
	return specs[minor](parts)
}

func (h Host) settings() ([]byte, error) {
	config := newConfig(h.SSHKeys)
	if h.Hostname != "" {
		config.Storage.Files = append(config.Storage.Files, file("/etc/hostname", 0o644, dataURL(h.Hostname+"\n")))
	}
	if h.HostKey != (HostKey{}) {
		// sshd ignores a key that others can read.
		config.Storage.Files = append(config.Storage.Files,
			file(hostKeyPath, 0o600, dataURL(h.HostKey.Private)), file(hostKeyPath+".pub", 0o644, dataURL(h.HostKey.Public)))
	}
	if len(h.NodeNetworks) > 0 {
		config.Storage.Files = append(config.Storage.Files, file("/etc/default/nodeip-configuration", 0o644, dataURL(nodeIPHint(h.NodeNetworks))))
	}
	if len(h.Network.NTP) > 0 {
		chrony := "driftfile /var/lib/chrony/drift\nmakestep 1.0 3\nrtcsync\n"
		for _, server := range h.Network.NTP {
			chrony += "server " + server.String() + " iburst\n"
		}
		config.Storage.Files = append(config.Storage.Files, file("/etc/chrony.conf", 0o644, dataURL(chrony)))
	}
	if h.Resolver != nil {
		h.Resolver.addTo(&config)
	}
	connections, err := connections(h.MAC, h.Network)
	if err != nil {
		return nil, err
	}
	for _, c := range connections {
		// NetworkManager ignores a keyfile that others can read.
		config.Storage.Files = append(config.Storage.Files, file(c.path(), 0o600, dataURL(c.keyfile())))
	}
	return json.Marshal(config)
}

// nodeIPHint is for nodeip-configuration.service of openshift/machine-config-operator,
// which otherwise follows the default route, on whichever NIC that is. A hint must
// not be a node's own address, so it is the network's.
func nodeIPHint(networks []netip.Prefix) string {
	var hints []string
	for _, network := range networks {
		hints = append(hints, network.Addr().String())
	}
	return "NODEIP_HINT=" + strings.Join(hints, " ") + "\n"
}

func replaces(config []byte) bool {
	var head struct {
		Ignition struct {
			Config struct{ Replace struct{ Source *string } }
		}
	}
	return json.Unmarshal(config, &head) == nil && head.Ignition.Config.Replace.Source != nil
}

// merger validates after each part, so that a clash is blamed on the part
// that brings it.
func merger[C any](parse func([]byte) (C, report.Report, error), merge func(parent, child C) C) func([]profiles.Fragment) ([]byte, error) {
	return func(parts []profiles.Fragment) ([]byte, error) {
		var merged C
		for i, part := range parts {
			config, report, err := parse(part.JSON)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", part.File, explain(report, err))
			}
			if i == 0 {
				merged = config
				continue
			}
			merged = merge(merged, config)
			if report := validate.ValidateWithContext(merged, nil); report.IsFatal() {
				return nil, fmt.Errorf("%s clashes with the configs under it: %w", part.File, explain(report, ignerrors.ErrInvalid))
			}
		}
		return json.Marshal(merged)
	}
}

// explain prefers the report's first fault to Ignition's "config is not valid".
func explain(r report.Report, err error) error {
	for _, entry := range r.Entries {
		if !entry.Kind.IsFatal() {
			continue
		}
		if entry.Context.Len() == 0 {
			return errors.New(entry.Message)
		}
		return fmt.Errorf("%s: %s", entry.Context, entry.Message)
	}
	return err
}
