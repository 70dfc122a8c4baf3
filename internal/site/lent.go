package site

import (
	"crypto/sha256"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/profiles"
	"github.com/bootd/bootd/rootfs"
)

// delayedHA is the empty file that lets etcd drop its bootstrap member once it has
// two others. Without it etcd waits for three, and the third is the bootstrap host
// itself. See pkg/cmd/render/render.go and pkg/operator/bootstrapteardown in
// openshift/cluster-etcd-operator.
var delayedHA = profiles.Fragment{
	File: "then: control-plane",
	JSON: []byte(`{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"/opt/openshift/assisted-install-bootstrap","mode":420,"contents":{"source":"data:,"}}]}}`),
}

// markIfLent adds delayedHA to the bootstrap install of a lent host.
func (h *candidate) markIfLent() {
	if h.Then == boot.RoleControlPlane {
		h.Ignition, h.digests = append(h.Ignition, delayedHA), append(h.digests, sha256.Sum256(delayedHA.JSON))
	}
}

// isDeferred reports whether a config is kept for a lent host's second install, as it
// sets up storage. What bootstrap left on a data disk would either reach the
// node, such as in /var/lib/etcd, or need a consent that bootd's own order lacks.
func (h *candidate) isDeferred(s *source, v *version) bool {
	if h.Then != boot.RoleControlPlane || s.file == fileOf(h.cluster, roleFiles[h.Role]) {
		return false
	}
	config := profiles.Outline(v.fragment.JSON)
	storage := config.Storage
	return len(storage.Disks)+len(storage.Raid)+len(storage.Filesystems)+len(storage.Luks)+len(rootfs.DiskCommands(config.Systemd.Units)) > 0
}
