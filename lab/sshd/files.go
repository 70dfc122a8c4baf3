package sshd

import (
	"fmt"
	"strings"
)

// files gives the node's /etc.
func (c Config) files() map[string]string {
	return map[string]string{
		"passwd":              "core:x:65534:65534::/home/core:/bin/bash\n",
		"group":               "core:x:65534:\n",
		"nsswitch.conf":       "passwd: files\ngroup: files\nhosts: files\n",
		"hostname":            c.Hostname + "\n",
		"ssh/authorized_keys": strings.Join(c.AuthorizedKeys, "\n") + "\n",
		"ssh/ssh_config":      fmt.Sprintf("Port %d\n", c.Address.Port()),
		"ssh/sshd_config": fmt.Sprintf(`ListenAddress %s
HostKey /etc/ssh/other_key
HostKey /etc/ssh/host_key
AuthorizedKeysFile /etc/ssh/authorized_keys
AuthenticationMethods publickey
StrictModes no
PidFile /tmp/sshd.pid
LogLevel VERBOSE
SetEnv PATH=/usr/local/bin
Subsystem sftp internal-sftp
`, c.Address),
	}
}

// answer prints "HOSTNAME: COMMAND ARGUMENTS".
const answer = `echo "$(cat /etc/hostname): ${0##*/} $*"`

// nodePrograms stand in on every node. sudo sets ELEVATED for the others to check.
var nodePrograms = map[string]string{
	"sudo":       `[ "$1" != -n ] || shift; export ELEVATED=yes; exec "$@"`,
	"journalctl": answer,
	"ip":         answer,
	"rpm-ostree": answer,
	"crictl":     `[ "$ELEVATED" ] || { echo permission denied >&2; exit 1; }; ` + answer,
	"systemctl":  `[ "$1" = list-units ] || { echo "$1 is not for the lab" >&2; exit 1; }; ` + answer,
}

// bootstrapPrograms take the installer's arguments, use its paths and need what
// it needs: a forwarded agent for ssh and scp to the control plane. As there, a
// host that fails is passed over.
var bootstrapPrograms = map[string]string{
	"installer-gather.sh": `
[ "$1" = --id ] || exit 2
id=$2 out=/tmp/artifacts-$2
shift 2
mkdir -p "$out/bootstrap/journals" "$out/rendered-assets"
journalctl --unit=bootkube >"$out/bootstrap/journals/bootkube.log"
echo "kind: ConfigMap" >"$out/rendered-assets/manifest.yaml"
options="-q -oBatchMode=yes -oConnectTimeout=30 -oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null"
for host; do
	echo "visiting $host"
	mkdir -p "$out/control-plane/$host"
	scp $options /usr/local/bin/installer-masters-gather.sh "core@[$host]:" &&
		ssh -n $options "core@$host" sudo ./installer-masters-gather.sh --id "master-$id" &&
		scp $options -r "core@[$host]:/tmp/artifacts-master-$id/*" "$out/control-plane/$host"
done
bundle=log-bundle-$id
cp -r "$out" "/tmp/$bundle"
tar -czf "$HOME/$bundle.tar.gz" -C /tmp "$bundle"`,
	"installer-masters-gather.sh": `
[ "$1" = --id ] && [ "$ELEVATED" ] || exit 2
mkdir -p "/tmp/artifacts-$2/journals"
journalctl --unit=kubelet >"/tmp/artifacts-$2/journals/kubelet.log"`,
}
