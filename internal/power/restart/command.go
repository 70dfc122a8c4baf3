package restart

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/power"
)

const (
	commandTimeout = 2 * time.Minute
	backupTimeout  = 10 * time.Minute
)

// Command runs a command line as root on a host's installed system, and gives its output.
func (r *Restarter) Command(ctx context.Context, mac boot.MAC, line string) (string, error) {
	return r.command(ctx, mac, line, commandTimeout)
}

// BackUpEtcd has a control-plane node save etcd to a directory on its own disk, as in
// openshift-docs, modules/backup-etcd.adoc.
func (r *Restarter) BackUpEtcd(ctx context.Context, mac boot.MAC, dir string) error {
	_, err := r.command(ctx, mac, "/usr/local/bin/cluster-backup.sh "+dir, backupTimeout)
	return err
}

func (r *Restarter) command(ctx context.Context, mac boot.MAC, line string, timeout time.Duration) (string, error) {
	v, err := r.Fleet.Host(mac)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	login, err := r.login(ctx, v)
	if err != nil {
		return "", err
	}
	return login.Run(ctx, line)
}

func (r *Restarter) login(ctx context.Context, v fleet.View) (power.SSH, error) {
	address, found := r.installAddress(v)
	if !found {
		return power.SSH{}, fmt.Errorf("%s runs no install at an address that bootd knows", v.MAC())
	}
	key, err := r.SSHKey()
	return power.SSH{Address: netip.AddrPortFrom(address, r.SSHPort), User: sshUser, Key: key, HostKey: r.hostKey(ctx, v, address)}, err
}
