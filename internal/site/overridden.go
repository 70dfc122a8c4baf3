package site

import (
	"fmt"
	"path"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_6/types"

	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

// entry is the path of a file that an Ignition config writes, or corePassword.
// A unit and a drop-in count as their files.
type entry string

const corePassword entry = "the password of core"

const unitDir = "/etc/systemd/system/"

// entriesOf lists what a config writes.
func entriesOf(parsed types.Config) (entries []entry) {
	for _, file := range parsed.Storage.Files {
		entries = append(entries, entry(file.Path))
	}
	for _, link := range parsed.Storage.Links {
		entries = append(entries, entry(link.Path))
	}
	for _, unit := range parsed.Systemd.Units {
		if unit.Contents != nil {
			entries = append(entries, entry(unitDir+unit.Name))
		}
		for _, dropin := range unit.Dropins {
			entries = append(entries, entry(unitDir+unit.Name+".d/"+dropin.Name))
		}
	}
	for _, user := range parsed.Passwd.Users {
		if user.Name == "core" && util.NotEmpty(user.PasswordHash) {
			entries = append(entries, corePassword)
		}
	}
	return entries
}

// operatorEntries is what the machine config operator's own templates write on
// bare metal, in OKD 4.19 and later. Its helper scripts are left out.
var operatorEntries = map[entry]bool{
	corePassword: true,

	"/etc/NetworkManager/conf.d/01-ipv6.conf":                              true,
	"/etc/NetworkManager/conf.d/20-keyfiles.conf":                          true,
	"/etc/NetworkManager/conf.d/sdn.conf":                                  true,
	"/etc/containers/policy.json":                                          true,
	"/etc/containers/registries.conf":                                      true,
	"/etc/containers/storage.conf":                                         true,
	"/etc/crio/crio.conf.d/00-default":                                     true,
	"/etc/kubernetes/cloud.conf":                                           true,
	"/etc/kubernetes/kubeconfig":                                           true,
	"/etc/kubernetes/kubelet.conf":                                         true,
	"/etc/mco/proxy.env":                                                   true,
	"/etc/modules-load.d/iptables.conf":                                    true,
	"/etc/nmstate/nmstate.conf":                                            true,
	"/etc/node-sizing-enabled.env":                                         true,
	"/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt": true,
	"/etc/sysctl.d/arp.conf":                                               true,
	"/etc/sysctl.d/enable-userfaultfd.conf":                                true,
	"/etc/sysctl.d/gc-thresh.conf":                                         true,
	"/etc/sysctl.d/inotify.conf":                                           true,
	"/etc/sysctl.d/vm-max-map.conf":                                        true,
	"/usr/local/bin/configure-ovs.sh":                                      true,
	"/var/lib/kubelet/config.json":                                         true,

	unitDir + "NetworkManager-clean-initrd-state.service": true,
	unitDir + "crio.service.d/10-mco-default-env.conf":    true,
	unitDir + "kubelet-auto-node-size.service":            true,
	unitDir + "kubelet-dependencies.target":               true,
	unitDir + "kubelet.service":                           true,
	unitDir + "kubelet.service.d/10-mco-default-env.conf": true,
	unitDir + "kubelet.service.d/20-logging.conf":         true,
	unitDir + "kubens.service":                            true,
	unitDir + "machine-config-daemon-firstboot.service":   true,
	unitDir + "machine-config-daemon-pull.service":        true,
	unitDir + "mtu-migration.service":                     true,
	unitDir + "nmstate-configuration.service":             true,
	unitDir + "nmstate.service":                           true,
	unitDir + "node-valid-hostname.service":               true,
	unitDir + "nodeip-configuration.service":              true,
	unitDir + "ovs-configuration.service":                 true,
}

// warnOverridden warns of each part of a host's config that the cluster will
// replace. Ignition merges what it fetches from the machine config server over
// the config that bootd serves, and the machine config daemon then resets the
// password. v is the version of s that the host gets.
func (b *builder) warnOverridden(h *candidate, s *source, v *version) {
	served, ok := b.served[h.clusterDir][h.Role]
	if !ok {
		return
	}
	for _, e := range v.entries {
		owner, named := served.owners[e]
		if !named && !operatorEntries[e] {
			continue
		}
		message := fmt.Sprintf("%s will be replaced by the cluster's machine config operator: set it in a MachineConfig in manifests/ instead", e)
		if named {
			message = fmt.Sprintf("%s will be replaced by the MachineConfig %s: set it only there, in manifests/",
				yamlfile.Printable(string(e), 200), yamlfile.Show(owner))
		}
		b.note(h, profiles.Fault{File: s.file, Line: s.lineOf(e), Message: message}, true)
	}
}

// lineOf gives the line that seems to set an entry, or 0.
func (s *source) lineOf(e entry) int {
	words := []string{string(e), path.Base(string(e))}
	if e == corePassword {
		words = []string{"password_hash", "passwordHash"}
	}
	text := s.text
	if s.kind == ignitionFile {
		text = s.kept.data
	}
	for _, word := range words {
		line := lineOf(text, word)
		if line > 0 {
			return line
		}
	}
	return 0
}
