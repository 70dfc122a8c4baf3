//go:build real

package etcd_test

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/store/etcd"
	"github.com/bootd/bootd/lab/etcdtest"
)

func lease(mac string) store.Records {
	return store.Records{store.Leases: {"198.18.0.7": []byte(mac)}}
}

// The first box is frozen: it commits nothing for a while, and notices nothing.
func TestAWokenBoxIsFenced(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t)
	newSite(t, server)
	for _, late := range []store.Records{{}, lease("1")} {
		other := newBox(t, server, 3, true)
		frozen, successor := newBox(t, server, 2, true).newBackend(), other.newBackend()
		for _, b := range []*etcd.Backend{frozen, successor} {
			other.await("active", func() bool { _, _, err := b.Load(); return err == nil })
		}
		must(t, successor.Commit(lease("2")))
		for range 2 {
			if err := frozen.Commit(late); !errors.Is(err, store.ErrStandby) {
				t.Fatalf("the woken box got %v", err)
			}
		}
		must(t, errors.Join(frozen.Close(), successor.Commit(nil), successor.Close()))
		records, err := other.site().Read()
		if got := string(records[store.Leases]["198.18.0.7"]); got != "2" {
			t.Fatalf("the lease is %q: %v", got, err)
		}
	}
}

func TestABoxTakesTheStoreFromAWorkingOneOnlyWhenMachinesAskIt(t *testing.T) {
	_, a, b := pair(t)
	b.holds.Store(true)
	// Enough commits to outlast both the silence and the least term.
	for start := time.Now(); time.Since(start) < 3*time.Second; {
		must(t, a.Fence(t.Context()))
	}
	b.await("active", func() bool { b.requests.Add(1); return b.Down() == nil })
	// Even a transaction that only reads may have read what is out of date.
	if err := a.Fence(t.Context()); !errors.Is(err, store.ErrStandby) {
		t.Errorf("the first box got %v", err)
	}
	must(t, b.place("second"))
	a.awaitLoaded("map[first:{false} second:{false}]")
}

func TestOrdersOutlastAHandOverAndNotARestartOfEveryBox(t *testing.T) {
	_, a, b := pair(t)
	must(t, a.place("last"))
	a.stop()
	b.takeOver("map[first:{false} last:{false}]")
	b.stop()
	b.start().takeOver("map[first:{false} last:{false}]")
	b.stop()
	must(t, os.RemoveAll(b.runtime))
	b.start().takeOver("map[first:{true} last:{true}]")
}

func TestAnOrderThatWasReportedAsFailedIsNotCarriedOutElsewhere(t *testing.T) {
	_, a, b := pair(t)
	a.proxy.LoseAnswer(prefix+"log/", true)
	wantError(t, a.place("failed"), "etcd at")
	b.takeOver("map[failed:{true} first:{false}]")
}

func TestAFailedCommitThatWasStoredIsUndone(t *testing.T) {
	_, a, b := pair(t)
	a.proxy.LoseAnswer(prefix+"log/", true)
	wantError(t, a.place("failed"), "etcd at")
	b.awaitLoaded("map[failed:{false} first:{false}]")
	a.proxy.Mend()
	b.awaitLoaded("map[first:{false}]")
}

func TestALostAnswerFailsNothing(t *testing.T) {
	_, a, b := pair(t)
	a.proxy.LoseAnswer(prefix+"log/", false)
	must(t, a.place("second"))
	a.holds.Store(false)
	b.takeOver("map[first:{false} second:{false}]")
}

func TestARestoreOfEtcdRevivesNoOrder(t *testing.T) {
	for _, survivor := range []string{"the active box", "the standby", "a box that has followed the cancel and restarted"} {
		t.Run(survivor, func(t *testing.T) {
			server, a, b := pair(t)
			restore := server.Snapshot()
			a.cancel("first")
			b.awaitLoaded("map[]")
			switch survivor {
			case "the active box":
				restore()
				a.awaitLoaded("map[first:{true}]")
			case "the standby":
				a.stop()
				restore()
				b.takeOver("map[first:{true}]")
			default:
				a.stop()
				b.stop()
				restore()
				b.start().takeOver("map[first:{true}]")
			}
		})
	}
}

func TestAStandbyDropsTheMarkerOfAnOrderThatEndsElsewhere(t *testing.T) {
	server, a, b := pair(t)
	restore := server.Snapshot()
	a.holds.Store(false)
	b.takeOver("map[first:{false}]")
	a.awaitLoaded("map[first:{false}]")
	b.cancel("first")
	a.awaitLoaded("map[]")
	a.stop()
	b.stop()
	restore()
	a.start().takeOver("map[first:{true}]")
}

