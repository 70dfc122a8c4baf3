package prepare

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/internal/power"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

const keysMachineConfig = `apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 99-%[1]s-bootd-ssh
  labels:
    machineconfiguration.openshift.io/role: %[1]s
spec:
  config:
    ignition:
      version: 3.2.0
    passwd:
      users:
      - name: core
        sshAuthorizedKeys: [%[2]s]
`

// sshKeys gives the operator's public keys, and then bootd's own.
func (j Job) sshKeys() ([]string, error) {
	key, err := power.LoadKey(filepath.Join(j.Dir, "state", "ssh.key"))
	if err != nil {
		return nil, err
	}
	own := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key.PublicKey())))
	return append(slices.Clone(j.Config.SSHKeys), own+" bootd"), nil
}

// sshKeyField gives as many keys as a release's sshKey takes. Installers of
// 4.x copy its lines into authorized_keys; later ones refuse a second key.
func sshKeyField(keys []string, release string) string {
	if !strings.HasPrefix(release, "4.") {
		return keys[0]
	}
	return strings.Join(keys, "\n")
}

// keyManifests adds the keys that sshKey lacks. A host's own Ignition is not
// enough: the machine config daemon rewrites the keys from the MachineConfigs.
func keyManifests(keys []string, sshKey string) (manifests []manifest) {
	var missing []string
	for _, key := range keys {
		if !strings.Contains(sshKey, key) && !slices.Contains(missing, yamlfile.Quote(key)) {
			missing = append(missing, yamlfile.Quote(key))
		}
	}
	if missing == nil {
		return nil
	}
	for _, role := range []string{"master", "worker"} {
		text := fmt.Appendf(nil, keysMachineConfig, role, strings.Join(missing, ", "))
		manifests = append(manifests, manifest{"99-" + role + "-bootd-ssh.yaml", text})
	}
	return manifests
}
