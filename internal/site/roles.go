package site

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/site/config"
)

// Roles is how a cluster's hosts fill the roles that its settings ask for.
type Roles struct {
	// Bootstrap and ControlPlane both have a lent host, until its successor is in force.
	Bootstrap, ControlPlane []*Profile
	// Wanted is the size of the control plane.
	Wanted int
	// assign is the command that gives hosts a place in this control plane.
	assign string
	// setting is the key that gives Wanted.
	setting string
}

// RolesOf sorts out the profiles of a cluster's hosts. One with its own script fills no role.
func RolesOf(cluster *config.Cluster, hosts []*Profile) Roles {
	r := Roles{Wanted: cluster.ControlPlanes, assign: "bootd assign HOST... control-plane", setting: cluster.Setting("control_planes")}
	if cluster.Listed() {
		r.assign += " --cluster " + cluster.Name
	}
	for _, p := range hosts {
		if !p.InstallsSCOS() {
			continue
		}
		if p.Role == boot.RoleBootstrap {
			r.Bootstrap = append(r.Bootstrap, p)
		}
		if p.Role == boot.RoleControlPlane || p.Lent() {
			r.ControlPlane = append(r.ControlPlane, p)
		}
	}
	return r
}

// ToLend gives the host that `cluster prepare` makes the bootstrap host, or nil
// if the cluster needs none or the control plane is not of the wanted size.
func (r Roles) ToLend() *Profile {
	if len(r.Bootstrap) > 0 || r.Wanted == 1 || len(r.ControlPlane) != r.Wanted {
		return nil
	}
	return r.ControlPlane[r.Wanted-1]
}

// Missing says which roles lack a host, or is zero.
func (r Roles) Missing() condition.Condition {
	have, lack := len(r.ControlPlane), r.Wanted-len(r.ControlPlane)
	if lack <= 0 {
		return condition.Condition{}
	}
	cause := "no host has the role control-plane"
	if have > 0 {
		cause = fmt.Sprintf("only %d of %d hosts have the role control-plane (%s)", have, r.Wanted, hostnames(r.ControlPlane))
	}
	cure := fmt.Sprintf("give it to %d with `%s`", lack, r.assign)
	switch {
	case have > 0:
		cure = fmt.Sprintf("give it to %d more with `%s`", lack, r.assign)
	case r.Wanted > 1:
		cause += fmt.Sprintf(", and the cluster needs %d", r.Wanted)
	}
	switch {
	case lack == 1 && r.Wanted > 1 && len(r.Bootstrap) == 1 && !r.Bootstrap[0].Lent():
		cure += ", or put `then: control-plane` in " + r.Bootstrap[0].File
	case r.Wanted > 1 && have <= 2:
		cure += "; or, for a control plane of one, set `" + r.setting + ": 1`"
	}
	return condition.New(condition.ClusterRoles, cause, cure)
}

// Fault gives the first reason why the roles make no cluster, or is zero.
func (r Roles) Fault() condition.Condition {
	if conflicts := r.Conflicts(); len(conflicts) > 0 {
		return conflicts[0].failed
	}
	return r.Missing()
}

// Surplus says that the control plane has more hosts than are wanted, or is zero.
func (r Roles) Surplus() condition.Condition {
	if len(r.ControlPlane) <= r.Wanted {
		return condition.Condition{}
	}
	return condition.New(condition.ClusterRoles,
		fmt.Sprintf("%d hosts have the role control-plane (%s), and `%s` is %d", len(r.ControlPlane), hostnames(r.ControlPlane), r.setting, r.Wanted),
		"give the new ones another role or another cluster; or, to grow the control plane, raise that setting")
}

// Conflicts gives the faults that no further host can mend, each under a file that can.
func (r Roles) Conflicts() (problems []Problem) {
	add := func(p *Profile, cause, cure string) {
		failed := condition.New(condition.ClusterRoles, cause, cure)
		problems = append(problems, Problem{File: p.File, Message: failed.String(), MACs: p.MACs, failed: failed})
	}
	have := len(r.ControlPlane)
	var lent *Profile
	if i := slices.IndexFunc(r.ControlPlane, (*Profile).Lent); i >= 0 {
		lent = r.ControlPlane[i]
	}
	switch {
	case len(r.Bootstrap) > 1 && lent != nil:
		add(lent, fmt.Sprintf("%d hosts have the role bootstrap (%s)", len(r.Bootstrap), hostnames(r.Bootstrap)),
			fmt.Sprintf("keep one; `bootd assign %s control-plane` takes the role from the host that is only lent", lent.MACs[0]))
	case len(r.Bootstrap) > 1:
		add(r.Bootstrap[1], fmt.Sprintf("%d hosts have the role bootstrap (%s)", len(r.Bootstrap), hostnames(r.Bootstrap)),
			"keep one, and give the rest another role")
	case lent != nil && r.Wanted == 1:
		add(lent, lent.Hostname+" has `then: control-plane`, and a control plane of one has no host to lend",
			"remove that line; a single node has `role: control-plane`")
	case lent != nil && have > r.Wanted:
		others := slices.DeleteFunc(slices.Clone(r.ControlPlane), func(p *Profile) bool { return p == lent })
		add(lent, fmt.Sprintf("%s has `then: control-plane`, and the control plane of %d is full without it (%s)", lent.Hostname, r.Wanted, hostnames(others)),
			"give one of the others another role, or raise `"+r.setting+"`; before the install, you can instead write `then: worker` or remove that line")
	case have > r.Wanted && (len(r.Bootstrap) == 0 || have == 2):
		add(r.ControlPlane[r.Wanted], r.Surplus().Cause,
			fmt.Sprintf("give all but %d another role, or change that setting, which can be 1, 3, 4 or 5", r.Wanted))
	}
	return problems
}

// Problems gives the conflicts, and the missing roles of a cluster that has any of
// them. Those are a warning, as they are on the way to every cluster. The exception
// is a control plane of two, which looks like a cluster and never becomes one.
func (r Roles) Problems() []Problem {
	problems, missing := r.Conflicts(), r.Missing()
	if missing.Code != "" && len(r.Bootstrap)+len(r.ControlPlane) > 0 {
		problems = append(problems, Problem{File: profilesDir, Message: missing.String(), Warning: len(r.ControlPlane) != 2})
	}
	return problems
}

func hostnames(hosts []*Profile) string {
	var names []string
	for _, p := range hosts {
		names = append(names, p.Hostname)
	}
	return strings.Join(names, ", ")
}
