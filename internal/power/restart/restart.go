// Package restart restarts and switches hosts by the best way that each has: its
// discovery agent, SSH or its BMC.
package restart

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

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/discovery"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/power"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/timeline"
)

const (
	sshUser     = "core"
	maxRestarts = 32
	interval    = time.Second
	// ownRestart is how long whoever places an order has to restart the machine.
	ownRestart = 2 * time.Second
)

// Restarter restarts the hosts of one site.
type Restarter struct {
	// Dir is the site directory.
	Dir    string
	Fleet  *fleet.Fleet
	IPAM   *ipam.IPAM
	Agents *discovery.Agents
	// SSHKey gives bootd's own key, which installed hosts accept.
	SSHKey  func() (ssh.Signer, error)
	SSHPort uint16
	Now     func() time.Time
}

// errNoWay is a way to restart that this host does not have.
var errNoWay = errors.New("not available")

// Outcome is what came of a restart.
type Outcome string

// The outcomes. With the last three, nothing was tried.
const (
	Restarted Outcome = "restarted"
	Failed    Outcome = "failed"
	Manual    Outcome = "manual"
	Held      Outcome = "held"
	NoWay     Outcome = "no-way"
)

// Error is a restart that did not happen. It is a [fleet.RefusedError].
type Error struct {
	error
	// Outcome is Failed or NoWay.
	Outcome Outcome
	// Unconfirmed is true if the machine may have been reset all the same. To try
	// again could then restart it twice.
	Unconfirmed bool
}

func (e Error) Unwrap() error { return e.error }

// Restart restarts a machine into its plan, and says how it did. If it could not,
// the error is an [Error].
func (r *Restarter) Restart(ctx context.Context, mac boot.MAC) (string, error) {
	v, err := r.Fleet.Host(mac)
	if err != nil {
		return "", err
	}
	r.Fleet.Restarted(v)
	ways := []func(context.Context, fleet.View) (string, error){r.restartByAgent, r.restartBySSH, r.restartByBMC}
	// A reset is harsher, but only a BMC can always put the network first.
	if nextBoot(v).Network {
		ways = slices.Concat(ways[2:], ways[:2])
	}
	var failures []string
	var unconfirmed bool
	for _, way := range ways {
		how, err := way(ctx, v)
		if err == nil {
			how = strings.Join(append([]string{how}, failures...), "; before that, ")
			r.Fleet.Note(mac, timeline.KindReboot, how)
			return how, nil
		}
		if !errors.Is(err, errNoWay) {
			failures = append(failures, err.Error())
		}
		unconfirmed = errors.As(err, new(power.Unconfirmed))
		if unconfirmed {
			break
		}
	}
	outcome := Failed
	if len(failures) == 0 {
		outcome = NoWay
		failures = []string{"it is not in discovery, runs no install that bootd can reach, and has no `bmc` in its profile: restart it yourself"}
	}
	reason := "cannot restart the machine: " + strings.Join(failures, "; ")
	r.Fleet.Note(mac, timeline.KindPower, reason)
	if waits := standing(v); waits != "" && outcome == Failed {
		reason += ". " + waits
	}
	return "", Error{fleet.Refuse("%s", reason), outcome, unconfirmed}
}

// AfterChange restarts a machine for a change that takes a network boot, unless
// that must wait. It also says in words what it did, or why it did not.
func (r *Restarter) AfterChange(ctx context.Context, mac boot.MAC) (Outcome, string) {
	v, err := r.Fleet.Host(mac)
	switch {
	case err != nil:
		return Failed, err.Error()
	case v.Site.Config.Install.ManualReboot:
		return Manual, "not restarted, as `install.reboot` is manual"
	case v.State == boot.StateHeld && !v.Host.Rediscover && v.Plan != boot.Erase:
		return Held, "is restarted once it is no longer held"
	}
	how, err := r.Restart(ctx, mac)
	if err == nil {
		return Restarted, how
	}
	if failure, ok := errors.AsType[Error](err); ok {
		return failure.Outcome, err.Error()
	}
	return Failed, err.Error()
}

// standing says what still waits for the restart of a host, and what to do about
// it. It is "" if nothing does.
func standing(v fleet.View) string {
	const next = "The %s stands, and is carried out at the machine's next boot from the network: " +
		"restart it yourself, or mend the fault and run `bootd reboot %s`, or call it off with `bootd %s %[2]s --cancel`"
	name := cmp.Or(v.Hostname, v.MAC().String())
	switch {
	case v.Host.Ordered():
		return fmt.Sprintf(next, "order", name, "reinstall")
	case v.Host.Rediscover:
		return fmt.Sprintf(next, "rediscovery", name, "rediscover")
	}
	return ""
}

