//go:build real

package etcd_test

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/store/etcd"
	"github.com/bootd/bootd/lab/etcdtest"
)

const prefix = "/bootd/"

// order is a record that is a consent until it is doubted.
type order struct{ Doubted bool }

// box has a store with one table of orders, and its own way to etcd.
type box struct {
	*testing.T
	proxy                *etcdtest.Proxy
	dir, runtime, prefix string
	address, serves      netip.Addr
	holds                atomic.Bool
	requests             atomic.Uint64

	*store.Store
	backend *etcd.Backend
	table   *store.Table[order]
	stop    func()

	mu     sync.Mutex
	orders map[string]order
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func newBox(t *testing.T, server *etcdtest.Server, number byte, holds bool) *box {
	runtime, err := os.MkdirTemp("/dev/shm", "bootd-test-")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(runtime) })
	b := &box{T: t, proxy: server.Proxy(), dir: t.TempDir(), runtime: runtime, address: netip.AddrFrom4([4]byte{198, 18, 0, number})}
	b.prefix, b.serves = prefix, netip.MustParseAddr("198.18.0.1")
	b.holds.Store(holds)
	return b
}

// newSite gives the first box of a site, which has the address and an empty store.
func newSite(t *testing.T, server *etcdtest.Server) *box {
	b := newBox(t, server, 2, true)
	etcdtest.NewStore(t, b.site())
	return b
}

func (b *box) site() etcd.Site {
	return etcd.Site{Settings: etcdtest.Settings(b.proxy.Address, b.prefix), Dir: b.dir}
}

func (b *box) newBackend() *etcd.Backend {
	self := func() etcd.Box {
		return etcd.Box{Name: etcd.Name{Address: b.address}, Serves: b.serves, FilesDigest: "files", HoldsAddress: b.holds.Load()}
	}
	return etcd.New(etcd.Options{Settings: b.site().Settings, Dir: b.dir, Self: self, Requests: b.requests.Load})
}

func (b *box) start() *box {
	b.backend = b.newBackend()
	b.Store = store.New(store.Options{Dir: b.dir, Backend: b.backend, RuntimeDirs: []string{b.runtime}, Now: time.Now})
	b.table = store.Declare(b.Store, store.Table[order]{
		Bucket: store.Hosts,
		Load: func(_ *store.Tx, stored map[string]order) {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.orders = stored
		},
		Consents: func(o order) []string {
			if o.Doubted {
				return nil
			}
			return []string{"order"}
		},
		Doubt:   func(order, string) order { return order{Doubted: true} },
		Recover: func(order) (order, bool) { return order{Doubted: true}, true },
	})
	must(b.T, b.Open())
	b.stop = sync.OnceFunc(func() {
		b.Close()
		must(b.T, b.backend.Close())
	})
	b.Cleanup(b.stop)
	return b
}

func (b *box) place(name string) error {
	return b.Update(b.Context(), func(tx *store.Tx) error {
		b.table.Put(tx, name, order{})
		tx.OnFailure(func(tx *store.Tx) { b.table.Delete(tx, name) })
		return nil
	})
}

func (b *box) cancel(name string) {
	b.Helper()
	must(b.T, b.Update(b.Context(), func(tx *store.Tx) error { b.table.Delete(tx, name); return nil }))
}

func (b *box) await(what string, holds func() bool) {
	b.Helper()
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			b.Fatalf("%s is not %s: it has loaded %s, and its store says %v", b.address, what, b.loaded(), b.Down())
		}
	}
}

func (b *box) loaded() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return fmt.Sprint(b.orders)
}

func (b *box) awaitLoaded(want string) {
	b.Helper()
	b.await("loaded with "+want, func() bool { return b.loaded() == want })
}

// takeOver gives the box the address, and checks what it finds.
func (b *box) takeOver(want string) {
	b.Helper()
	b.holds.Store(true)
	b.await("active", func() bool { return b.Down() == nil })
	if got := b.loaded(); got != want {
		b.Fatalf("%s has taken over with %s, not %s", b.address, got, want)
	}
}

// pair gives an active box, and a standby that has seen it place the order "first".
func pair(t *testing.T) (server *etcdtest.Server, active, standby *box) {
	t.Parallel()
	server = etcdtest.Start(t)
	active, standby = newSite(t, server).start(), newBox(t, server, 3, false).start()
	must(t, active.place("first"))
	standby.awaitLoaded("map[first:{false}]")
	return server, active, standby
}
