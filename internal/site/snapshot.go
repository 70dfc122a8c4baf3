// Package site turns the files of a site directory into immutable snapshots.
package site

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

// Snapshot is the site's files at one moment. Nothing in it ever changes.
// With several clusters, each has a view of it: see [Snapshot.Views].
type Snapshot struct {
	// Config is the settings that it was made under.
	Config *config.Config
	// Profiles are those in force, ordered by file name.
	Profiles []*Profile
	ByMAC    map[boot.MAC]*Profile
	// ControlPlane has the profiles that install bootstrap and the control plane.
	ControlPlane []*Profile
	// Successors has the profiles that take over when bootstrap is complete.
	Successors map[*Profile]*Profile
	Cluster    Cluster
	// MachineConfigs has, for control-plane and worker, the Ignition config of each
	// MachineConfig that can write to a disk at the first boot: it has disks, RAID,
	// filesystems or LUKS, or it merges another config. They are in the order in
	// which the cluster merges them, and come from manifests/ and bootstrap.ign.
	MachineConfigs map[boot.Role][]profiles.Fragment
	Assets         assets.Catalog
	Problems       []Problem
	// SpareGroups warns of the files of groups that have no host. They are not among
	// Problems, since on a running site a group comes before its members.
	SpareGroups []Problem
	// PasswordFiles has each bmc.password_file that is in force.
	PasswordFiles []FileUse

	// passwordFiles are as profiles and groups name them.
	passwordFiles []string
	origin        origin
	problemsOf    map[boot.MAC][]Problem
	// views and clusterNames are nil unless there are several clusters, and whole
	// unless this is the view of one of them.
	views        []*Snapshot
	clusterNames map[string]string
	whole        *Snapshot
	// afterBootstrap is nil without successors.
	afterBootstrap func() *Snapshot
}

// index completes a snapshot whose profiles, successors and problems are set.
func (s *Snapshot) index() {
	s.problemsOf = map[boot.MAC][]Problem{}
	for _, problem := range s.Problems {
		for _, mac := range problem.MACs {
			s.problemsOf[mac] = append(s.problemsOf[mac], problem)
		}
	}
	s.indexProfiles()
	s.addMerges(slices.Concat(s.Profiles, slices.Collect(maps.Values(s.Successors))))
}

// ProblemsOf gives the problems that hurt the machine with these MACs.
func (s *Snapshot) ProblemsOf(macs []boot.MAC) (problems []Problem) {
	for _, mac := range macs {
		for _, problem := range s.problemsOf[mac] {
			if !slices.ContainsFunc(problems, func(p Problem) bool { return p.String() == problem.String() }) {
				problems = append(problems, problem)
			}
		}
	}
	return problems
}

// Profile is a profile in force.
type Profile struct {
	profiles.Profile
	// Hash covers all that shapes the install: the effective profile, the role's
	// Ignition file and its MachineConfigs. The same files give the same hash after a restart.
	Hash [sha256.Size]byte
	// Changed is when bootd last saw any of the profile's files change.
	Changed time.Time
	// Holds says why this profile may not start an install, such as a hostname
	// that another profile has.
	Holds []condition.Condition
	// Successor is true for the profile that `then` gives a bootstrap host.
	Successor bool

	merge *merge
}

// Cluster is what openshift-install left in the cluster directory.
type Cluster struct {
	// ID is empty without a metadata.json.
	ID string
	// Ignition has a valid config for each role whose file is there.
	Ignition map[boot.Role][]byte
	// InPlace has what a single node unpacks to bootstrap, and is nil for another shape.
	InPlace []inventory.File
	// Expires is when the first certificate in bootstrap's config does, or zero.
	Expires time.Time
	// Platform is the one that bootstrap's config was made for.
	Platform Platform
	// Build is the SCOS build that `cluster prepare` found for it, if any.
	Build string
	// Kubeconfig is nil without auth/kubeconfig.
	Kubeconfig []byte

	// dir tells apart the clusters under `clusters:` that have no files yet.
	dir string
}

// Problem is a fault in one file.
type Problem struct {
	// File is relative to the site directory.
	File string `json:"file"`
	// Line is 0 when the fault is the whole file's.
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
	// Warning is true when the file is in force all the same.
	Warning bool `json:"warning,omitempty"`
	// MACs are the hosts that it hurts, as far as they are known.
	MACs []boot.MAC `json:"macs,omitempty"`

	// failed is set if the problem is a host check that has failed.
	failed condition.Condition
}

// SettingsProblem gives a fault in the settings as a problem, with its line if it has one.
func SettingsProblem(err error) Problem {
	if fault, ok := errors.AsType[*yamlfile.Error](err); ok {
		return Problem{File: fault.File, Line: fault.Line, Message: fault.Message}
	}
	return Problem{File: config.FileName, Message: err.Error()}
}

// RefusedSettings is the problem of an edit to the settings that a running daemon does not take.
func RefusedSettings(err error) Problem {
	problem := SettingsProblem(err)
	problem.Message += " (the last good settings stay in force)"
	return problem
}

// String gives the problem as "profiles/a.yaml:3: message".
func (p Problem) String() string {
	return (&profiles.Fault{File: p.File, Line: p.Line, Message: p.Message}).Error()
}

// Condition gives the problem as one of a host's reasons.
func (p Problem) Condition() condition.Condition { return cmp.Or(p.failed, fileProblem(p.String())) }

func fileProblem(text string) condition.Condition {
	return condition.New(condition.File, text, "see `bootd check`")
}
