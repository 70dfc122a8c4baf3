package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ipam/lease"
	"github.com/bootd/bootd/internal/timeline"
)

var (
	mac  = boot.MAC{2, 0, 0, 0, 0, 1}
	when = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reopen opens a store, commits any changes and closes it again.
func reopen(t *testing.T, dir string, changes ...Records) Contents {
	t.Helper()
	return reopenWith(t, New(dir), changes...)
}

func reopenWith(t *testing.T, b *Bolt, changes ...Records) Contents {
	t.Helper()
	contents, err := b.Load()
	must(t, err)
	for _, change := range changes {
		must(t, b.Commit(change))
	}
	must(t, b.Close())
	return contents
}

func withOrder(order *host.Order) Records {
	h := host.New(mac)
	h.Order = order
	return Records{Hosts: map[string]*host.Host{h.ID: &h}}
}

func TestRecordsComeBackWhole(t *testing.T) {
	dir, address, number := t.TempDir(), netip.MustParseAddr("192.0.2.9"), uint32(3)
	want := withOrder(&host.Order{ID: "o", Placed: when})
	want.Timelines = map[string]*timeline.Entries{mac.Dashes(): {{Time: when, Kind: timeline.KindOffer, Text: "x"}}}
	want.Leases = map[netip.Addr]*lease.Lease{address: {Address: address, MAC: mac, Expires: when}}
	want.Retired = map[boot.MAC]*uint32{mac: &number}
	want.Milestones, want.Written = map[string]*time.Time{"m": &when}, when
	runtime := runtimeDir(t)
	first := reopenWith(t, New(dir, runtime), want)

	got := reopenWith(t, New(dir, runtime), Records{Leases: map[netip.Addr]*lease.Lease{address: nil}})
	if !reflect.DeepEqual(got.Records, want) || !bytes.Equal(got.Key, first.Key) || len(got.Key) != keySize {
		t.Errorf("got %+v, want %+v and the same key", got, want)
	}
	if left := reopen(t, dir).Leases; len(left) != 0 {
		t.Errorf("a deleted lease came back: %v", left)
	}
}

func TestAStoreIsNewUntilItsFirstCommit(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "."+DatabaseFile+".new"), []byte("left by a crash"), 0o600))
	got := []bool{reopen(t, dir).New, reopen(t, dir, withOrder(nil)).New, reopen(t, dir).New}
	if !slices.Equal(got, []bool{true, true, false}) {
		t.Errorf("got %v", got)
	}
}

var damages = map[string]func([]byte) []byte{
	"emptied":   func([]byte) []byte { return nil },
	"truncated": func(data []byte) []byte { return data[:2*os.Getpagesize()+100] },
	"garbage":   func(data []byte) []byte { return bytes.Repeat([]byte("x"), len(data)) },
	"bad pages": func(data []byte) []byte { clear(data[2*os.Getpagesize():]); return data },
	"still JSON": func(data []byte) []byte {
		return bytes.ReplaceAll(data, []byte(mac.String()), []byte("02:00:00:00:00:03"))
	},
}

func TestADamagedStoreIsAnErrorAndIsKept(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			b := New(t.TempDir())
			_, err := b.Load()
			must(t, errors.Join(err, b.Commit(withOrder(nil))))
			good, err := os.ReadFile(b.path())
			must(t, err)
			damaged := damage(bytes.Clone(good))
			// File times advance in ticks, which a test outruns.
			must(t, errors.Join(os.WriteFile(b.path(), damaged, 0o600), os.Chtimes(b.path(), when, when)))

			for _, change := range []Records{{}, withOrder(nil)} {
				if err := b.Commit(change); err == nil || !strings.Contains(err.Error(), "restore it") {
					t.Errorf("a commit got %v", err)
				}
			}
			must(t, b.Close())
			if _, err := New(b.dir).Load(); err == nil || !strings.Contains(err.Error(), "restore it") {
				t.Fatalf("got %v", err)
			}
			if after, _ := os.ReadFile(b.path()); !bytes.Equal(after, damaged) {
				t.Error("the damaged file was changed")
			}
			must(t, os.WriteFile(b.path(), good, 0o600))
			if len(reopen(t, b.dir).Hosts) != 1 {
				t.Error("the mended store does not open")
			}
		})
	}
}

func TestAFileThatIsTouchedGoesOnAndOneThatIsRolledBackDoesNot(t *testing.T) {
	b := New(t.TempDir())
	_, err := b.Load()
	must(t, err)
	defer b.Close()
	old, err := b.Copy()
	must(t, errors.Join(err, os.Chtimes(b.path(), when, when), b.Commit(withOrder(nil))))
	must(t, errors.Join(os.WriteFile(b.path(), old, 0o600), os.Chtimes(b.path(), when, when)))
	if err := b.Commit(withOrder(nil)); err == nil || !strings.Contains(err.Error(), "restart bootd") {
		t.Errorf("got %v", err)
	}
}

func TestANewerStoreIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, DatabaseFile)
	reopen(t, dir)
	db, err := bbolt.Open(path, 0o600, nil)
	must(t, err)
	must(t, db.Update(func(tx *bbolt.Tx) error { return tx.Bucket([]byte(metaBucket)).Put([]byte(versionKey), []byte("999")) }))
	must(t, db.Close())
	before, _ := os.ReadFile(path)

	_, err = New(dir).Load()
	if after, _ := os.ReadFile(path); !errors.Is(err, ErrNewer) || !bytes.Equal(before, after) {
		t.Errorf("got %v; untouched: %v", err, bytes.Equal(before, after))
	}
}

func TestNothingIsAcknowledgedIntoADeletedFile(t *testing.T) {
	dir := t.TempDir()
	b := New(dir)
	_, err := b.Load()
	must(t, err)
	defer b.Close()
	must(t, os.RemoveAll(dir))
	if err := b.Commit(withOrder(nil)); err == nil {
		t.Error("the commit succeeded")
	}
}

func TestAPageThatIsInUseAndFreeIsDamage(t *testing.T) {
	b := New(t.TempDir())
	reopen(t, b.dir, withOrder(nil), withOrder(nil))
	db, err := bbolt.Open(b.path(), 0o600, nil)
	must(t, err)
	var freelist, root int
	must(t, db.View(func(tx *bbolt.Tx) error {
		root = int(tx.Cursor().Bucket().Root())
		for page, err := tx.Page(freelist); err == nil && page.Type != "freelist"; page, err = tx.Page(freelist) {
			freelist++
		}
		return nil
	}))
	const pageHeader = 16
	firstFree := freelist*db.Info().PageSize + pageHeader
	must(t, db.Close())
	file, err := os.ReadFile(b.path())
	must(t, err)
	binary.NativeEndian.PutUint64(file[firstFree:], uint64(root))
	must(t, os.WriteFile(b.path(), file, 0o600))
	if _, err := b.Load(); err == nil || !strings.Contains(err.Error(), "restore it") {
		t.Errorf("got %v", err)
	}
}
