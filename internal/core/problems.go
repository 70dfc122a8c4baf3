package core

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

// Problems gives what is wrong with bootd itself, each under the file or the
// directory that mends it. Those of the site's files are in its snapshot.
func (c *Core) Problems() []site.Problem {
	problems := slices.Concat(c.Ops.Problems(), c.Notifier.Problems())
	warn := func(file, format string, args ...any) {
		problems = append(problems, site.Problem{File: file, Message: fmt.Sprintf(format, args...), Warning: true})
	}
	if err := c.Store.Fault(); err != nil {
		problems = append(problems, site.Problem{File: "state", Message: "no machine gets a boot file or a new lease: " + err.Error()})
	}
	// To ask would make a key, and a standby gets its own from the store.
	if !c.Store.Passive() {
		if _, err := c.SSHKey(); err != nil {
			warn("state/ssh.key", "bootd has no SSH key, so it cannot restart installed hosts by SSH: %v", err)
		}
	}
	if err := c.Store.CheckRuntimeDirs(); err != nil {
		warn("state", "bootd has no runtime directory (%v), so open orders will wait to be confirmed after it restarts: "+
			"set $RUNTIME_DIRECTORY to a directory on a tmpfs that only bootd's user can write", err)
	}
	for _, view := range c.Fleet.Site().Views() {
		if fault := c.Fleet.Facts(view).ServicesFault(view.Config); fault.Code != "" {
			warn(config.FileName, "%s: %s", fault.Code, fault)
		}
	}
	var claimed []site.Problem
	c.Fleet.Each(func(h *host.Host, _ *site.Profile) {
		if h.Claimant != "" {
			claimed = append(claimed, site.Problem{File: "state", Message: fmt.Sprintf("two machines claim to be %s: %s", h.MACs[0], h.SecondClaimant())})
		}
	})
	slices.SortFunc(claimed, func(a, b site.Problem) int { return strings.Compare(a.Message, b.Message) })
	problems = append(problems, claimed...)
	for _, pool := range c.IPAM.Usage() {
		if pool.Size > 0 && pool.Used >= pool.Size {
			warn(config.FileName, "the pool %s is used up: widen the `range`, or shorten `dhcp.lease_time`", pool.Range)
		}
	}
	return problems
}
