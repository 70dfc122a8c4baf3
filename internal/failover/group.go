// Package failover is one box's view of its group: who is active, whether this box
// is fit to be, and whether it has the same files.
package failover

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/store/etcd"
)

const (
	// patience is how long a box may go without etcd and still be fit.
	patience = 1500 * time.Millisecond
	// probation is how long a standby must have had etcd again to be fit. When etcd comes
	// back to all boxes, it then does not take the address by being the first to notice.
	probation = 2 * time.Second
)

// Options are a box's surroundings.
type Options struct {
	// Settings are resolved, and name etcd.
	Settings *config.Config
	// Dir is the state directory.
	Dir               string
	Hostname, Version string
	// HoldsAddress reports whether the address that machines are told is on this box.
	HoldsAddress func() bool
	// Requests counts what machines have asked of this box.
	Requests func() uint64
	Log      zerolog.Logger
}

// Group is the boxes that share a store.
type Group struct {
	Backend *etcd.Backend
	// Files is set by Declare.
	Files *Files

	opts  Options
	store *store.Store
}

// New gives a group that has not yet asked etcd anything.
func New(opts Options) *Group {
	g := &Group{opts: opts}
	g.Backend = etcd.New(etcd.Options{Settings: opts.Settings.Etcd, Dir: opts.Dir, Self: g.self, Requests: opts.Requests, Log: opts.Log})
	return g
}

// Declare adds the group's table to a store on its backend that is not open yet.
func (g *Group) Declare(s *store.Store) {
	running := func() []etcd.Box { return g.Backend.Status().Boxes }
	g.store, g.Files = s, newFiles(s, g.opts.Settings.Box.String(), running)
}

func (g *Group) self() etcd.Box {
	return etcd.Box{
		Name: etcd.Name{Address: g.opts.Settings.Box, Hostname: g.opts.Hostname}, Version: g.opts.Version,
		Serves: g.opts.Settings.Address, HoldsAddress: g.opts.HoldsAddress(),
		FilesDigest: g.Files.Sum(), FilesDiffer: len(g.Files.Differing()) > 0,
	}
}

// Role is what a box does.
type Role string

// The roles. A box that holds the address and has no etcd is active, as it serves what it
// can. Boxes are retired once the store has left etcd.
const (
	Active  Role = "active"
	Standby Role = "standby"
	Retired Role = "retired"
)

// Status is the group as this box sees it.
type Status struct {
	// Address is the one that machines are told.
	Address netip.Addr `json:"address"`
	Self    etcd.Name  `json:"self"`
	Role    Role       `json:"role"`
	// Active is the box that writes the store, if this one knows of any.
	Active *etcd.Name `json:"active,omitempty"`
	// Boxes are those that run. It is empty without etcd.
	Boxes []etcd.Box `json:"boxes"`
	// Unfit says why another box had better hold the address, or is empty.
	Unfit string `json:"unfit,omitempty"`
	// DifferingFiles are those in which this box differs from the last active one.
	DifferingFiles []string `json:"differing_files"`
}

// Status gives the group as it is now.
func (g *Group) Status() Status {
	seen, self := g.Backend.Status(), g.self()
	s := Status{
		Address: self.Serves, Self: self.Name, Role: Active, Active: seen.Active,
		Boxes: append([]etcd.Box{}, seen.Boxes...), DifferingFiles: append([]string{}, g.Files.Differing()...),
	}
	if g.Refusal() != nil {
		s.Role = Standby
	}
	switch fault := g.store.Fault(); {
	case errors.Is(fault, etcd.ErrMoved):
		s.Role, s.Unfit = Retired, fault.Error()
	case fault != nil:
		s.Unfit = fault.Error()
	case !seen.Works(patience):
		s.Unfit = "etcd has not answered for " + patience.String()
	case !self.HoldsAddress && time.Since(seen.WorksSince) < probation:
		s.Unfit = "it has only just reached etcd"
	}
	return s
}

// Refusal says why this box takes no change, or gives nil on the active box.
func (g *Group) Refusal() error {
	if down := g.store.Down(); errors.Is(down, store.ErrStandby) {
		return down
	}
	if !g.opts.HoldsAddress() {
		return store.ErrStandby
	}
	return nil
}

// Problems gives what the operator of this box should know of the group.
func (g *Group) Problems() (problems []site.Problem) {
	add := func(warning bool, format string, args ...any) {
		problems = append(problems, site.Problem{File: "state", Message: fmt.Sprintf(format, args...), Warning: warning})
	}
	s := g.Status()
	if refusal := g.Refusal(); refusal != nil {
		add(true, "%v: it answers reads, and changes go to the box that holds %s", refusal, s.Address)
	}
	if hold := g.Files.Hold(); hold.Code != "" {
		add(s.Role == Standby, "this box starts no install: %s", hold)
	}
	if g.opts.Settings.Failover.On() && len(s.Boxes) > 0 {
		for _, fault := range Faults(s.Boxes, s.Self.Address) {
			add(true, "%s: %s", fault.Cause, fault.Cure)
		}
	}
	if fault := Unencrypted(g.opts.Settings.Etcd); fault.Cause != "" {
		add(true, "%s: %s", fault.Cause, fault.Cure)
	}
	return problems
}

// Fault is something to mend in a group.
type Fault struct{ Cause, Cure string }

// Unencrypted gives the fault of endpoints without TLS, or zero.
func Unencrypted(settings *config.Etcd) Fault {
	endpoints := settings.Unencrypted()
	if len(endpoints) == 0 {
		return Fault{}
	}
	return Fault{
		"whoever reaches " + strings.Join(endpoints, ", ") + " can read bootd's keys and order a reinstall",
		"have etcd demand client certificates, and set `store.etcd.tls`",
	}
}

// Faults gives what is wrong with the boxes that run, of which there is at least one. It
// leaves out the files of the box at self.
func Faults(boxes []etcd.Box, self netip.Addr) (faults []Fault) {
	var holders []string
	first := boxes[0]
	for _, box := range boxes {
		if box.HoldsAddress {
			holders = append(holders, box.String())
		}
		if box.Serves != first.Serves {
			faults = append(faults, Fault{fmt.Sprintf("%s serves %s, and %s serves %s", first.Name, first.Serves, box.Name, box.Serves),
				"give both the same `failover.address`, or each site its own `store.etcd.prefix`"})
		}
		if box.Version != first.Version {
			faults = append(faults, Fault{fmt.Sprintf("%s runs bootd %s, and %s runs %s", first.Name, first.Version, box.Name, box.Version), "finish the upgrade"})
		}
		if box.FilesDiffer && box.Address != self {
			faults = append(faults, Fault{fmt.Sprintf("the files on %s differ, so it would start no install", box.Name),
				"make them the same; `bootd failover status` on that box lists them"})
		}
	}
	switch {
	case len(holders) > 1:
		faults = append(faults, Fault{fmt.Sprintf("%s each hold %s", strings.Join(holders, " and "), first.Serves),
			"mend the network between them, and let VRRP (IP protocol 112) through their firewalls"})
	case len(holders) == 0:
		faults = append(faults, Fault{fmt.Sprintf("no box holds %s", first.Serves), "start keepalived with the config from `bootd export keepalived`"})
	}
	if len(boxes) == 1 {
		faults = append(faults, Fault{fmt.Sprintf("bootd runs only on %s, so no box could take over", first.Name), "start it on another, with the same `store.etcd`"})
	}
	return faults
}
