package answer

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/http"
	"github.com/bootd/bootd/internal/core"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/inventory"
)

var (
	reservedMAC = boot.MAC{2, 0, 0, 0, 0, 1}
	workerMAC   = boot.MAC{2, 0, 0, 0, 0, 2}
	ignoredMAC  = boot.MAC{2, 0, 0, 0, 0, 3}
	strangerMAC = boot.MAC{2, 0, 0, 0, 0, 4}
	uefi        = &dhcp.Client{Firmware: boot.UEFIAMD64}
	addr        = netip.MustParseAddr

	errDiskFull = errors.New("no space left on device")
)

var siteFiles = map[string]string{
	"bootd.yaml": `
network: {gateway: 198.18.0.100}
dhcp:
  mode: server
  range: 198.18.0.100-198.18.0.199
  lease_time: 1h
  subnets: [{cidr: 198.51.100.0/24, range: 198.51.100.50-198.51.100.99, gateway: 198.51.100.1}]
`,
	"cluster/worker.ign":              `{"ignition":{"version":"3.2.0"}}`,
	"profiles/02-00-00-00-00-01.yaml": "role: worker\nhostname: w0\nip: 198.18.0.101\n",
	"profiles/02-00-00-00-00-02.yaml": "role: worker\n",
	"profiles/02-00-00-00-00-03.yaml": "role: ignore\n",
}

// rig is a server-mode site without its sockets, on a disk that can fill up.
type rig struct {
	*testing.T
	*Answers
	dir  string
	full atomic.Bool
	skew atomic.Int64
	stop func()
}

type fillingStore struct {
	*store.Bolt
	full *atomic.Bool
}

func (s fillingStore) Commit(r store.Records) error {
	if s.full.Load() {
		return errDiskFull
	}
	return s.Bolt.Commit(r)
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, dir: t.TempDir()}
	for name, contents := range siteFiles {
		r.write(name, contents)
	}
	r.start()
	t.Cleanup(func() { r.stop() })
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) write(name, contents string) {
	r.must(os.MkdirAll(filepath.Dir(filepath.Join(r.dir, name)), 0o755))
	r.must(os.WriteFile(filepath.Join(r.dir, name), []byte(contents), 0o644))
}

func (r *rig) start() {
	cfg, err := config.Load(r.dir)
	r.must(err)
	r.must(cfg.Resolve([]netip.Prefix{netip.MustParsePrefix("198.18.0.1/24")}))
	bolt, agent := store.NewBolt(filepath.Join(r.dir, "state")), func(boot.Arch) ([]byte, error) { return nil, nil }
	// The clock moves on once the files are read, so that they have settled.
	var settling atomic.Int64
	state, err := core.Open(core.Options{
		Dir: r.dir, Config: func() *config.Config { return cfg }, Backend: fillingStore{bolt, &r.full}, Agent: agent, Log: zerolog.Nop(), Neighbour: neighbour,
		Now: func() time.Time { return time.Now().Add(time.Duration(settling.Load() + r.skew.Load())) },
	})
	r.must(err)
	settling.Store(int64(time.Minute))
	snap := state.Files.Snapshot()
	snap.Assets = append(snap.Assets, assets.Set{Kind: assets.SCOS, Arch: boot.AMD64, Kernel: "kernel", Initrd: "initrd"})
	snap.AfterBootstrap().Assets = snap.Assets
	r.Answers = &Answers{Core: state, Agent: agent, AssetsDir: filepath.Join(r.dir, "assets")}
	_ = state.Fleet.Review(r.Context()) // It fails while the store is down.
	r.stop = func() { state.Close(); r.must(bolt.Close()) }
}

func (r *rig) reinstall(mac boot.MAC) error {
	_, err := r.Fleet.Send(r.Context(), mac, host.Reinstall{OrderID: rand.Text(), Plan: host.Plan{Blind: true}})
	return err
}

// crash loses all that was not on disk already.
func (r *rig) crash() {
	r.full.Store(true)
	r.stop()
	r.full.Store(false)
	r.start()
}

func (r *rig) dhcp() DHCP { return DHCP{r.Answers} }

func (r *rig) lease(req dhcp.Request) (dhcp.Lease, error) {
	offer, err := r.dhcp().Offer(req)
	if err != nil {
		return offer, err
	}
	req.Address = offer.Address.Addr()
	return r.dhcp().Grant(r.Context(), req)
}

func (r *rig) address(mac boot.MAC) netip.Addr {
	r.Helper()
	l, err := r.lease(dhcp.Request{MAC: mac})
	r.must(err)
	return l.Address.Addr()
}

