package rootfs

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"github.com/coreos/ignition/v2/config/v3_2/types"

	"github.com/bootd/bootd/internal/agent"
)

// On CoreOS /usr/local lies in the writable /var, and SELinux lets systemd
// start what Ignition puts in its bin.
const liveAgent = "/usr/local/bin/inventory-agent"

// The agent reboots by itself. FailureAction covers an agent that crashes; it
// needs no job, so the installer's irreversible emergency.target cannot stop it.
const guardUnit = `[Unit]
Description=Ask bootd before the disk is written
Wants=network-online.target
After=network-online.target coreos-installer-pre.target
Before=coreos-installer.service
FailureAction=reboot-force

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=` + liveAgent + ` guard
StandardOutput=journal+console
StandardError=journal+console

[Install]
RequiredBy=coreos-installer.service
`

// The installer asks for its config again until this unit listens, and would do so
// for ever if the agent crashed. The agent's mode is left to fill in.
const unsealUnit = `[Unit]
Description=Give the installer its config
Requires=bootd-guard.service
After=bootd-guard.service
Before=coreos-installer.service
FailureAction=reboot-force

[Service]
ExecStart=` + liveAgent + ` %s
StandardOutput=journal+console
StandardError=journal+console

[Install]
WantedBy=coreos-installer.service
`

// ExecStopPost ends before OnFailure starts, and its timeout has to outlast
// the agent's retries.
const resultDropin = `[Unit]
FailureAction=reboot-force

[Service]
ExecStopPost=-` + liveAgent + ` result
TimeoutStopSec=10min
`

// assemblyRules are the udev rules that start each RAID array and volume group
// that they find. An array would resync before the guard has looked, and would
// hold its disks so that neither the guard nor coreos-installer could open them.
// An empty file of the same name in /etc takes a rule's place.
var assemblyRules = []string{"64-md-raid-assembly.rules", "65-md-incremental.rules", "69-dm-lvm.rules", "69-dm-lvm-metad.rules"}

// Live describes the live system of one install.
type Live struct {
	// InstallURL is the install's signed URL.
	InstallURL string
	// AgentURL serves the agent for the machine's architecture.
	AgentURL    string
	AgentSHA512 [64]byte
	SSHKeys     []string
	// InPlace is true for a host that bootstraps in place. Its live system then takes
	// Hostname, by which etcd knows the node.
	InPlace  bool
	Hostname string
}

// LiveConfig gives the Ignition config that runs the agent before and after
// coreos-installer. It leaves /etc/coreos/installer.d alone, since any file
// there stops older installers from passing network settings to the first boot.
func LiveConfig(live Live) ([]byte, error) {
	for _, address := range []string{live.InstallURL, live.AgentURL} {
		if u, err := url.Parse(address); err != nil || u.Host == "" {
			return nil, errors.New("the live config needs absolute URLs")
		}
	}
	program := file(liveAgent, 0o755, live.AgentURL)
	program.Contents.Verification.Hash = new("sha512-" + hex.EncodeToString(live.AgentSHA512[:]))

	config := newConfig(live.SSHKeys)
	config.Storage.Files = []types.File{program, file(agent.InstallURLFile, 0o600, dataURL(live.InstallURL+"\n"))}
	for _, name := range assemblyRules {
		config.Storage.Files = append(config.Storage.Files, file("/etc/udev/rules.d/"+name, 0o644, dataURL("")))
	}
	mode := "unseal"
	if live.InPlace {
		mode = "merge"
		config.Storage.Files = append(config.Storage.Files, file("/etc/hostname", 0o644, dataURL(live.Hostname+"\n")))
		config.Systemd.Units = []types.Unit{{Name: "bootd-bootstrap.service", Enabled: new(true), Contents: new(bootstrapUnit)}}
	}
	config.Systemd.Units = append(config.Systemd.Units, []types.Unit{
		{Name: "bootd-guard.service", Enabled: new(true), Contents: new(guardUnit)},
		{Name: "coreos-installer.service", Dropins: []types.Dropin{{Name: "bootd-result.conf", Contents: new(resultDropin)}}},
		{Name: "bootd-unseal.service", Enabled: new(true), Contents: new(fmt.Sprintf(unsealUnit, mode))},
	}...)
	return json.Marshal(config)
}

// newConfig starts a config in the spec that openshift-install writes, which
// every image that OKD boots can read.
func newConfig(sshKeys []string) types.Config {
	config := types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}
	core := types.PasswdUser{Name: "core"}
	for _, key := range authorizedKeys(sshKeys) {
		core.SSHAuthorizedKeys = append(core.SSHAuthorizedKeys, types.SSHAuthorizedKey(key))
	}
	if len(core.SSHAuthorizedKeys) > 0 {
		config.Passwd.Users = []types.PasswdUser{core}
	}
	return config
}

func file(path string, mode int, source string) types.File {
	return types.File{
		Node: types.Node{Path: path, Overwrite: new(true)},
		FileEmbedded1: types.FileEmbedded1{
			Mode: &mode,
			// Left out, the compression would be inherited in a merge.
			Contents: types.Resource{Source: &source, Compression: new("")},
		},
	}
}

func dataURL(text string) string {
	return "data:;base64," + base64.StdEncoding.EncodeToString([]byte(text))
}
