package okd

import (
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/bootd/bootd/lab/sshd"
)

// systemdPrograms leave what they are asked for in a file. shutdown knows no time but now.
var systemdPrograms = map[string]string{
	"systemctl": `[ "$1" != list-units ] || exit 0
[ "$ELEVATED" ] || { echo "Interactive authentication required." >&2; exit 1; }
case $* in
reboot | poweroff | halt) echo "$1" >"$HOME/.power" ;;
"disable --now kubelet.service") : >"$HOME/.no-kubelet" ;;
*) echo "$* is not for the lab" >&2; exit 1 ;;
esac`,
	"shutdown": `verb=poweroff when=+1
for arg; do case $arg in -r) verb=reboot ;; -H) verb=halt ;; -*) ;; *) when=$arg ;; esac; done
case $when in now | 0 | +0) exec systemctl $verb ;; esac
echo "a delay is not for the lab" >&2; exit 1`,
}

var powerVerbs = map[string]error{"reboot": errReboot, "poweroff": errPowerOff, "halt": errHalt}

// backupScript takes the arguments and gives the names of bindata/etcd/cluster-backup.sh in
// openshift/cluster-etcd-operator. It saves no static pods, and asks no operator.
const backupScript = `set -e
[ "$ELEVATED" ] || { echo "This script must be run as root"; exit 1; }
[ "$1" != --force ] || shift
[ "$1" ] && [ ! -f "$1" ] || { echo "Path to backup dir required"; exit 1; }
mkdir -p "$1"
snapshot=$1/snapshot_$(date +%F_%H%M%S).db
etcdctl --endpoints https://127.0.0.1:2379 --cacert /etc/etcd-ca.crt --cert /etc/etcd.crt --key /etc/etcd.key \
	--command-timeout 30s snapshot save "$snapshot"
etcdctl snapshot status "$snapshot"
echo "snapshot db and kube resources are successfully saved to $1"`

// disk is the directory that has those of the machine's files that real programs use.
func (m *Machine) disk() string { return filepath.Join(m.dir, "disk") }

// kubeletIsDisabled reports whether systemctl has stopped the kubelet for good.
func (m *Machine) kubeletIsDisabled() bool {
	_, err := os.Stat(filepath.Join(m.disk(), "home/.no-kubelet"))
	return err == nil
}

// Backups gives the paths of the etcd snapshots under core's home directory.
func (m *Machine) Backups() (paths []string, err error) {
	err = filepath.WalkDir(filepath.Join(m.disk(), "home"), func(path string, file os.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(file.Name(), "snapshot_") && filepath.Ext(path) == ".db" {
			paths = append(paths, path)
		}
		return err
	})
	return paths, err
}

// sshd shows the config's host key, and lets in its keys. It returns when told to end the boot.
func (b *boot) sshd(name, pool string, bootstrap bool) error {
	config := sshd.Config{
		Address: netip.AddrPortFrom(b.lease.address, 22), AuthorizedKeys: b.system.keys, Hostname: name, Bootstrap: bootstrap,
		Programs: maps.Clone(systemdPrograms), Home: filepath.Join(b.disk(), "home"), HostKey: b.system.hostKey, Launch: b.host.Launch,
	}
	if b.cluster.servers != nil && pool == masterPool {
		etcdctl, err := exec.LookPath("etcdctl")
		if err != nil {
			return faultf("%w: `make test-real` installs it", err)
		}
		e := b.cluster.api().etcd
		config.Programs["cluster-backup.sh"], config.Binaries = backupScript, []string{etcdctl}
		config.Files = map[string]string{"etcd-ca.crt": string(e.bundle), "etcd.crt": string(e.client.Cert), "etcd.key": string(e.client.Key)}
	}
	node, err := sshd.Start(b.ctx, config)
	if err != nil {
		return fault{err}
	}
	defer node.Close()
	request := filepath.Join(node.Home, ".power")
	defer os.Remove(request)
	for sleep(b.ctx, pace) {
		verb, _ := os.ReadFile(request) // It is mostly missing.
		if end := powerVerbs[strings.TrimSpace(string(verb))]; end != nil {
			return end
		}
	}
	return nil
}
