package rootfs

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_2/types"

	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

// The bootstrap comes before the guard, and so before all that writes a disk.
const bootstrapUnit = `[Unit]
Description=Bootstrap the cluster in memory
Wants=network-online.target
After=network-online.target coreos-installer-pre.target
Before=bootd-guard.service
FailureAction=reboot-force

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=` + liveAgent + ` bootstrap
StandardOutput=journal+console
StandardError=journal+console

[Install]
RequiredBy=bootd-guard.service
`

const (
	unitDir = "/etc/systemd/system"
	// unguardedUnit is openshift-install's own write, which never looks at the disk.
	unguardedUnit = "install-to-disk.service"
	maxFileBytes  = 64 << 20
)

// BootstrapFiles gives what the agent unpacks of a valid bootstrap-in-place config:
// its files and units, but for the unit that writes the disk. Nothing is enabled.
func BootstrapFiles(config []byte) ([]inventory.File, error) {
	c := profiles.Outline(config)
	storage, others := c.Storage, c.Ignition.Config
	if len(storage.Disks)+len(storage.Raid)+len(storage.Filesystems)+len(storage.Luks)+len(storage.Links)+len(others.Merge) > 0 || others.Replace.Source != nil {
		return nil, errors.New("has disks, links or other configs, and bootd unpacks only files and units: put those in the host's Butane file")
	}
	var files []inventory.File
	for _, f := range storage.Files {
		mode := uint32(*cmp.Or(f.Mode, new(0o644)))
		for i, resource := range slices.Insert(f.Append, 0, f.Contents) {
			data, err := profiles.Inline(resource, maxFileBytes)
			if err != nil {
				return nil, fmt.Errorf("%q: %w: put the file's contents in the config", f.Path, err)
			}
			files = append(files, inventory.File{Path: f.Path, Mode: mode, Data: data, Append: i > 0 || resource.Source == nil})
		}
	}
	for _, unit := range c.Systemd.Units {
		if unit.Contents != nil && unit.Name != unguardedUnit {
			files = append(files, inventory.File{Path: path.Join(unitDir, unit.Name), Mode: 0o644, Data: []byte(*unit.Contents)})
		}
		for _, dropin := range unit.Dropins {
			if dropin.Contents != nil {
				files = append(files, inventory.File{Path: path.Join(unitDir, unit.Name+".d", dropin.Name), Mode: 0o644, Data: []byte(*dropin.Contents)})
			}
		}
	}
	if files == nil {
		return nil, errors.New("has no files: copy it again from the directory of openshift-install")
	}
	return files, nil
}

// Resolver is the DNS server of a single node, which answers for the cluster's
// names so that the node needs no other server for them.
type Resolver struct {
	Address netip.Addr
	// Domain is <name>.<base domain>, and AppsDomain may be empty.
	Domain, AppsDomain string
	// Forwarders get all other names.
	Forwarders []netip.Addr
}

const (
	resolverConfig = "/etc/dnsmasq.d/single-node.conf"
	resolverUnit   = `[Unit]
Description=Resolve the cluster's names on its only node
After=network.target
Before=kubelet.service crio.service

[Service]
ExecStart=/usr/sbin/dnsmasq --keep-in-foreground --conf-file=` + resolverConfig + `
Restart=always

[Install]
WantedBy=multi-user.target
`
)

// addTo runs dnsmasq, as the assisted installer does for a single node
// (assisted-service, internal/network/manifests_generator.go). It listens on the
// node's address, since the cluster's DNS pods use the node's resolv.conf.
func (r *Resolver) addTo(config *types.Config) {
	dnsmasq := fmt.Sprintf("listen-address=%s\nbind-dynamic\nno-resolv\n", r.Address)
	names := []string{"api." + r.Domain, "api-int." + r.Domain, "apps." + r.Domain}
	if r.AppsDomain != "" {
		names = append(names, r.AppsDomain)
	}
	for _, name := range names {
		// Without local=, a question for IPv6 would wait for a forwarder.
		dnsmasq += fmt.Sprintf("address=/%[1]s/%[2]s\nlocal=/%[1]s/\n", name, r.Address)
	}
	servers := []string{r.Address.String()}
	for _, forwarder := range r.Forwarders {
		dnsmasq += fmt.Sprintf("server=%s\n", forwarder)
		servers = append(servers, forwarder.String())
	}
	manager := fmt.Sprintf("[global-dns]\nsearches=%s\n\n[global-dns-domain-*]\nservers=%s\n", r.Domain, strings.Join(servers, ","))
	config.Storage.Files = append(config.Storage.Files,
		file(resolverConfig, 0o644, dataURL(dnsmasq)), file("/etc/NetworkManager/conf.d/single-node.conf", 0o644, dataURL(manager)))
	config.Systemd.Units = append(config.Systemd.Units, types.Unit{Name: "dnsmasq.service", Enabled: new(true), Contents: new(resolverUnit)})
}