func (r *rig) bootFile(mac boot.MAC, client *dhcp.Client) string {
	return r.dhcp().BootFile(dhcp.Request{MAC: mac, Client: client})
}

func (r *rig) secret(mac boot.MAC) string {
	view, err := r.Fleet.Host(mac)
	r.must(err)
	key, err := r.Store.Key()
	r.must(err)
	return sign(key, claim{MAC: mac, Ticket: view.Ticket})
}

// Each machine is on the link at an address that ends as its MAC does, beside any lease.
func linkAddress(mac boot.MAC) netip.Addr {
	return netip.AddrFrom4([4]byte{10, mac[3], mac[4], mac[5]})
}

func neighbour(address netip.Addr) (boot.MAC, bool, error) {
	a := address.As4()
	return boot.MAC{2, 0, 0, a[1], a[2], a[3]}, a[0] == 10, nil
}

// clientOf gives the address of the machine that an install is for.
func (r *rig) clientOf(secret string) netip.Addr {
	raw, err := hex.DecodeString(secret)
	r.must(err)
	return linkAddress(boot.MAC(raw))
}

func (r *rig) guard(secret string) error {
	inv := &inventory.Inventory{BootID: "b", Disks: []inventory.Disk{{Name: "vda", Contents: inventory.Empty}}}
	_, err := HTTP{r.Answers}.Guard(r.Context(), secret, r.clientOf(secret), inv, http.Proof{})
	return err
}

func TestBootFiles(t *testing.T) {
	r := newRig(t)
	for client, want := range map[dhcp.Client]string{
		{Firmware: boot.BIOS}:                    "undionly.kpxe",
		{Firmware: boot.UEFIAMD64}:               "ipxe.efi",
		{Firmware: boot.UEFIARM64}:               "snp.efi",
		{Firmware: boot.UEFIAMD64, HTTP: true}:   "http://198.18.0.1:8080/ipxe/ipxe.efi",
		{Firmware: boot.BIOS, RunsScripts: true}: "http://198.18.0.1:8080/hosts/02-00-00-00-00-04/boot.ipxe",
		{ArchCode: 6}:                            "",
	} {
		if got := r.bootFile(strangerMAC, &client); got != want {
			t.Errorf("%+v got %q, want %q", client, got, want)
		}
	}
	if got := r.bootFile(ignoredMAC, uefi); got != "" {
		t.Errorf("an ignored host got %q", got)
	}
}

func TestLeases(t *testing.T) {
	r := newRig(t)
	if got := r.address(strangerMAC); got != addr("198.18.0.102") {
		t.Errorf("got %s, want the first address after the gateway and the reservation", got)
	}
	if _, err := r.Fleet.Host(strangerMAC); err == nil {
		t.Error("a client that is not booting became a host")
	}
	l, err := r.lease(dhcp.Request{MAC: reservedMAC})
	if err != nil || l.Address.String() != "198.18.0.101/24" || l.Hostname != "w0" || l.Duration != time.Hour {
		t.Errorf("got %+v, %v", l, err)
	}

	l, err = r.lease(dhcp.Request{MAC: workerMAC, Relay: addr("198.51.100.1")})
	if err != nil || l.Address.String() != "198.51.100.50/24" || l.Gateway != addr("198.51.100.1") {
		t.Errorf("behind a relay: %+v, %v", l, err)
	}
	_, err = r.dhcp().Grant(t.Context(), dhcp.Request{MAC: workerMAC, Address: l.Address.Addr(), Renewing: true})
	r.must(err)
	if _, err := r.dhcp().Grant(t.Context(), dhcp.Request{MAC: workerMAC, Address: l.Address.Addr()}); !errors.Is(err, dhcp.ErrWrongAddress) {
		t.Errorf("a client that moved to another network got %v", err)
	}
	if _, err := r.lease(dhcp.Request{MAC: workerMAC, Relay: addr("203.0.113.1")}); err == nil || !strings.Contains(err.Error(), "dhcp.subnets") {
		t.Errorf("an unknown relay got %v", err)
	}
}

