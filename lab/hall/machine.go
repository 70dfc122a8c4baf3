package hall

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

// An Outcome is how a boot ended.
type Outcome string

// The ways in which a boot ends well.
const (
	// FromDisk is a boot that was offered nothing.
	FromDisk Outcome = "started from its disk"
	// Discovered is one that ran discovery until it was told to restart.
	Discovered Outcome = "ran discovery"
	// Installed is one that wrote the disk and had its result taken.
	Installed Outcome = "installed"
)

const announceEvery = 2 * time.Second

// A Machine is a UEFI server with one disk. It is for one goroutine.
type Machine struct {
	MAC boot.MAC
	// Address is that of its last ACK.
	Address netip.Addr
	// Stamp is on its disk, and Writes counts how often that was written.
	Stamp  *inventory.Stamp
	Writes int
	// GoAheads has the install ID of each that it was given.
	GoAheads []string
	// Writing, if it is set, is called between a go-ahead and the write.
	Writing func()

	hall   *Hall
	bootID string
}

// Machines gives count machines with empty disks. A number always has the same MAC.
func (h *Hall) Machines(first, count int) []*Machine {
	machines := make([]*Machine, count)
	for i := range machines {
		n := first + i
		machines[i] = &Machine{MAC: boot.MAC{0x52, 0x54, 1, byte(n >> 16), byte(n >> 8), byte(n)}, hall: h}
	}
	return machines
}

// ProfileFile is where in a site the machine's profile belongs.
func (m *Machine) ProfileFile() string { return "profiles/" + m.MAC.Dashes() + ".yaml" }

// Storm switches machines on at even steps within a time, and fails unless each
// boot has the outcome.
func Storm(ctx context.Context, machines []*Machine, within time.Duration, want Outcome) error {
	var (
		booting  sync.WaitGroup
		mu       sync.Mutex
		failures []error
	)
	for i, m := range machines {
		booting.Go(func() {
			sleep(ctx, within*time.Duration(i)/time.Duration(len(machines)))
			if got, err := m.Boot(ctx); err != nil || got != want {
				mu.Lock()
				defer mu.Unlock()
				failures = append(failures, errors.Join(fmt.Errorf("%s has not %s: %s", m.MAC, want, got), err))
			}
		})
	}
	if booting.Wait(); len(failures) > 0 {
		return fmt.Errorf("%d of %d machines failed, the first so: %w", len(failures), len(machines), failures[0])
	}
	return nil
}

var image = regexp.MustCompile(`(?m)^(?:kernel|initrd --name \S+) (\S+)`)

// Boot follows one boot from power-on.
func (m *Machine) Boot(ctx context.Context) (Outcome, error) {
	m.bootID = rand.Text()
	loader, err := m.Lease(ctx, Firmware)
	if err != nil || loader == "" {
		return FromDisk, err
	}
	if _, err := m.TFTP(ctx, loader); err != nil {
		return "", err
	}
	url, err := m.Lease(ctx, IPXE)
	if err != nil || url == "" {
		return FromDisk, err
	}
	script, err := m.get(ctx, url)
	if err != nil || string(script) == boot.DiskScript {
		return FromDisk, err
	}
	for _, match := range image.FindAllSubmatch(script, -1) {
		if _, err := m.get(ctx, string(match[1])); err != nil {
			return "", err
		}
	}
	if _, err := m.Lease(ctx, Linux); err != nil {
		return "", err
	}
	if server := argument(string(script), boot.ServerArg); server != "" {
		return Discovered, m.discovery(ctx, server)
	}
	return Installed, m.install(ctx, string(script))
}

// install does what SCOS live, the guard and coreos-installer do.
func (m *Machine) install(ctx context.Context, script string) error {
	if _, err := m.get(ctx, argument(script, "coreos.live.rootfs_url")); err != nil {
		return err
	}
	liveURL := argument(script, "ignition.config.url")
	text, err := m.get(ctx, liveURL)
	if err != nil {
		return err
	}
	var live struct {
		Storage struct {
			Files []struct{ Contents struct{ Source string } }
		}
	}
	if err := json.Unmarshal(text, &live); err != nil {
		return err
	}
	for _, file := range live.Storage.Files {
		if source := file.Contents.Source; strings.HasPrefix(source, "http") {
			if _, err := m.get(ctx, source); err != nil {
				return err
			}
		}
	}
	url := strings.TrimSuffix(liveURL, "/live.ign")
	var goAhead inventory.GoAhead
	if err := post(ctx, m, url+"/guard", m.inventory(), &goAhead); err != nil {
		return err
	}
	if goAhead.Disk != m.inventory().Disks[0].Path() {
		return fmt.Errorf("the go-ahead names the disk %q", goAhead.Disk)
	}
	m.Stamp, m.GoAheads = nil, append(m.GoAheads, goAhead.Stamp.InstallID)
	if m.Writing != nil {
		m.Writing()
	}
	if _, err := m.get(ctx, argument(script, "coreos.inst.ignition_url")); err != nil {
		return err
	}
	m.Stamp = &goAhead.Stamp
	m.Writes++
	return post(ctx, m, url+"/result", inventory.Result{OK: true, BootID: m.bootID}, &struct{}{})
}

// discovery does what the agent does, until bootd asks for a restart.
func (m *Machine) discovery(ctx context.Context, server string) error {
	listener, err := m.hall.Host.ListenAt(netip.AddrPortFrom(m.Address, inventory.AgentPort))
	if err != nil {
		return err
	}
	hardware := m.inventory()
	agent := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(hardware) })}
	var serving sync.WaitGroup
	defer serving.Wait()
	defer agent.Close()
	serving.Go(func() { _ = agent.Serve(listener) })
	for {
		var standing inventory.Standing
		err := post(ctx, m, server+"/hosts/"+m.MAC.Dashes()+"/announce", inventory.Announcement{BootID: m.bootID}, &standing)
		if err != nil || standing.Reboot {
			return err
		}
		sleep(ctx, announceEvery)
	}
}

func (m *Machine) inventory() inventory.Inventory {
	disk := inventory.Disk{Name: "vda", Serial: m.MAC.Dashes(), SizeBytes: 480e9, Contents: inventory.Empty, Stamp: m.Stamp}
	if m.Stamp != nil {
		disk.Contents = inventory.CoreOS
	}
	return inventory.Inventory{
		SchemaVersion: inventory.SchemaVersion, BootID: m.bootID, CPU: inventory.CPU{Threads: 8}, MemoryBytes: 32 << 30,
		Interfaces: []inventory.Interface{{Name: "eth0", MAC: m.MAC.String()}}, Disks: []inventory.Disk{disk},
	}
}
