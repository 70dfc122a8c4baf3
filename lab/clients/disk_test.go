//go:build real

package clients

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bootd/bootd/internal/loader"
	"github.com/bootd/bootd/lab"
)

const (
	storeDown = `"level":"error".*no space left on device.*no boot file or new lease`
	reserved  = "lease bound " + reservedIP + " .*name=w0\nfile="
	newcomer  = 99
)

func TestDiskFillsUp(t *testing.T) {
	r := newRig(t, serverMode)
	disk := r.smallDisk()
	serve := r.serveUnder(disk.inside...)
	matches(r, "the reservation with room", disk.boot(reservedMAC), reserved+loader.BIOS)
	disk.fill()
	// The database first uses up the pages that it already has.
	for n := 1; n < newcomer && serve.Count(storeDown) == 0; n++ {
		disk.boot(macNumber(n))
	}
	r.expect(serve.Log, storeDown)
	disk.servesOnlyReservationsUntilFreed(serve)
}

func TestStartOnAFullDisk(t *testing.T) {
	r := newRig(t, serverMode)
	disk := r.smallDisk()
	disk.fill()
	serve := r.serveUnder(disk.inside...)
	equal(r, "errors that name the full disk", serve.Count(storeDown), 1)
	disk.servesOnlyReservationsUntilFreed(serve)
}

// A smallDisk is a tmpfs on state/, in a mount namespace that ends with the test.
type smallDisk struct {
	*rig
	// inside runs a command line in that namespace.
	inside []string
	filler string
	client *lab.Host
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
		client: r.machine(r.network, reservedMAC),
	}
}

func (d smallDisk) fill() {
	d.Helper()
	if err := os.WriteFile(d.filler, make([]byte, 2<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		d.Fatalf("filling the disk: got %v", err)
	}
}

// boot asks as firmware does, and gives what udhcpc says.
func (d smallDisk) boot(mac string) string {
	d.Helper()
	d.ip(d.client, "link set eth0 address "+mac)
	_, lines := d.wait(d.start(d.client, d.udhcpcCommand("-n -q -t 3"+asBIOS)...))
	return strings.Join(lines, "\n")
}

func (d smallDisk) servesOnlyReservationsUntilFreed(serve *lab.Program) {
	r := d.rig
	matches(r, "the reservation on a full disk", d.boot(reservedMAC), reserved+"$")
	matches(r, "a new machine on a full disk", d.boot(macNumber(newcomer)), "no lease, failing")
	matches(r, "bootd hosts on a full disk", r.run(r.box, slices.Concat(d.inside, r.bootd.Command("hosts"))...), "no space left on device")

	r.must(os.Remove(d.filler))
	r.expect(serve.Log, "the store works again")
	matches(r, "the reservation with room again", d.boot(reservedMAC), reserved+loader.BIOS)
	matches(r, "a new machine with room again", d.boot(macNumber(newcomer)), "lease bound 192.0.2.1.*\nfile="+loader.BIOS)
}
