package doctor

import (
	"context"
	"fmt"
	"net/netip"
	"path/filepath"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster/prepare"
	"github.com/bootd/bootd/internal/core"
	"github.com/bootd/bootd/internal/power"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store/etcd"
)

// Validation is what a site's files hold, and what is wrong with them.
type Validation struct {
	Profiles []Profile `json:"profiles"`
	// Problems are faults. Warnings fail only a strict check.
	Problems []site.Problem `json:"problems"`
	Warnings []site.Problem `json:"warnings"`
	// Unchecked says what could not be checked here, and why. It fails no check.
	Unchecked []string `json:"unchecked"`
}

// Profile is a host as its files describe it.
type Profile struct {
	MAC      boot.MAC   `json:"mac"`
	Role     boot.Role  `json:"role"`
	Hostname string     `json:"hostname"`
	IP       netip.Addr `json:"ip"`
	File     string     `json:"file"`
}

// Scope says what a validation leaves out.
type Scope struct {
	// NoSecrets is for a checkout, which lacks the files that hold secrets.
	NoSecrets bool
	// NoProbe keeps it from sending ARP requests.
	NoProbe bool
}

// Validate checks a site's files. On the site's own box it also compares their
// addresses with the interface and with what else is on its network. It writes nothing.
func Validate(ctx context.Context, dir string, scope Scope) Validation {
	v := Validation{Profiles: []Profile{}, Problems: []site.Problem{}, Warnings: []site.Problem{}, Unchecked: []string{}}
	cfg, err := config.Load(dir)
	if err != nil {
		v.add(site.SettingsProblem(err))
		v.addFiles(site.LoadWithoutSettings(dir))
		v.skip("all that depends on %s, such as addresses, clusters and secrets, until that is mended", config.FileName)
		return v
	}
	b := findBox(ctx, dir, cfg)
	if b.here {
		err = cfg.Resolve(b.link.Addresses)
	}
	if err != nil {
		v.add(site.SettingsProblem(err))
		b.here = false
	}
	known := core.ReadOnly(dir, cfg, func(boot.Arch) ([]byte, error) { return nil, nil }, time.Now)
	snap := known.Fleet.Site()
	v.addFiles(snap)
	if cfg.Text() == "" && len(snap.Profiles)+len(v.Problems) == 0 {
		v.add(site.Problem{File: config.FileName, Warning: true,
			Message: "is missing or empty, and there is no profile either: name the top of a site with --dir, or run `bootd init`"})
	}
	for _, view := range snap.Views() {
		v.add(prepare.CheckInstallConfig(dir, view)...)
		v.add(prepare.CheckNamedFiles(view.Config, !scope.NoSecrets)...)
		v.add(roleProblems(view)...)
	}
	v.checkAddresses(ctx, known, b, scope)
	if scope.NoSecrets {
		v.skip("the files that hold secrets, because of --no-secrets")
	} else {
		v.add(secretProblems(dir, snap)...)
	}
	return v
}

func (v *Validation) add(problems ...site.Problem) {
	for _, problem := range problems {
		if problem.Warning {
			v.Warnings = append(v.Warnings, problem)
		} else {
			v.Problems = append(v.Problems, problem)
		}
	}
}

func (v *Validation) skip(format string, args ...any) {
	v.Unchecked = append(v.Unchecked, fmt.Sprintf(format, args...))
}

// addFiles adds the profiles, and what the files alone show.
func (v *Validation) addFiles(snap *site.Snapshot) {
	v.add(snap.Problems...)
	v.add(snap.SpareGroups...)
	for _, p := range snap.Profiles {
		v.Profiles = append(v.Profiles, Profile{p.MACs[0], p.Role, p.Hostname, p.IP, p.File})
		v.add(ignitionProblems(p)...)
	}
}

// secretProblems are warnings: what needs a secret fails aloud without it, and changes no install.
func secretProblems(dir string, snap *site.Snapshot) (problems []site.Problem) {
	for _, use := range snap.PasswordFiles {
		path := use.Path
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if _, err := power.ReadSecret(path, ""); err != nil {
			problems = append(problems, site.Problem{File: use.File, Line: use.Line, Message: "bmc.password_file: " + err.Error(), Warning: true})
		}
	}
	if _, err := snap.Config.AdminToken(); err != nil && snap.Config.AdminTokenFile != "" {
		problem := site.SettingsProblem(err)
		problem.Warning = true
		problems = append(problems, problem)
	}
	if settings := snap.Config.Etcd; settings != nil {
		if _, err := etcd.LoadTLS(settings); err != nil {
			problems = append(problems, site.Problem{File: config.FileName, Message: err.Error(), Warning: true})
		}
	}
	for i, hook := range snap.Config.Notify {
		if _, err := hook.Target(); err != nil {
			problems = append(problems, site.Problem{File: config.FileName, Message: fmt.Sprintf("notify[%d] would get no notifications: %v", i, err), Warning: true})
		}
	}
	return problems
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
		// The size of the control plane is unknown, but no cluster has two bootstrap hosts.
		if roles := site.RolesOf(&config.Cluster{}, view.ControlPlane); len(roles.Bootstrap) > 1 {
			return roles.Conflicts()
		}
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
