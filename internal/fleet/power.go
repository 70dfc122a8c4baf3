package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/power"
	"github.com/bootd/bootd/internal/timeline"
)

const (
	sshUser     = "core"
	maxRestarts = 32
)

// errNoWay is a way to restart that this host does not have.
var errNoWay = errors.New("not available")

// Restart restarts a machine into its plan, and says how it did.
func (f *Fleet) Restart(ctx context.Context, mac boot.MAC) (string, error) {
	v, err := f.Host(mac)
	if err != nil {
		return "", err
	}
	f.mu.Lock()
	if r := f.lookup(mac); r != nil {
		r.restartedFor = v.Host.Order
	}
	f.mu.Unlock()
	ways := []func(context.Context, View) (string, error){f.restartByAgent, f.restartBySSH, f.restartByBMC}
	// A reset is harsher, but only a BMC can always put the network first.
	if nextBoot(v).Network {
		ways = slices.Concat(ways[2:], ways[:2])
	}
	var failures []string
	for _, way := range ways {
		how, err := way(ctx, v)
		if err == nil {
			f.Note(mac, timeline.KindReboot, strings.Join(append([]string{how}, failures...), "; before that, "))
			return how, nil
		}
		if !errors.Is(err, errNoWay) {
			failures = append(failures, err.Error())
		}
	}
	if len(failures) == 0 {
		failures = []string{"it is not in discovery, runs no install that bootd can reach, and has no `bmc` in its profile: restart it yourself"}
	}
	reason := "cannot restart the machine: " + strings.Join(failures, "; ")
	f.Note(mac, timeline.KindPower, reason)
	return "", &RefusedError{reason}
}

// runRestarts restarts the machines whose orders come due later than they were
// given: after `cluster reset` or a hold, and for `then: worker`.
func (f *Fleet) runRestarts(ctx context.Context) {
	var restarts errgroup.Group
	defer func() { _ = restarts.Wait() }()
	restarts.SetLimit(maxRestarts)
	for !f.opts.Config.Install.ManualReboot {
		select {
		case <-time.After(tick):
		case <-ctx.Done():
			return
		}
		for _, mac := range f.takeDueRestarts() {
			restarts.Go(func() error {
				_, err := f.Restart(ctx, mac) // the timeline has the outcome
				return err
			})
		}
	}
}

func (f *Fleet) takeDueRestarts() (due []boot.MAC) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := f.opts.Now()
	for _, r := range f.hosts {
		if r.scrape.reset == resetDue {
			r.scrape.reset, due = resetTried, append(due, r.host.MACs[0])
			continue
		}
		// Whoever has just given an order restarts the machine, and so does its agent.
		order := r.host.Order
		if !r.host.Ordered() || order == r.restartedFor || now.Sub(order.Placed) < 2*tick || now.Sub(r.scrape.announced) < silence {
			continue
		}
		stirred := slices.ContainsFunc(r.timeline, func(e timeline.Entry) bool {
			return e.Time.After(order.Placed) && slices.Contains([]timeline.Kind{timeline.KindReboot, timeline.KindPower, timeline.KindOff, timeline.KindOffer, timeline.KindScript}, e.Kind)
		})
		if v := f.view(r); !stirred && (v.Plan == boot.Install || v.Plan == boot.Custom || v.Inspect) {
			r.restartedFor, due = order, append(due, r.host.MACs[0])
		}
	}
	return due
}

func nextBoot(v View) power.Boot {
	next := power.Boot{Network: v.Plan != boot.Disk && v.Plan != boot.Ignore, UEFI: true, MAC: v.Booted}
	if v.Host.Inventory != nil {
		firmware := v.Host.Inventory.Firmware
		next.UEFI = firmware.Mode != "bios"
		next.Entry = firmware.BootCurrent
	}
	return next
}

func (f *Fleet) restartByAgent(_ context.Context, v View) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.lookup(v.MAC())
	if r == nil || f.opts.Now().Sub(r.scrape.announced) > silence || r.host.FromGuard {
		return "", errNoWay
	}
	r.scrape.reboot = true
	return "restarting through its agent", nil
}

func (f *Fleet) restartBySSH(ctx context.Context, v View) (string, error) {
	if v.Host.Installed == nil || f.opts.SSHKey == nil {
		return "", errNoWay
	}
	// With an order open, the view has the address that it is about to get.
	address := cmp.Or(v.Host.Installed.IP, v.LastAddress)
	// Every node takes bootd's key, so the address must be this host's alone.
	if !address.IsValid() || v.Host.Installed.Replaced || f.keptByOther(address, v) {
		return "", errNoWay
	}
	done, err := power.SSH{Address: netip.AddrPortFrom(address, f.opts.SSHPort), User: sshUser, Key: f.opts.SSHKey}.Restart(ctx, nextBoot(v))
	if done.Reason != "" {
		return "restarted by SSH, and follows its own boot order: " + done.Reason, err
	}
	return "restarted by SSH", err
}

func (f *Fleet) keptByOther(address netip.Addr, v View) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.keptIPs.other(address, f.hosts[v.Host.ID]) != nil
}

func (f *Fleet) restartByBMC(ctx context.Context, v View) (string, error) {
	bmc, err := f.bmcOf(v)
	if err != nil {
		return "", err
	}
	next := nextBoot(v)
	if err := bmc.Restart(ctx, next); err != nil || !next.Network {
		return "restarted by its BMC", err
	}
	return "restarted by its BMC, to boot from the network once", nil
}

// bmcOf never takes the address from an inventory: anyone on the VLAN can post
// one, and would be sent the password.
func (f *Fleet) bmcOf(v View) (power.BMC, error) {
	if v.Profile == nil || v.Profile.BMC.Address == "" {
		return power.BMC{}, errNoWay
	}
	settings := v.Profile.BMC
	if settings.PasswordFile != "" && !filepath.IsAbs(settings.PasswordFile) {
		settings.PasswordFile = filepath.Join(f.opts.Dir, settings.PasswordFile)
	}
	password, err := power.ReadSecret(settings.PasswordFile, settings.PasswordEnv)
	return power.BMC{Address: settings.Address, Username: settings.Username, Password: password, Insecure: settings.Insecure}, err
}

func (f *Fleet) controller(mac boot.MAC) (View, power.BMC, error) {
	v, err := f.Host(mac)
	if err != nil {
		return v, power.BMC{}, err
	}
	bmc, err := f.bmcOf(v)
	if errors.Is(err, errNoWay) {
		err = &RefusedError{fmt.Sprintf("%s has no BMC: add `bmc:` with its address to the host's profile", mac)}
	}
	return v, bmc, err
}

// Powered asks a host's BMC whether the machine is on.
func (f *Fleet) Powered(ctx context.Context, mac boot.MAC) (bool, error) {
	_, bmc, err := f.controller(mac)
	if err != nil {
		return false, err
	}
	return bmc.Status(ctx)
}

// Switch turns a machine on, into its plan, or cuts its power.
func (f *Fleet) Switch(ctx context.Context, mac boot.MAC, on bool) error {
	v, bmc, err := f.controller(mac)
	if err != nil {
		return err
	}
	if was, err := bmc.Status(ctx); err != nil || was == on {
		return err
	}
	if !on {
		if err = bmc.Off(ctx); err == nil {
			f.Note(mac, timeline.KindOff, "switched off by its BMC")
		}
		return err
	}
	if err = bmc.Restart(ctx, nextBoot(v)); err == nil {
		f.Note(mac, timeline.KindReboot, "switched on by its BMC")
	}
	return err
}
