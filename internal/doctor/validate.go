package doctor

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster/prepare"
	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

// Validation is what a site's files hold, and what is wrong with them.
type Validation struct {
	Profiles []Profile `json:"profiles"`
	// Problems are faults. Warnings do not fail the check.
	Problems []site.Problem `json:"problems"`
	Warnings []site.Problem `json:"warnings"`
}

// Profile is a host as its files describe it.
type Profile struct {
	MAC      boot.MAC   `json:"mac"`
	Role     boot.Role  `json:"role"`
	Hostname string     `json:"hostname"`
	IP       netip.Addr `json:"ip"`
	File     string     `json:"file"`
}

// Validate checks a site's files alone, so its result is the same on any box. Only
// the addresses of platform baremetal, or of several clusters, are also compared with the interface.
func Validate(dir string) Validation {
	v := Validation{Profiles: []Profile{}, Problems: []site.Problem{}, Warnings: []site.Problem{}}
	cfg, err := config.Load(dir)
	if err == nil && (cfg.Several() || cfg.Cluster.IsBareMetal()) {
		err = resolveIfHere(cfg)
	}
	if err != nil {
		problem := site.Problem{File: config.FileName, Message: err.Error()}
		if fault, ok := errors.AsType[*yamlfile.Error](err); ok {
			problem.Line, problem.Message = fault.Line, fault.Message
		}
		v.Problems = append(v.Problems, problem)
		// The profiles are still worth checking, as far as that needs no settings.
		// In server mode, no address is judged by a gateway that is not known.
		cfg = &config.Config{DHCP: config.DHCP{Mode: config.ModeServer}}
	}
	snap := site.Load(dir, cfg)
	// Without the settings, no cluster that a profile names is known.
	problems := slices.DeleteFunc(slices.Clone(snap.Problems), func(p site.Problem) bool {
		return err != nil && strings.HasPrefix(p.Message, "cluster: "+config.FileName)
	})
	for _, view := range snap.Views() {
		problems = append(problems, prepare.CheckInstallConfig(dir, view)...)
	}
	for _, p := range snap.Profiles {
		v.Profiles = append(v.Profiles, Profile{p.MACs[0], p.Role, p.Hostname, p.IP, p.File})
		problems = append(problems, ignitionProblems(p)...)
	}
	for _, view := range snap.Views() {
		problems = append(problems, roleProblems(view)...)
	}
	for i, hook := range cfg.Notify {
		if _, err := hook.Target(); err != nil {
			problems = append(problems, site.Problem{File: config.FileName, Message: fmt.Sprintf("notify[%d] would get no notifications: %v", i, err), Warning: true})
		}
	}
	for _, problem := range problems {
		if problem.Warning {
			v.Warnings = append(v.Warnings, problem)
		} else {
			v.Problems = append(v.Problems, problem)
		}
	}
	return v
}

// resolveIfHere resolves the settings if this is their box: one that has their
// interface, with an address on their network.
func resolveIfHere(cfg *config.Config) error {
	link, err := probe.FindLink(cfg.Interface)
	cidr := cfg.Network.CIDR
	here := err == nil && slices.ContainsFunc(link.Addresses, func(own netip.Prefix) bool {
		return cidr.Contains(own.Addr()) || !cidr.IsValid() && own.Addr().Is4()
	})
	if !here {
		return nil
	}
	return cfg.Resolve(link.Addresses)
}

// ignitionProblems says why a profile's Ignition configs cannot be merged.
func ignitionProblems(p *site.Profile) []site.Problem {
	if !p.Role.Installs() || len(p.Holds) > 0 {
		return nil
	}
	if _, err := p.Merged(); err != nil {
		return []site.Problem{{File: p.File, Message: err.Error(), MACs: p.MACs}}
	}
	return nil
}

// roleProblems says why the roles of one cluster's hosts make no cluster.
func roleProblems(view *site.Snapshot) []site.Problem {
	if view.Config.Cluster == nil {
		return nil
	}
	problems := site.RolesOf(view.Config.Cluster, view.ControlPlane).Problems()
	if view.Config.Several() {
		for i := range problems {
			problems[i].Message = "in the cluster " + view.Config.ClusterName() + ", " + problems[i].Message
		}
	}
	return problems
}
