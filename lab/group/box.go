package group

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"syscall"

	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/failover"
	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/bmc"
)

// The NICs of a box.
const (
	toMachines = iota
	toEtcd
)

// A Box has bootd, keepalived and a member of etcd.
type Box struct {
	Host *lab.Host
	// Address is its own, on the machines' network.
	Address netip.Addr
	Site    *lab.Bootd
	API     client.Client

	member            *Member
	bootd, keepalived *lab.Program
	// runtime is its /run, which a power cut empties.
	runtime string
}

// StartBootd does not wait for it.
func (b *Box) StartBootd() (err error) {
	b.bootd, err = b.Host.Start(append([]string{"env", "RUNTIME_DIRECTORY=" + filepath.Join(b.runtime, "bootd")}, b.Site.Command("serve")...)...)
	return err
}

// StopBootd ends it as systemd does, and fails unless it exits with status 0.
func (b *Box) StopBootd(ctx context.Context) error { return stop(ctx, b.bootd) }

// KillBootd leaves the rest of the box running.
func (b *Box) KillBootd() { b.bootd.KillGroup() }

// SignalBootd sends bootd alone a signal.
func (b *Box) SignalBootd(signal syscall.Signal) error { return b.bootd.SignalGroup(signal) }

// StartKeepalived runs Debian's, with the config that bootd exports on this box.
func (b *Box) StartKeepalived(ctx context.Context) error {
	program, err := bmc.Program(ctx, "keepalived", "usr/sbin/keepalived")
	if err != nil {
		return err
	}
	config, err := b.Site.Run(ctx, "export", "keepalived")
	if err != nil {
		return err
	}
	stem := filepath.Join(b.runtime, "keepalived")
	if err := os.WriteFile(stem+".conf", []byte(config), 0o600); err != nil {
		return err
	}
	if _, err := b.Host.Run(ctx, program, "--config-test", "--use-file", stem+".conf"); err != nil {
		return err
	}
	b.keepalived, err = b.Host.Start(program, "--dont-fork", "--dont-respawn", "--vrrp", "--log-console", "--no-syslog",
		"--use-file", stem+".conf", "--pid", stem+".pid", "--vrrp_pid", stem+"-vrrp.pid")
	return err
}

// StopKeepalived has it give the address up.
func (b *Box) StopKeepalived(ctx context.Context) error { return stop(ctx, b.keepalived) }

func stop(ctx context.Context, p *lab.Program) error {
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	status, _, err := p.Wait(ctx)
	if err == nil && status != 0 {
		err = fmt.Errorf("it has ended with status %d", status)
	}
	return err
}

// AwaitActive waits until the box says that it is.
func (b *Box) AwaitActive(ctx context.Context) error {
	return Eventually(ctx, func(ctx context.Context) error {
		s, err := b.API.Failover(ctx)
		if err == nil && s.Role != failover.Active {
			err = fmt.Errorf("%s says %+v", b.Address, s)
		}
		return err
	})
}

// CutFromMachines loses all frames on that network, or lets them pass again. The link stays up.
func (b *Box) CutFromMachines(cut bool) error { return b.Host.Cut(toMachines, cut) }

// CutFromEtcd parts the box, with its own member, from the other two.
func (b *Box) CutFromEtcd(cut bool) error { return b.Host.Cut(toEtcd, cut) }

func (b *Box) cut(cut bool) error { return errors.Join(b.CutFromMachines(cut), b.CutFromEtcd(cut)) }

// PowerOff ends everything without a word to the network.
func (b *Box) PowerOff(ctx context.Context) error {
	if err := b.cut(true); err != nil {
		return err
	}
	b.keepalived.KillGroup()
	b.bootd.KillGroup()
	b.member.Kill()
	_, err := b.Host.Run(ctx, "sh", "-ec", `for address; do ip address flush dev eth0 to "$address"; done`, "sh", Address.String(), Ingress.String())
	return errors.Join(err, os.RemoveAll(b.runtime), os.Mkdir(b.runtime, 0o700))
}

// PowerOn follows PowerOff.
func (b *Box) PowerOn(ctx context.Context) error {
	return errors.Join(b.cut(false), b.member.Start(), b.StartBootd(), b.StartKeepalived(ctx))
}

// Freeze stops the whole box, as a hypervisor does, or wakes it.
func (b *Box) Freeze(frozen bool) error {
	signal := syscall.SIGCONT
	if frozen {
		signal = syscall.SIGSTOP
	}
	return errors.Join(b.cut(frozen), b.bootd.SignalGroup(signal), b.keepalived.SignalGroup(signal), b.member.program.SignalGroup(signal))
}
