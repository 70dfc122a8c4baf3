package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	"go.etcd.io/bbolt"

	"github.com/bootd/bootd/internal/atomicfile"
)

const mendDisk = "free some space, or mend the disk or the file's permissions, and bootd goes on by itself"

// unwritable tells a fault of the disk from one of the file.
func unwritable(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission)
}

func (b *Bolt) createIfMissing() error {
	if _, err := os.Stat(b.path()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := os.Stat(filepath.Join(b.dir, InEtcdFile)); err == nil {
		return errInEtcd
	}
	if err := os.MkdirAll(b.dir, 0o700); err != nil {
		return err
	}
	// The disk that a link leads to may only be late.
	path := b.path()
	if target, err := os.Readlink(path); err == nil {
		return fmt.Errorf("it is a link to %s, which is missing", target)
	}
	return create(path, nil)
}

// WriteBolt makes a database at path from the records of another backend.
func WriteBolt(path string, records Records) error {
	own := Records{}
	for _, bucket := range buckets {
		own[bucket] = records[bucket]
	}
	return create(path, own)
}

// create puts a database of today's format at path, in place of any that is there.
// It gets that name only once it is whole, so that neither a crash nor a full disk
// leaves one that looks damaged.
func create(path string, records Records) error {
	draft := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".new")
	defer os.Remove(draft)
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return err
	}
	db, err := bbolt.Open(draft, 0o600, &bbolt.Options{Timeout: time.Second})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error { return prepare(tx, records) })
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return atomicfile.SyncDir(filepath.Dir(path))
}

func prepare(tx *bbolt.Tx, records Records) error {
	for _, name := range buckets {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	return summed(tx, func(e *edit) error {
		if err := e.putAll(records); err != nil {
			return err
		}
		return e.put(meta, versionKey, []byte(strconv.Itoa(FormatVersion)))
	})
}

// openFile is how bbolt opens the database. It keeps hold of the file, to tell
// later whether the name still means it.
func (b *Bolt) openFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	f, err := os.OpenFile(name, flag&^os.O_CREATE, perm)
	if err != nil {
		return nil, err
	}
	if b.left, err = f.Stat(); err == nil && b.left.Size() == 0 {
		err = errors.New("the file is empty") // bbolt would take it for a new one.
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	b.file = f
	return f, nil
}

// changed reports whether the file is no longer as bootd left it.
func (b *Bolt) changed() bool {
	now, err := os.Stat(b.path())
	return err != nil || !os.SameFile(now, b.left) || !sameContents(now, b.left)
}

func sameContents(a, b fs.FileInfo) bool {
	return a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// withoutPanic is needed because bbolt panics on a damaged page, and faults on
// one that a truncated file no longer has. It may hold its locks then, so it is
// abandoned and not closed. That leaks its mapping, so the same file is not
// tried twice.
func (b *Bolt) withoutPanic(do func() error) (err error) {
	if b.damage != nil {
		return b.damage
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			_ = syscall.Flock(int(b.file.Fd()), syscall.LOCK_UN)
			_ = b.file.Close()
			b.db, b.damage = nil, fmt.Errorf("the file is damaged (%v)", cause)
			err = b.damage
		}
	}()
	return do()
}

// Database gives the file as of its last commit. It is in memory, since a slow
// reader must not hold up the next commit.
func (b *Bolt) Database() ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.db == nil {
		return nil, fmt.Errorf("%s is not open, and the log says why: stop bootd to back it up as it is", b.path())
	}
	var data bytes.Buffer
	err := b.withoutPanic(func() error {
		return b.db.View(func(tx *bbolt.Tx) error {
			data.Grow(int(tx.Size()))
			_, err := tx.WriteTo(&data)
			return err
		})
	})
	return data.Bytes(), err
}

// Close releases the database, if it is open.
func (b *Bolt) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.close()
}

func (b *Bolt) close() error {
	if b.db == nil {
		return nil
	}
	db := b.db
	b.db = nil
	return db.Close()
}
