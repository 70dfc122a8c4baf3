// Package doctor finds what would stop a boot, with bootd stopped or running.
// It changes nothing.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/core"
	"github.com/bootd/bootd/internal/doctor/shellword"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

// answerTimeout bounds the wait for bootd, or for a time server, to answer.
const answerTimeout = 2 * time.Second

// Options say what to examine.
type Options struct {
	Dir string
	// Interface stands in for the one in the settings, unless it is empty.
	Interface string
	// Service is the unit that serves the site, or nil.
	Service Service
	// NoProbe keeps it from sending DHCP requests.
	NoProbe bool
	// Agent gives the agent's binary for an architecture.
	Agent func(boot.Arch) ([]byte, error)
	Now   func() time.Time
}

// exam holds what earlier checks have found out, for later ones to use.
type exam struct {
	Options
	// pid is that of the site's `bootd serve`, or 0 if none is seen.
	pid int
	// hosts is nil unless a running bootd has answered.
	hosts []admin.Host
	// restartDue has the keys whose edits a running bootd has not put in force.
	restartDue []string
	// ignored has the unknown machines that have lately asked to boot.
	ignored []boot.MAC
	server  server

	cfg  *config.Config
	link probe.Link
	// offers waits for the probe, and is nil if none was sent.
	offers func() ([]probe.Offer, error)
	// dhcpPortTaken is true when another program has the DHCP port.
	dhcpPortTaken bool

	snapshot *site.Snapshot
	core     *core.Core
	// waiting are the hosts that bootd is still to install.
	waiting []fleet.View
	// balancers has each of the site's own that was tried, by its cluster's directory.
	// One that answered has no cause.
	balancers map[string]*Finding

	report Report
}

type step struct {
	name  string
	run   func(context.Context, *Check)
	needs []string
}

// Examine runs every check whose prerequisites hold.
func Examine(ctx context.Context, opts Options) (Report, error) {
	e := &exam{Options: opts, pid: servingPID(opts.Dir), balancers: map[string]*Finding{}}
	asking, stop := context.WithTimeout(ctx, answerTimeout)
	e.hosts, _ = client.Client{Dir: opts.Dir}.Hosts(asking) // it need not run
	status, _ := client.Client{Dir: opts.Dir}.Status(asking)
	e.restartDue, e.ignored = status.RestartDue, status.Ignored
	stop()
	e.server = e.findServer()
	e.report = Report{OK: true, Running: e.pid != 0 || e.hosts != nil}

	// The probe starts once the address is known, and its checks come last, so
	// that the others run while it listens.
	var probing sync.WaitGroup
	defer probing.Wait()
	for _, s := range []step{
		{"settings", e.checkSettings, nil},
		{"interface", e.checkInterface, []string{"settings"}},
		{"address", func(ctx context.Context, c *Check) {
			e.checkAddress(c)
			if c.State != Failed && !e.NoProbe && e.link.Broadcasts() {
				e.offers = sync.OnceValues(func() ([]probe.Offer, error) { return probe.Offers(ctx, &e.link.Interface, e.cfg.Failover.Address) })
				probing.Go(func() { _, _ = e.offers() })
			}
		}, []string{"interface"}},
		{"capabilities", e.checkCapabilities, []string{"settings"}},
		{"ports", e.checkPorts, []string{"address"}},
		{"firewall", e.checkFirewall, []string{"address"}},
		{"files", e.checkFiles, []string{"settings"}},
		{"space", e.checkSpace, []string{"settings"}},
		{"etcd", e.checkEtcd, []string{"settings"}},
		{"group", e.checkGroup, []string{"etcd", "address"}},
		{"profiles", e.checkProfiles, []string{"files"}},
		{"identity", e.checkIdentity, []string{"files"}},
		{"discovery", e.checkDiscovery, []string{"files"}},
		{"images", e.eachCluster(e.checkImages), []string{"files"}},
		{"clock", e.checkClock, []string{"settings"}},
		{"ignition", e.eachCluster(e.checkIgnition), []string{"files", "clock"}},
		{"dns", e.eachCluster(e.checkDNS), []string{"address", "files"}},
		{"balancer", e.eachCluster(e.checkBalancer), []string{"dns"}},
		{"dhcp", e.checkDHCP, []string{"address"}},
		{"pxe", e.checkPXE, []string{"address"}},
	} {
		if !e.applies(s.name) {
			continue
		}
		c := Check{Name: s.name, State: Passed}
		if cause := e.rootCause(s.needs); cause != "" {
			c.follow(cause)
		} else {
			s.run(ctx, &c)
		}
		e.report.OK = e.report.OK && c.State != Failed
		e.report.Checks = append(e.report.Checks, c)
	}
	return e.report, ctx.Err()
}