func TestAnOrderThatIsWithdrawnWithoutEtcdStaysSo(t *testing.T) {
	_, a, b := pair(t)
	b.proxy.Cut()
	b.await("without etcd", func() bool { return b.Fault() != nil })
	a.stop()
	b.Queue(func(tx *store.Tx) { b.table.Delete(tx, "first") })
	b.proxy.Mend()
	b.takeOver("map[first:{true}]")
}

func TestARestoredBackupRevivesNoOrderByAnotherBoxsMarker(t *testing.T) {
	_, a, b := pair(t)
	backup, err := a.backend.Database()
	must(t, err)
	a.stop()
	b.takeOver("map[first:{false}]")
	b.cancel("first")
	b.stop()
	must(t, os.WriteFile(filepath.Join(b.dir, store.DatabaseFile), backup, 0o600))
	_, err = b.site().MoveIn(nil, true, time.Now())
	must(t, err)
	a.start().takeOver("map[first:{true}]")
	must(t, a.place("second"))
	a.stop()
	a.start().takeOver("map[first:{true} second:{false}]")
}

func TestABoxKeepsToItsOwnSitesStore(t *testing.T) {
	server, a, _ := pair(t)
	stranger := newBox(t, server, 9, true)
	stranger.serves = stranger.address
	wantError(t, stranger.start().Down(), "is that of a site on 198.18.0.1")
	if files, _ := os.ReadDir(stranger.dir); len(files) > 0 {
		t.Errorf("it has been given %v", files)
	}
	a.stop()
	a.prefix = "/typo/"
	wantError(t, a.start().Down(), "correct `store.etcd.prefix`")
	if got := server.Ctl("get", "--prefix", a.prefix); got != "" {
		t.Errorf("etcd has %q", got)
	}
}

// The box may have stored other files after it last announced itself.
func TestWhatABoxSaidOfItsFilesBeforeATakeoverDoesNotCount(t *testing.T) {
	_, a, b := pair(t)
	digestOfA := func() string {
		for _, box := range b.backend.Status().Boxes {
			if box.Address == a.address {
				return box.FilesDigest
			}
		}
		return ""
	}
	b.await("told of the files", func() bool { return digestOfA() == "files" })
	a.proxy.Cut()
	b.takeOver("map[first:{false}]")
	if digestOfA() != "" {
		t.Error("it still counts")
	}
	a.holds.Store(false)
	a.proxy.Mend()
	b.await("told of them again", func() bool { return digestOfA() == "files" })
}

func TestANewBoxStartsNoStore(t *testing.T) {
	t.Parallel()
	b := newBox(t, etcdtest.Start(t), 3, true).start()
	wantError(t, b.Down(), "etcd has no store")
	_, err := b.backend.Database()
	wantError(t, err, "etcd")
	_, err = b.site().Database()
	wantError(t, err, "etcd has no store")
}

func TestARunningBoxFillsAnEmptiedEtcdWithAllThatItHad(t *testing.T) {
	for _, survivor := range []string{"the active box", "the standby"} {
		t.Run(survivor, func(t *testing.T) {
			server, a, b := pair(t)
			if survivor == "the standby" {
				a.stop()
				a = b
			}
			// Any order in the recovery copy would come back too.
			must(t, os.RemoveAll(filepath.Join(a.dir, "recovery.json")))
			server.Ctl("del", "--prefix", prefix)
			a.holds.Store(true)
			a.awaitLoaded("map[first:{true}]")
			a.await("active", func() bool { return a.Down() == nil })
			if records, err := a.site().Read(); err != nil || len(records[store.Hosts]) != 1 {
				t.Errorf("etcd has %s: %v", records, err)
			}
		})
	}
}

func TestAnEmptiedEtcdIsFilledFromTheRecoveryCopy(t *testing.T) {
	server, a, b := pair(t)
	key, err := a.Key()
	must(t, err)
	a.stop()
	b.stop()
	server.Ctl("del", "--prefix", prefix)
	b.start().takeOver("map[first:{true}]")
	if again, _ := b.Key(); string(again) != string(key) {
		t.Error("the key is new")
	}
}

