// Package store keeps bootd's records in the state directory.
package store

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ipam/lease"
	"github.com/bootd/bootd/internal/timeline"
)

const (
	// FormatVersion is the layout of the database that this build writes.
	FormatVersion = 2
	// DatabaseFile is the store's name in the state directory.
	DatabaseFile = "bootd.db"

	keyFile = "install.key"
	keySize = 32

	metaBucket      = "meta"
	hostBucket      = "hosts"
	timelineBucket  = "timelines"
	leaseBucket     = "leases"
	retiredBucket   = "retired"
	milestoneBucket = "milestones"

	versionKey = "format"
	sumKey     = "sum"
	writtenKey = "written"
)

var buckets = []string{metaBucket, hostBucket, timelineBucket, leaseBucket, retiredBucket, milestoneBucket}

// ErrNewer means that a later bootd wrote the store. It is left untouched.
var ErrNewer = errors.New("a newer bootd wrote it")

// Records is a store's contents, or a change to them, in which nil deletes.
type Records struct {
	Hosts     map[string]*host.Host
	Timelines map[string]*timeline.Entries
	Leases    map[netip.Addr]*lease.Lease
	// Retired has the last install number of each MAC that was forgotten.
	Retired    map[boot.MAC]*uint32
	Milestones map[string]*time.Time
	// Written is what the writer's clock said at the last commit.
	Written time.Time
}

// NewRecords gives empty records that are ready to be filled.
func NewRecords() Records {
	return Records{
		Hosts:      map[string]*host.Host{},
		Timelines:  map[string]*timeline.Entries{},
		Leases:     map[netip.Addr]*lease.Lease{},
		Retired:    map[boot.MAC]*uint32{},
		Milestones: map[string]*time.Time{},
	}
}

// Empty reports whether there is no record.
func (r Records) Empty() bool {
	return len(r.Hosts)+len(r.Timelines)+len(r.Leases)+len(r.Retired)+len(r.Milestones) == 0
}

// Contents is all that a store holds.
type Contents struct {
	Records
	// New is true until the database has had its first commit.
	New bool
	// Key signs install URLs.
	Key []byte
	// Doubted lists the hosts whose orders had no witness, and so from now on
	// wait to be confirmed.
	Doubted []string
}

// Bolt is a store in one bbolt file.
type Bolt struct {
	dir string

	mu   sync.Mutex
	db   *bbolt.DB
	file *os.File
	// left is the file as it was after bootd last opened or wrote it.
	left fs.FileInfo
	// committed is the last transaction that is known to be on disk.
	committed int
	// damage is why the file was given up, if it was.
	damage error

	witnesses witnesses
}

// New gives the store in a state directory. Load opens it. It keeps the witnesses
// of orders in runtimeDirs, or in [RuntimeDirs] if none is given.
func New(dir string, runtimeDirs ...string) *Bolt {
	if len(runtimeDirs) == 0 {
		runtimeDirs = RuntimeDirs()
	}
	return &Bolt{dir: dir, witnesses: witnesses{dirs: runtimeDirs, held: map[consent]bool{}, stored: map[string][]consent{}}}
}

func (b *Bolt) path() string { return filepath.Join(b.dir, DatabaseFile) }

// Load opens the store, creating what is missing, and reads all of it. After
// an error or Close it may be called again.
func (b *Bolt) Load() (Contents, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.committed = 0
	if b.changed() {
		b.damage = nil
	}
	contents := Contents{Records: NewRecords()}
	err := b.withoutPanic(func() error { return b.load(&contents) })
	switch {
	case err == nil:
		return contents, nil
	case errors.Is(err, ErrNewer):
		err = fmt.Errorf("%s: %w: upgrade bootd, or restore a backup from this version", b.path(), err)
	case unwritable(err):
		err = fmt.Errorf("cannot open %s: %w: %s", b.path(), err, mendDisk)
	default:
		err = fmt.Errorf("cannot open %s: %w: if it is damaged, restore it or move it away, and bootd goes on by itself and finds installed hosts again", b.path(), err)
	}
	_ = b.close()
	return Contents{}, err
}

