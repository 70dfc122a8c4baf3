package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/bootd/bootd/internal/atomicfile"
)

const (
	// DatabaseFile is the name of a [Bolt] in the state directory.
	DatabaseFile = "bootd.db"
	// InEtcdFile is there in its place while the store is in etcd, so that a slip in the
	// settings does not start an empty one. Backups leave it out.
	InEtcdFile = ".in-etcd"

	// versionKey and sumKey are in meta.
	versionKey = "format"
	sumKey     = "sum"
)

var errInEtcd = errors.New("the store is in etcd, which the settings no longer name")

var buckets = append(slices.Clone(format1Buckets), Allocations, Sightings, Operations, Notified, Uptime, Downtimes)

// Bolt is a [Backend] in one bbolt file.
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
}

// NewBolt gives the backend in a state directory. Load opens it.
func NewBolt(dir string) *Bolt { return &Bolt{dir: dir} }

func (b *Bolt) path() string { return filepath.Join(b.dir, DatabaseFile) }

// Load implements [Backend]. It creates what is missing, and may follow Close.
func (b *Bolt) Load() (records Records, key []byte, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	_ = b.close()
	b.committed = 0
	if b.changed() {
		b.damage = nil
	}
	err = b.withoutPanic(func() (err error) {
		if err := b.open(); err != nil {
			return err
		}
		records = Records{}
		return b.db.View(func(tx *bbolt.Tx) error { return readAll(tx, buckets, records) })
	})
	if err == nil {
		key, err = LoadKey(b.dir)
	}
	switch {
	case err == nil:
		return records, key, nil
	case errors.Is(err, ErrNewer):
		err = fmt.Errorf("%s: %w: upgrade bootd, or restore a backup from this version", b.path(), err)
	case errors.Is(err, errInEtcd):
		err = fmt.Errorf("%w: put `store.etcd` back in bootd.yaml, and run `bootd store move bbolt` before you remove it; if etcd is gone for good, remove %s",
			err, filepath.Join(b.dir, InEtcdFile))
	case unwritable(err):
		err = fmt.Errorf("cannot open %s: %w: %s", b.path(), err, mendDisk)
	default:
		err = fmt.Errorf("cannot open %s: %w: if it is damaged, restore it or move it away, and bootd goes on by itself and finds installed hosts again", b.path(), err)
	}
	_ = b.close()
	return nil, nil, err
}

// open writes nothing to a database until it has checked all of it.
func (b *Bolt) open() error {
	if err := b.createIfMissing(); err != nil {
		return err
	}
	version, err := b.openVerified()
	if err == nil && version == 1 {
		err = b.upgrade()
	}
	if err != nil {
		return err
	}
	// Even an empty transaction shows whether the disk takes writes.
	err = b.update(func(*edit) error { return nil })
	return errors.Join(err, atomicfile.SyncDir(b.dir), atomicfile.SyncDir(filepath.Dir(b.dir)))
}

// openVerified opens the file, and gives its format.
func (b *Bolt) openVerified() (version int, err error) {
	b.db, err = bbolt.Open(b.path(), 0o600, &bbolt.Options{Timeout: time.Second, OpenFile: b.openFile})
	if err != nil {
		return 0, err
	}
	err = b.db.View(func(tx *bbolt.Tx) error {
		version, _ = versionOf(tx) // verify reports its error.
		return b.verify(tx)
	})
	return version, err
}

func readAll(tx *bbolt.Tx, from []Bucket, into Records) (err error) {
	for _, bucket := range from {
		b := tx.Bucket([]byte(bucket))
		if b == nil {
			continue
		}
		err = errors.Join(err, b.ForEach(func(key, value []byte) error {
			into.set(bucket, string(key), slices.Clone(value))
			return nil
		}))
	}
	return err
}

// Commit implements [Backend].
func (b *Bolt) Commit(change Records) error {
	b.mu.Lock()
	defer b.mu.Unlock()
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
		b.damage = b.db.View(b.verify)
		if b.damage != nil {
			return b.damage
		}
		b.left = now
	}
	if len(change) == 0 {
		return nil
	}
	return b.update(func(e *edit) error { return e.putAll(change) })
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