// applies is false for the checks of a group on a site that has none.
func (e *exam) applies(name string) bool {
	switch name {
	case "etcd":
		return e.cfg != nil && e.cfg.Etcd != nil
	case "group":
		return e.cfg != nil && e.cfg.Failover.On()
	}
	return true
}

// rootCause names the failed check behind one of these, or gives "".
func (e *exam) rootCause(names []string) string {
	for _, c := range e.report.Checks {
		switch {
		case !slices.Contains(names, c.Name):
		case c.Follows != "":
			return c.Follows
		case c.State == Failed, c.Name == "files" && e.snapshot == nil:
			return c.Name
		}
	}
	return ""
}

func (e *exam) checkSettings(_ context.Context, c *Check) {
	path := filepath.Join(e.Dir, config.FileName)
	_, missing := os.Lstat(path)
	cfg, err := config.Load(e.Dir)
	switch {
	case errors.Is(missing, fs.ErrPermission):
		c.add(Failed, "this user may not look into "+e.Dir, "run `bootd doctor` as root")
	case err != nil:
		c.add(Failed, err.Error(), "mend "+path)
	case missing != nil && e.Interface == "":
		c.add(Failed, "there is no "+path, "run `bootd init`, or name the site with --dir")
	default:
		e.cfg, cfg.Interface = cfg, cmp.Or(e.Interface, cfg.Interface)
		c.describe("%s, DHCP mode %s", e.Dir, cfg.DHCP.Mode)
	}
	for _, key := range e.restartDue {
		c.add(Warning, "a restart is due: the edit to `"+key+"` is not in force", "restart bootd")
	}
}

func (e *exam) checkInterface(_ context.Context, c *Check) {
	var err error
	name := e.cfg.Interface
	e.link, err = probe.FindLink(name)
	switch {
	case err != nil:
		fault := condition.From(err, "", "run bootd where it may use netlink")
		c.add(Failed, fault.Cause, fault.Cure)
	case !e.link.Up():
		c.add(Failed, name+" is down", "run `ip link set "+shellword.Quote(name)+" up`")
	case !e.link.Carrier():
		c.add(Failed, name+" has no carrier", "plug in its cable, and see that the switch port is on")
	default:
		c.describe("%s is up, MTU %d", name, e.link.MTU)
	}
}

func (e *exam) checkAddress(c *Check) {
	if len(e.link.Addresses) == 0 {
		c.add(Failed, e.link.Name+" has no IPv4 address", "give it one, such as with `ip address add 198.18.0.1/24 dev "+shellword.Quote(e.link.Name)+"`")
		return
	}
	if err := e.cfg.Resolve(e.link.Addresses); err != nil {
		c.add(Failed, err.Error(), "mend "+filepath.Join(e.Dir, config.FileName))
		return
	}
	c.describe("%s in %s", e.cfg.Address, e.cfg.Network.CIDR)
	if e.cfg.Failover.On() {
		c.describe("%s in %s, and %s while this box is active", e.cfg.Box, e.cfg.Network.CIDR, e.cfg.Address)
	}
	if e.cfg.Address.IsLinkLocalUnicast() {
		c.add(Warning, fmt.Sprintf("%s is a link-local address, which an interface takes when DHCP fails", e.cfg.Address),
			"give "+e.link.Name+" a fixed address in the machines' network")
	}
}
