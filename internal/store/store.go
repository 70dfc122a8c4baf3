// Package store keeps bootd's records in the state directory.
package store

import (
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
	"github.com/bootd/bootd/internal/lease"
)

const (
	// FormatVersion is the layout of the database that this build writes.
	FormatVersion = 1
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
	witnessBucket   = "witnesses"
	versionKey      = "format"
)

// ErrNewer means that a later bootd wrote the store. It is left untouched.
var ErrNewer = errors.New("a newer bootd wrote it")

// Records is a store's contents, or a change to them, in which nil deletes.
type Records struct {
	Hosts     map[string]*host.Host
	Timelines map[string]*host.Timeline
	Leases    map[netip.Addr]*lease.Lease
	// Retired has the last install number of each MAC that was forgotten.
	Retired    map[boot.MAC]*uint32
	Milestones map[string]*time.Time
}

// NewRecords gives empty records that are ready to be filled.
func NewRecords() Records {
	return Records{
		Hosts:      map[string]*host.Host{},
		Timelines:  map[string]*host.Timeline{},
		Leases:     map[netip.Addr]*lease.Lease{},
		Retired:    map[boot.MAC]*uint32{},
		Milestones: map[string]*time.Time{},
	}
}

// Contents is all that a store holds.
type Contents struct {
	Records
	// New is true when Load has just made the database.
	New bool
	// Key signs install URLs.
	Key []byte
	// Restored lists the hosts whose orders came back with a copy of the store,
	// and so were left out.
	Restored []string
}

// Bolt is a store in one bbolt file.
type Bolt struct {
	dir string

	mu     sync.Mutex
	db     *bbolt.DB
	file   *os.File
	opened fs.FileInfo
	// damage is why bbolt gave up on the file, if it did.
	damage error
}

// New gives the store in a state directory. Load opens it.
func New(dir string) *Bolt { return &Bolt{dir: dir} }

func (b *Bolt) path() string { return filepath.Join(b.dir, DatabaseFile) }

// Load opens the store, creating what is missing, and reads all of it. After
// an error it may be called again.
func (b *Bolt) Load() (Contents, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.replaced() {
		b.damage = nil
	}
	contents := Contents{Records: NewRecords()}
	err := b.withoutPanic(func() error { return b.load(&contents) })
	switch {
	case err == nil:
		return contents, nil
	case errors.Is(err, ErrNewer):
		err = fmt.Errorf("%s: %w: upgrade bootd, or restore a backup from this version", b.path(), err)
	default:
		err = fmt.Errorf("cannot open %s: %w: check its permissions and free space; if it is damaged, restore it or move it away, and installed hosts are found again by their stamps", b.path(), err)
	}
	_ = b.close()
	return Contents{}, err
}

func (b *Bolt) load(c *Contents) (err error) {
	if err := os.MkdirAll(b.dir, 0o700); err != nil {
		return err
	}
	if b.db, err = bbolt.Open(b.path(), 0o600, &bbolt.Options{Timeout: time.Second, OpenFile: b.openFile}); err != nil {
		return err
	}
	if err := b.db.View(checkVersion); err != nil {
		return err
	}
	if c.Key, err = b.key(); err != nil {
		return err
	}
	err = b.db.Update(func(tx *bbolt.Tx) error {
		c.New = tx.Bucket([]byte(metaBucket)) == nil
		if err := prepare(tx); err != nil {
			return err
		}
		err := errors.Join(
			read(tx, hostBucket, c.Hosts, plain),
			read(tx, timelineBucket, c.Timelines, plain),
			read(tx, leaseBucket, c.Leases, netip.ParseAddr),
			read(tx, retiredBucket, c.Retired, boot.ParseMAC),
			read(tx, milestoneBucket, c.Milestones, plain))
		if err != nil {
			return err
		}
		return b.dropRestoredOrders(tx, c)
	})
	return errors.Join(err, atomicfile.SyncDir(b.dir), atomicfile.SyncDir(filepath.Dir(b.dir)))
}

func checkVersion(tx *bbolt.Tx) error {
	meta := tx.Bucket([]byte(metaBucket))
	if meta == nil {
		return nil
	}
	version, err := strconv.Atoi(string(meta.Get([]byte(versionKey))))
	if err == nil && version > FormatVersion {
		return fmt.Errorf("%w (format %d, and this one reads up to %d)", ErrNewer, version, FormatVersion)
	}
	return err
}

func prepare(tx *bbolt.Tx) error {
	for _, name := range []string{metaBucket, hostBucket, timelineBucket, leaseBucket, retiredBucket, milestoneBucket, witnessBucket} {
		if _, err := tx.CreateBucketIfNotExists([]byte(name)); err != nil {
			return err
		}
	}
	return tx.Bucket([]byte(metaBucket)).Put([]byte(versionKey), []byte(strconv.Itoa(FormatVersion)))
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

// Commit applies all of a change or none, and returns once it is on disk.
func (b *Bolt) Commit(change Records) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now, err := os.Stat(b.path()); err != nil || !os.SameFile(now, b.opened) {
		return fmt.Errorf("%s was removed or replaced while bootd ran: restart bootd", b.path())
	}
	err := b.withoutPanic(func() error {
		return b.db.Update(func(tx *bbolt.Tx) error {
			return errors.Join(
				b.witnessOrders(tx, change.Hosts),
				write(tx, hostBucket, change.Hosts),
				write(tx, timelineBucket, change.Timelines),
				write(tx, leaseBucket, change.Leases),
				write(tx, retiredBucket, change.Retired),
				write(tx, milestoneBucket, change.Milestones))
		})
	})
	if b.damage != nil {
		return fmt.Errorf("cannot write %s: %w: restore it or move it away, and restart bootd", b.path(), err)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w: free some space or mend the disk, and bootd goes on by itself", b.path(), err)
	}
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

func write[K comparable, V any](tx *bbolt.Tx, bucket string, from map[K]*V) error {
	b := tx.Bucket([]byte(bucket))
	for k, value := range from {
		key := fmt.Append(nil, k)
		if value == nil {
			if err := b.Delete(key); err != nil {
				return err
			}
			continue
		}
		data, err := json.Marshal(value)
		if err != nil {
			return err
		}
		if err := b.Put(key, data); err != nil {
			return err
		}
	}
	return nil
}