func TestAcknowledgedMeansOnDisk(t *testing.T) {
	r := newRig(t)
	granted := make([]netip.Addr, 50)
	var clients sync.WaitGroup
	for i := range granted {
		clients.Go(func() {
			l, _ := r.lease(dhcp.Request{MAC: boot.MAC{4, 0, 0, 0, 0, byte(i)}})
			granted[i] = l.Address.Addr()
		})
	}
	clients.Wait()
	r.crash()
	for i, address := range granted {
		if _, err := r.dhcp().Grant(t.Context(), dhcp.Request{MAC: strangerMAC, Address: address}); !errors.Is(err, dhcp.ErrWrongAddress) {
			t.Errorf("%s was given twice", address)
		}
		if got := r.address(boot.MAC{4, 0, 0, 0, 0, byte(i)}); got != address {
			t.Errorf("client %d had %s and gets %s", i, address, got)
		}
	}

	secret := r.secret(workerMAC)
	r.must(r.guard(secret))
	r.crash()
	r.must(HTTP{r.Answers}.Result(t.Context(), secret, r.clientOf(secret), inventory.Result{OK: true}, http.Proof{}))
	r.crash()
	if got := r.bootFile(workerMAC, uefi); got != "" {
		t.Errorf("an installed host got %q", got)
	}
}

func TestAFullDiskStopsAllButReservations(t *testing.T) {
	r := newRig(t)
	secret := r.secret(workerMAC)
	r.full.Store(true)
	if err := r.reinstall(reservedMAC); !errors.Is(err, errDiskFull) {
		t.Errorf("an order gave %v", err)
	}
	if _, err := r.lease(dhcp.Request{MAC: strangerMAC}); !errors.Is(err, errDiskFull) {
		t.Errorf("a new lease gave %v", err)
	}
	if err := r.guard(secret); !errors.Is(err, errDiskFull) {
		t.Errorf("the guard got %v", err)
	}
	if r.address(reservedMAC) != addr("198.18.0.101") || r.bootFile(reservedMAC, uefi) != "" {
		t.Error("a reserved host lost its address or got a boot file")
	}

	r.mend()
	r.must(r.guard(secret))
	r.crash()
	if view, _ := r.Fleet.Host(reservedMAC); view.Host.Order != nil {
		t.Error("an order that was reported as failed stands")
	}
}

func TestAForgetThatFailsHasNotHappened(t *testing.T) {
	r := newRig(t)
	address, secret := r.address(workerMAC), r.secret(workerMAC)
	r.must(r.guard(secret))
	r.must(HTTP{r.Answers}.Result(t.Context(), secret, r.clientOf(secret), inventory.Result{OK: true}, http.Proof{}))
	kept := func() {
		t.Helper()
		view, err := r.Fleet.Host(workerMAC)
		if err != nil || view.State != boot.StateInstalled || !slices.Contains(view.Leased, address) {
			t.Fatalf("the host is %s at %v (%v)", view.State, view.Leased, err)
		}
	}
	r.full.Store(true)
	if err := r.Fleet.Forget(t.Context(), workerMAC); !errors.Is(err, errDiskFull) {
		t.Fatalf("forget gave %v", err)
	}
	kept()
	r.mend()
	r.crash()
	kept()
}

func TestAnInstallTurnsItsLeaseIntoAReservation(t *testing.T) {
	r := newRig(t)
	address, secret := r.address(workerMAC), r.secret(workerMAC)
	r.must(r.guard(secret))
	r.must(HTTP{r.Answers}.Result(t.Context(), secret, r.clientOf(secret), inventory.Result{OK: true}, http.Proof{}))
	r.skew.Store(int64(48 * time.Hour))
	if _, err := r.dhcp().Grant(t.Context(), dhcp.Request{MAC: strangerMAC, Address: address}); !errors.Is(err, dhcp.ErrWrongAddress) {
		t.Errorf("a stranger's request gave %v", err)
	}
	if got := r.address(workerMAC); got != address {
		t.Errorf("installed at %s, and now gets %s", address, got)
	}
}

func TestTheInstallScriptGoesToTheLeaseHolderAlone(t *testing.T) {
	r := newRig(t)
	address := r.address(reservedMAC)
	_, err := HTTP{r.Answers}.Script(reservedMAC, "", addr("198.18.0.66"))
	if refusal, ok := errors.AsType[*http.Refusal](err); !ok || refusal.Status != 403 {
		t.Errorf("another address got %v", err)
	}
	if script, err := (HTTP{r.Answers}).Script(reservedMAC, "", address); !strings.Contains(script, "/install/") {
		t.Errorf("the holder got %q, %v", script, err)
	}
}

func (r *rig) install(mac boot.MAC) {
	secret := r.secret(mac)
	r.must(r.guard(secret))
	r.must(HTTP{r.Answers}.Result(r.Context(), secret, r.clientOf(secret), inventory.Result{OK: true}, http.Proof{}))
}