func TestACommitThatBreaksOffLeavesNothing(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t)
	a := newSite(t, server)
	backend := a.newBackend()
	_, _, err := backend.Load()
	must(t, err)
	large := noise(2 << 20)
	a.proxy.LoseAnswer("/000002", true)
	wantError(t, backend.Commit(store.Records{store.Hosts: {"large": large}}), "etcd at")
	a.proxy.Mend()
	must(t, errors.Join(backend.Commit(lease("1")), backend.Close()))
	records, err := a.site().Read()
	if err != nil || len(records[store.Hosts]) != 0 || len(records[store.Leases]) != 1 {
		t.Errorf("got %d hosts and %d leases: %v", len(records[store.Hosts]), len(records[store.Leases]), err)
	}
}

func TestEtcdDoesNotGrow(t *testing.T) {
	etcd.CompactAtEachCommit(t)
	server := etcdtest.Start(t)
	backend := newSite(t, server).newBackend()
	defer backend.Close()
	_, _, err := backend.Load()
	must(t, err)
	hasHistory := func() bool {
		for range 50 {
			must(t, backend.Commit(lease(string(noise(64<<10)))))
		}
		_, err := server.Try("get", "--rev=2", prefix+"head")
		return err == nil
	}
	server.Ctl("put", "/another/program", "x")
	if !hasHistory() {
		t.Error("another program's history was compacted")
	}
	server.Ctl("del", "/another/program")
	if hasHistory() {
		t.Error("the history stays")
	}
	if entries := strings.Count(server.Ctl("get", "--prefix", "--keys-only", prefix+"log/"), prefix); entries > 20 {
		t.Errorf("the log has %d entries", entries)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

func TestWhatIsNotUsableIsLeftAlone(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t)
	for head, want := range map[string]string{
		"hello":                           "is not bootd's",
		`{"format":99}`:                   "a newer bootd wrote it",
		`{"format":2,"first":1,"last":1}`: "is damaged",
	} {
		server.Ctl("put", prefix+"head", head)
		backend := newBox(t, server, 2, true).newBackend()
		_, _, err := backend.Load()
		wantError(t, errors.Join(err, backend.Close()), want)
		if got := server.Ctl("get", "--prefix", prefix); got != prefix+"head\n"+head+"\n" {
			t.Errorf("etcd has %q", got)
		}
	}
}

func TestAMoveLosesNothing(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t)
	a, b := newBox(t, server, 2, true), newBox(t, server, 3, true)
	fill := func(on *box, mac string) []byte {
		database := store.NewBolt(on.dir)
		_, key, err := database.Load()
		must(t, errors.Join(err, database.Commit(lease(mac)), database.Close()))
		return key
	}
	leaseIn := func(path string) string {
		dir := t.TempDir()
		must(t, os.Link(path, filepath.Join(dir, store.DatabaseFile)))
		records, err := store.ReadBolt(dir, store.Leases)
		must(t, err)
		return string(records[store.Leases]["198.18.0.7"])
	}
	_, err := a.site().MoveOut(func(store.Records) error { return nil })
	wantError(t, err, "etcd has no store")
	_, err = a.site().MoveIn(nil, false, time.Now())
	wantError(t, err, "there is no")

	oldKey, key := fill(a, "1"), fill(b, "2")
	_, _, err = a.newBackend().Load()
	wantError(t, err, "bootd store move etcd")
	_, err = a.site().MoveIn(nil, false, time.Now())
	must(t, err)
	_, _, err = store.NewBolt(a.dir).Load()
	wantError(t, err, "bootd store move bbolt")

	_, err = b.site().MoveIn(nil, false, time.Now())
	wantError(t, err, "--replace")
	moved, err := b.site().MoveIn(nil, true, time.Now())
	must(t, err)
	if len(moved.Kept) != 2 || leaseIn(moved.Kept[0]) != "1" || leaseIn(moved.Kept[1]) != "2" {
		t.Errorf("got %+v", moved)
	}

	_, err = a.site().MoveOut(func(store.Records) error { return nil })
	must(t, err)
	database := store.NewBolt(a.dir)
	records, gotKey, err := database.Load()
	must(t, errors.Join(err, database.Close()))
	if string(records[store.Leases]["198.18.0.7"]) != "2" || string(gotKey) != string(key) {
		t.Errorf("got %s, or another key", records)
	}
	replaced, _ := filepath.Glob(filepath.Join(a.dir, "*.key.replaced-*"))
	if len(replaced) != 2 {
		t.Fatalf("the earlier keys are in %v", replaced)
	}
	if kept, _ := os.ReadFile(replaced[0]); string(kept) != string(oldKey) {
		t.Error("the earlier key is lost")
	}
}
