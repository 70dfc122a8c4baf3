package lab

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/lab/bmc"
)

// lldpd wants a user and a directory in /run of its own. The wrappers give it
// the one, also in a user namespace, and a private mount the other.
const lldpdScript = `
cd "$1"
tree=$2 name=$3 port=$4
mount -t tmpfs run /run
printf '_lldpd:x:1:1::/run/lldpd:/bin/false\n' >passwd
printf '_lldpd:x:1:\n' >group
printf 'configure %s\n' "system hostname $name" 'lldp tx-interval 2' 'lldp tx-hold 60' 'lldp portidsubtype ifname' >lldpd.conf
export LD_LIBRARY_PATH="$tree/usr/lib/x86_64-linux-gnu" LD_PRELOAD='libnss_wrapper.so libuid_wrapper.so'
export NSS_WRAPPER_PASSWD=passwd NSS_WRAPPER_GROUP=group UID_WRAPPER=1 UID_WRAPPER_ROOT=1
exec "$tree/usr/sbin/lldpd" -ddd -I "$port" -L "$tree/usr/sbin/lldpcli" -O "$PWD/lldpd.conf"
`

// Announce runs lldpd on the switch port of the machine's first NIC, which must be
// untagged, and gives the port's name.
func (m *Machine) Announce(ctx context.Context, switchName string) (port string, err error) {
	tree, err := bmc.Program(ctx, "lldpd", ".")
	if err != nil {
		return "", err
	}
	var tap unix.Ifreq
	if err := unix.IoctlIfreq(int(m.cables[0].Fd()), unix.TUNGETIFF, &tap); err != nil {
		return "", err
	}
	dir := filepath.Join(m.dir, "lldpd")
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	log := m.lab.newLog("lldpd")
	// The PID namespace ends lldpd's children with it.
	cmd := exec.Command("unshare", "--mount", "--propagation", "private", "--pid", "--kill-child",
		"sh", "-ec", lldpdScript, "sh", dir, tree, switchName, tap.Name())
	if _, err := m.lab.start(m.hardware.NICs[0].Network.ns, log, cmd); err != nil {
		return "", err
	}
	_, err = log.Expect(ctx, "lldpd should resume operations")
	return tap.Name(), err
}
