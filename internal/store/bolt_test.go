package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"
)

var when = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reopen opens a database, commits any changes and closes it again. It gives
// the records and the key as they were at first.
func reopen(t *testing.T, dir string, changes ...Records) (Records, []byte) {
	t.Helper()
	b := NewBolt(dir)
	records, key, err := b.Load()
	must(t, err)
	for _, change := range changes {
		must(t, b.Commit(change))
	}
	must(t, b.Close())
	return records, key
}

func oneHost() Records { return Records{Hosts: {"h": []byte(`"first-name"`)}} }

func TestRecordsComeBackWhole(t *testing.T) {
	dir, want := t.TempDir(), Records{}
	must(t, os.WriteFile(filepath.Join(dir, "."+DatabaseFile+".new"), []byte("left by a crash"), 0o600))
	for _, bucket := range buckets[1:] {
		want.set(bucket, "key", []byte(strconv.Quote(string(bucket))))
	}
	_, firstKey := reopen(t, dir, want)

	got, key := reopen(t, dir, Records{Leases: {"key": nil}})
	delete(got, meta)
	if !reflect.DeepEqual(got, want) || !bytes.Equal(key, firstKey) || len(key) != keySize {
		t.Errorf("got %s, want %s and the same key", got, want)
	}
	if left, _ := reopen(t, dir); len(left[Leases]) != 0 {
		t.Errorf("a deleted lease came back: %s", left)
	}
}

var damages = map[string]func([]byte) []byte{
	"emptied":   func([]byte) []byte { return nil },
	"truncated": func(data []byte) []byte { return data[:2*os.Getpagesize()+100] },
	"garbage":   func(data []byte) []byte { return bytes.Repeat([]byte("x"), len(data)) },
	"bad pages": func(data []byte) []byte { clear(data[2*os.Getpagesize():]); return data },
	"still JSON": func(data []byte) []byte {
		return bytes.ReplaceAll(data, []byte("first-name"), []byte("other-name"))
	},
}

func TestADamagedStoreIsAnErrorAndIsKept(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			b := NewBolt(t.TempDir())
			_, _, err := b.Load()
			must(t, errors.Join(err, b.Commit(oneHost())))
			good, err := os.ReadFile(b.path())
			must(t, err)
			damaged := damage(bytes.Clone(good))
			// File times advance in ticks, which a test outruns.
			must(t, errors.Join(os.WriteFile(b.path(), damaged, 0o600), os.Chtimes(b.path(), when, when)))

			for _, change := range []Records{{}, oneHost()} {
				if err := b.Commit(change); err == nil || !strings.Contains(err.Error(), "restore it") {
					t.Errorf("a commit got %v", err)
				}
			}
			must(t, b.Close())
			if _, _, err := NewBolt(b.dir).Load(); err == nil || !strings.Contains(err.Error(), "restore it") {
				t.Fatalf("got %v", err)
			}
			if after, _ := os.ReadFile(b.path()); !bytes.Equal(after, damaged) {
				t.Error("the damaged file was changed")
			}
			must(t, os.WriteFile(b.path(), good, 0o600))
			if mended, _ := reopen(t, b.dir); len(mended[Hosts]) != 1 {
				t.Error("the mended store does not open")
			}
		})
	}
}

func TestAFileThatIsTouchedGoesOnAndOneThatIsRolledBackDoesNot(t *testing.T) {
	b := NewBolt(t.TempDir())
	_, _, err := b.Load()
	must(t, err)
	defer b.Close()
	old, err := b.Database()
	must(t, errors.Join(err, os.Chtimes(b.path(), when, when), b.Commit(oneHost())))
	must(t, errors.Join(os.WriteFile(b.path(), old, 0o600), os.Chtimes(b.path(), when, when)))
	if err := b.Commit(oneHost()); err == nil || !strings.Contains(err.Error(), "restart bootd") {
		t.Errorf("got %v", err)
	}
}

func TestANewerStoreIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, DatabaseFile)
	reopen(t, dir)
	db, err := bbolt.Open(path, 0o600, nil)
	must(t, err)
	must(t, db.Update(func(tx *bbolt.Tx) error { return tx.Bucket([]byte(meta)).Put([]byte(versionKey), []byte("999")) }))
	must(t, db.Close())
	before, _ := os.ReadFile(path)

	_, _, err = NewBolt(dir).Load()
	if after, _ := os.ReadFile(path); !errors.Is(err, ErrNewer) || !bytes.Equal(before, after) {
		t.Errorf("got %v; untouched: %v", err, bytes.Equal(before, after))
	}
}

func TestNothingIsAcknowledgedIntoADeletedFile(t *testing.T) {
	dir := t.TempDir()
	b := NewBolt(dir)
	_, _, err := b.Load()
	must(t, err)
	defer b.Close()
	must(t, os.RemoveAll(dir))
	if err := b.Commit(oneHost()); err == nil {
		t.Error("the commit succeeded")
	}
}

func TestAPageThatIsInUseAndFreeIsDamage(t *testing.T) {
	b := NewBolt(t.TempDir())
	reopen(t, b.dir, oneHost(), oneHost())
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
	if _, _, err := b.Load(); err == nil || !strings.Contains(err.Error(), "restore it") {
		t.Errorf("got %v", err)
	}
}