func TestAGoAheadThatCouldNotBeStoredIsTakenBack(t *testing.T) {
	r := newRig(t)
	secret := r.secret(workerMAC)
	r.full.Store(true)
	if err := r.guard(secret); !errors.Is(err, errDiskFull) {
		t.Errorf("the guard got %v", err)
	}
	if view, _ := r.Fleet.Host(workerMAC); view.Host.Write != nil || view.State != boot.StatePending {
		t.Errorf("the host is %s", view.State)
	}
}

func TestAnInstalledHostKeepsItsAddressWithoutTheDatabase(t *testing.T) {
	r := newRig(t)
	address := r.address(workerMAC)
	r.install(workerMAC)
	for _, database := range []string{strings.Repeat("damage", 10000), ""} {
		r.stop()
		r.write("state/bootd.db", database)
		r.start()
		if _, err := r.dhcp().Grant(t.Context(), dhcp.Request{MAC: strangerMAC, Address: address}); err == nil {
			t.Error("a stranger got the address")
		}
		if got := r.address(workerMAC); got != address {
			t.Errorf("installed at %s, and now gets %s", address, got)
		}
	}
}

func TestAnOrderMovesNoRunningNode(t *testing.T) {
	r := newRig(t)
	r.install(reservedMAC)
	r.write("profiles/02-00-00-00-00-01.yaml", "role: worker\nip: 198.18.0.12\n")
	r.crash()
	r.must(r.reinstall(reservedMAC))
	if got := r.address(reservedMAC); got != addr("198.18.0.101") {
		t.Errorf("the running node got %s", got)
	}
	if l, _ := r.lease(dhcp.Request{MAC: reservedMAC, Client: uefi}); l.Address.Addr() != addr("198.18.0.12") || r.address(reservedMAC) != addr("198.18.0.12") {
		t.Errorf("its firmware got %s, or its installer got another", l.Address)
	}
}

func (r *rig) mend() {
	r.full.Store(false)
	for deadline := time.Now().Add(time.Minute); r.Store.Down() != nil && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
}

// ordered gives the install URL's secret of an installed host with an open order.
func (r *rig) ordered(mac boot.MAC) string {
	secret := r.secret(mac)
	r.must(r.guard(secret))
	r.must(HTTP{r.Answers}.Result(r.Context(), secret, r.clientOf(secret), inventory.Result{OK: true}, http.Proof{}))
	r.must(r.reinstall(mac))
	return r.secret(mac)
}

func TestAGoAheadThatIsNotStoredSpendsNothing(t *testing.T) {
	r := newRig(t)
	secret := r.ordered(workerMAC)
	r.full.Store(true)
	inv := &inventory.Inventory{BootID: "later", Disks: []inventory.Disk{{Name: "vda", Contents: inventory.Empty}}}
	if _, err := (HTTP{r.Answers}).Guard(t.Context(), secret, r.clientOf(secret), inv, http.Proof{}); !errors.Is(err, errDiskFull) {
		t.Errorf("the guard got %v", err)
	}
	r.mend()
	r.crash()
	if view, _ := r.Fleet.Host(workerMAC); view.Host.Order == nil || view.Host.Installed == nil || len(view.Host.Attempts) > 0 {
		t.Errorf("the host is %+v", view.Host)
	}
}

func TestAnOrderIsCancelledOnAFullDisk(t *testing.T) {
	r := newRig(t)
	r.ordered(workerMAC)
	r.ordered(reservedMAC)
	r.full.Store(true)
	// The first finds the disk full, and the second comes when that is known.
	for _, mac := range []boot.MAC{workerMAC, reservedMAC} {
		if err := r.Fleet.Cancel(t.Context(), mac); !errors.Is(err, errDiskFull) || !strings.Contains(err.Error(), "is withdrawn") {
			t.Errorf("cancelling gave %v", err)
		}
	}
	r.mend()
	r.crash()
	if got := r.bootFile(workerMAC, uefi) + r.bootFile(reservedMAC, uefi); got != "" {
		t.Errorf("a cancelled order boots %q", got)
	}
}

func TestAReservationOutlastsADatabaseThatIsReadLate(t *testing.T) {
	r := newRig(t)
	r.stop()
	r.write("state/bootd.db", strings.Repeat("damage", 10000))
	r.write("profiles/02-00-00-00-00-77.yaml", "role: worker\nhostname: late\nip: 198.18.0.77\n")
	r.start()
	r.must(os.Remove(filepath.Join(r.dir, "state", "bootd.db")))
	// Nothing rescans the files here.
	for r.Store.Down() != nil {
		time.Sleep(10 * time.Millisecond)
	}
	if got := r.address(boot.MAC{2, 0, 0, 0, 0, 0x77}); got.String() != "198.18.0.77" {
		t.Errorf("the host has %s", got)
	}
}
