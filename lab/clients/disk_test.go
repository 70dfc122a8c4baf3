//go:build real

package clients

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// A smallDisk is a tmpfs on state/, in a mount namespace that ends with the test.
type smallDisk struct {
	*rig
	// inside runs a command line in that namespace.
	inside []string
	filler string
}

func (r *rig) smallDisk() smallDisk {
	state := filepath.Join(r.bootd.Dir, "state")
	holder := r.start(r.box, "unshare", "--mount", "--propagation", "private", "sh", "-ec",
		`mkdir -p "$0"; mount -t tmpfs -o size=1m,mode=700 state "$0"; echo mounted; exec sleep infinity`, state)
	r.expect(holder.Log, "^mounted")
	return smallDisk{
		rig:    r,
		inside: []string{"nsenter", fmt.Sprintf("--mount=/proc/%d/ns/mnt", holder.Pid)},
		filler: fmt.Sprintf("/proc/%d/root%s/filler", holder.Pid, state),
	}
}

func (d smallDisk) fill() {
	d.Helper()
	if err := os.WriteFile(d.filler, make([]byte, 2<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		d.Fatalf("filling the disk: got %v", err)
	}
}