// load writes nothing to a database until it has read all of it.
func (b *Bolt) load(c *Contents) (err error) {
	if err := b.createIfMissing(); err != nil {
		return err
	}
	if b.db, err = bbolt.Open(b.path(), 0o600, &bbolt.Options{Timeout: time.Second, OpenFile: b.openFile}); err != nil {
		return err
	}
	err = b.db.View(func(tx *bbolt.Tx) error {
		if err := b.verify(tx); err != nil {
			return err
		}
		written := tx.Bucket([]byte(metaBucket)).Get([]byte(writtenKey))
		if c.New = written == nil; !c.New {
			if err := c.Written.UnmarshalText(written); err != nil {
				return err
			}
		}
		return errors.Join(
			read(tx, hostBucket, c.Hosts, plain),
			read(tx, timelineBucket, c.Timelines, plain),
			read(tx, leaseBucket, c.Leases, netip.ParseAddr),
			read(tx, retiredBucket, c.Retired, boot.ParseMAC),
			read(tx, milestoneBucket, c.Milestones, plain))
	})
	if err != nil {
		return err
	}
	if c.Key, err = b.key(); err != nil {
		return err
	}
	doubted, orders, err := b.witnesses.review(b.dir, c.Hosts)
	if err != nil {
		return err
	}
	c.Doubted = orders
	err = b.update(func(e *edit) error { return errors.Join(b.upgrade(e), write(e, hostBucket, doubted)) })
	return errors.Join(err, atomicfile.SyncDir(b.dir), atomicfile.SyncDir(filepath.Dir(b.dir)))
}

// upgrade converts a database of format 1. That kept the witnesses of orders in
// the state directory, where they prove nothing. Its orders have no plan, and
// have just been doubted.
func (b *Bolt) upgrade(e *edit) error {
	if string(e.tx.Bucket([]byte(metaBucket)).Get([]byte(versionKey))) != "1" {
		return nil
	}
	_ = os.RemoveAll(filepath.Join(b.dir, "orders")) // Nothing reads what may be left.
	if err := e.tx.DeleteBucket([]byte("witnesses")); err != nil {
		return err
	}
	return e.put(metaBucket, []byte(versionKey), []byte(strconv.Itoa(FormatVersion)))
}

// key replaces a missing or damaged key. That only ends the URLs of installs
// under way.
func (b *Bolt) key() ([]byte, error) {
	path := filepath.Join(b.dir, keyFile)
	key, err := os.ReadFile(path)
	if len(key) == keySize || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	key = make([]byte, keySize)
	rand.Read(key)
	return key, atomicfile.Write(path, key, 0o600)
}

// Commit applies all of a change or none, and returns once it is on disk. With
// no change, it only makes sure that the file is still fit for one. Even if it
// fails, no later Load brings back a consent that the change ends.
func (b *Bolt) Commit(change Records) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.witnesses.around(change.Hosts, func() error { return b.commitIfIntact(change) })
}

func (b *Bolt) commitIfIntact(change Records) error {
	now, err := os.Stat(b.path())
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(now, b.left) {
		return fmt.Errorf("%s was removed or replaced while bootd ran: restart bootd", b.path())
	}
	if err == nil {
		err = b.withoutPanic(func() error { return b.commit(change, now) })
	}
	if b.damage != nil {
		return fmt.Errorf("cannot write %s: %w: restore it or move it away, and restart bootd", b.path(), b.damage)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w: %s", b.path(), err, mendDisk)
	}
	return nil
}

func (b *Bolt) commit(change Records, now fs.FileInfo) error {
	if !sameContents(now, b.left) {
		// Another program has been at the file, if only to touch it.
		if b.damage = b.db.View(b.verify); b.damage != nil {
			return b.damage
		}
		b.left = now
	}
	if change.Empty() {
		return nil
	}
	return b.update(func(e *edit) error {
		written, err := change.Written.UTC().MarshalText()
		return errors.Join(err,
			e.put(metaBucket, []byte(writtenKey), written),
			write(e, hostBucket, change.Hosts),
			write(e, timelineBucket, change.Timelines),
			write(e, leaseBucket, change.Leases),
			write(e, retiredBucket, change.Retired),
			write(e, milestoneBucket, change.Milestones))
	})
}

func (b *Bolt) update(change func(*edit) error) error {
	var id int
	err := b.db.Update(func(tx *bbolt.Tx) error {
		id = tx.ID()
		return summed(tx, change)
	})
	left, statErr := b.file.Stat()
	if statErr == nil {
		b.left = left
	}
	if err = cmp.Or(err, statErr); err != nil {
		return err
	}
	b.committed = id
	return nil
}

func plain(key string) (string, error) { return key, nil }

func read[K comparable, V any](tx *bbolt.Tx, bucket string, into map[K]*V, parse func(string) (K, error)) error {
	return tx.Bucket([]byte(bucket)).ForEach(func(k, data []byte) error {
		key, err := parse(string(k))
		value := new(V)
		if err = errors.Join(err, json.Unmarshal(data, value)); err != nil {
			return fmt.Errorf("record %q in %s is damaged: %w", k, bucket, err)
		}
		into[key] = value
		return nil
	})
}

func write[K comparable, V any](e *edit, bucket string, from map[K]*V) (err error) {
	for k, value := range from {
		var data []byte
		if value != nil {
			if data, err = json.Marshal(value); err != nil {
				return err
			}
		}
		if err := e.put(bucket, fmt.Append(nil, k), data); err != nil {
			return err
		}
	}
	return nil
}