// Run restarts the machines whose orders come due later than they were placed:
// after `cluster reset` or a hold, and for `then`. It returns when ctx ends.
func (r *Restarter) Run(ctx context.Context) error {
	var restarts errgroup.Group
	restarts.SetLimit(maxRestarts)
	start := func(mac boot.MAC) {
		restarts.Go(func() error {
			_, _ = r.Restart(ctx, mac) // The timeline has the outcome.
			return nil
		})
	}
	wait.Until(func() {
		if r.Fleet.Site().Config.Install.ManualReboot {
			return
		}
		for _, mac := range r.Agents.TakeResets() {
			start(mac)
		}
		for _, v := range r.due() {
			if r.Fleet.Fence(ctx) != nil {
				return
			}
			r.Fleet.Restarted(v)
			start(v.MAC())
		}
	}, interval, ctx.Done())
	return restarts.Wait()
}

func (r *Restarter) due() (due []fleet.View) {
	now := r.Now()
	waiting := r.Fleet.HostsWhere(func(h *host.Host, _ *site.Profile) bool {
		return h.Ordered() && !h.Order.Restarted && !h.Order.Supervised && now.Sub(h.Order.Placed) >= ownRestart
	})
	for _, v := range waiting {
		// An agent restarts its machine by itself.
		if (v.Plan == boot.Install || v.Plan == boot.Custom || v.Inspect) && !r.Agents.Running(v) && !r.Fleet.InShutDownCluster(v) {
			due = append(due, v)
		}
	}
	return due
}

func nextBoot(v fleet.View) power.Boot {
	next := power.Boot{Network: v.Plan != boot.Disk && v.Plan != boot.Ignore, UEFI: true, Guessed: true, MAC: v.Booted}
	if v.Host.Inventory != nil {
		firmware := v.Host.Inventory.Firmware
		next.UEFI, next.Guessed = firmware.Mode != "bios", firmware.Mode == ""
		next.Entry = firmware.BootCurrent
	}
	return next
}

func (r *Restarter) restartByAgent(_ context.Context, v fleet.View) (string, error) {
	if !r.Agents.Reboot(v) {
		return "", errNoWay
	}
	return "restarting through its agent", nil
}

// installAddress gives where the host's install answers, if bootd can tell.
func (r *Restarter) installAddress(v fleet.View) (address netip.Addr, found bool) {
	install := v.Host.Installed
	// Every node takes bootd's key, so the address must be this host's alone.
	if install == nil || install.Replaced || install.IP != v.Owned.IP {
		return address, false
	}
	// With an order open, the view has the address that it is about to get.
	address = cmp.Or(install.IP, v.LastAddress)
	return address, address.IsValid() && !slices.ContainsFunc(r.IPAM.Conflicts(v.MACs, "", address), isInstall)
}

func (r *Restarter) restartBySSH(ctx context.Context, v fleet.View) (string, error) {
	login, err := r.login(ctx, v)
	if err != nil {
		return "", errNoWay
	}
	reason, err := login.Restart(ctx, nextBoot(v))
	if reason != "" {
		return "restarted by SSH, and follows its own boot order: " + reason, err
	}
	return "restarted by SSH", err
}

func isInstall(c ipam.Conflict) bool { return c.How == ipam.Installed }

func (r *Restarter) restartByBMC(ctx context.Context, v fleet.View) (string, error) {
	bmc, err := r.bmcOf(ctx, v)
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
func (r *Restarter) bmcOf(ctx context.Context, v fleet.View) (power.BMC, error) {
	if !HasBMC(v) {
		return power.BMC{}, errNoWay
	}
	settings := v.Profile.BMC
	if settings.PasswordFile != "" && !filepath.IsAbs(settings.PasswordFile) {
		settings.PasswordFile = filepath.Join(r.Dir, settings.PasswordFile)
	}
	password, err := power.ReadSecret(settings.PasswordFile, settings.PasswordEnv)
	return power.BMC{Address: settings.Address, Username: settings.Username, Password: password, Certificate: r.certificate(ctx, v), Verify: r.verifier(v)}, err
}
