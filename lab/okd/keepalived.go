package okd

import (
	"bytes"
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink"

	"github.com/bootd/bootd/lab/bmc"
	"github.com/bootd/bootd/lab/child"
)

// vrrpInstance is a node's claim to an address. The highest priority holds it.
func vrrpInstance(address netip.Addr, priority int) string {
	return fmt.Sprintf(`vrrp_instance vip%d {
  state BACKUP
  interface eth0
  virtual_router_id %[1]d
  priority %d
  advert_int 1
  virtual_ipaddress {
    %s/32
  }
}
`, address.As4()[3], priority, address)
}

// keepalived runs Debian's in the machine's namespace. When ctx ends it gives its
// addresses up, and when the boot ends it dies without a word, as in a power cut.
func (b *boot) keepalived(ctx context.Context, config string) error {
	program, err := bmc.Program(b.cluster.ctx, "keepalived", "usr/sbin/keepalived")
	if err != nil {
		return fault{err}
	}
	stem := filepath.Join(b.cluster.dir, "keepalived-"+b.id)
	if err := os.WriteFile(stem+".conf", []byte(config), 0o600); err != nil {
		return fault{err}
	}
	cmd := exec.Command(program, "--dont-fork", "--dont-respawn", "--vrrp", "--log-console", "--no-syslog",
		"--use-file", stem+".conf", "--pid", stem+".pid", "--vrrp_pid", stem+"-vrrp.pid")
	cmd.Stderr = journalWriter{b}
	process, err := child.Start(cmd, b.host.Launch)
	if err != nil {
		return fault{err}
	}
	select {
	case <-process.Done:
		return fault{process.Ended()}
	case <-ctx.Done():
	}
	signal := syscall.SIGTERM
	if b.ctx.Err() != nil {
		signal = syscall.SIGKILL
	}
	// The group has the child that speaks VRRP.
	err = syscall.Kill(-cmd.Process.Pid, signal)
	<-process.Done
	return err
}

// journalWriter puts a program's output in the journal.
type journalWriter struct{ *boot }

func (w journalWriter) Write(text []byte) (int, error) {
	w.note("%s", bytes.TrimSpace(text))
	return len(text), nil
}

// Holds reports whether the machine's NIC has an address.
func (m *Machine) Holds(address netip.Addr) (holds bool, err error) {
	err = m.onNIC(func(link netlink.Link) error {
		all, err := netlink.AddrList(link, netlink.FAMILY_V4)
		holds = slices.ContainsFunc(all, func(a netlink.Addr) bool { return a.IP.Equal(address.AsSlice()) })
		return err
	})
	return holds, err
}
