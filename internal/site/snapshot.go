// Package site turns the files of a site directory into immutable snapshots.
package site

import (
	"crypto/sha256"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/profiles"
)

// Snapshot is the site's files at one moment. Nothing in it ever changes.
type Snapshot struct {
	// Profiles are those in force, ordered by file name.
	Profiles []*Profile
	ByMAC    map[boot.MAC]*Profile
	// Successors has the profiles that take over when bootstrap is complete.
	Successors map[*Profile]*Profile
	Cluster    Cluster
	// MachineConfigs has, for control-plane and worker, the Ignition config of each
	// MachineConfig that can write to a disk at the first boot: it has disks, RAID,
	// filesystems or LUKS, or it merges another config. They are in the order in
	// which the cluster merges them, and come from manifests/ and bootstrap.ign.
	// A config that has not changed keeps its bytes from one snapshot to the next.
	MachineConfigs map[boot.Role][]profiles.Fragment
	Assets         assets.Catalog
	Problems       []Problem

	origin origin
}

// Profile is a profile in force.
type Profile struct {
	profiles.Profile
	// Hash covers all that shapes the install: the effective profile, the role's
	// Ignition file and its MachineConfigs. The same files give the same hash after a restart.
	Hash [sha256.Size]byte
	// Changed is when bootd last saw any of the profile's files change.
	Changed time.Time
	// Blocked, if set, says why this profile may not start an install and what
	// to do, such as a hostname or address that another profile has.
	Blocked string
	// Stranded is true when it is blocked only because profiles/ cannot be listed.
	// Its name and address still hold.
	Stranded bool
}

// Cluster is what openshift-install left in the cluster directory.
type Cluster struct {
	// ID is empty without a metadata.json.
	ID string
	// Ignition has a valid config for each role whose file is there.
	Ignition map[boot.Role][]byte
	// Expires is when the first certificate in bootstrap's config does, or zero.
	Expires time.Time
	// Build is the SCOS build that `cluster prepare` found for it, if any.
	Build string
	// Kubeconfig is nil without auth/kubeconfig.
	Kubeconfig []byte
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
}

// String gives the problem as "profiles/a.yaml:3: message".
func (p Problem) String() string {
	return (&profiles.Fault{File: p.File, Line: p.Line, Message: p.Message}).Error()
}
