package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"syscall"

	"go.etcd.io/bbolt"
)

// openFile is how bbolt opens the database. It keeps hold of the file, to tell
// later whether the name still means it.
func (b *Bolt) openFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	f, err := os.OpenFile(name, flag, perm)
	if err != nil {
		return nil, err
	}
	if b.opened, err = f.Stat(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	b.file = f
	return f, nil
}

// replaced reports whether the file has changed since it was opened.
func (b *Bolt) replaced() bool {
	now, err := os.Stat(b.path())
	return err != nil || !os.SameFile(now, b.opened) || now.Size() != b.opened.Size() || !now.ModTime().Equal(b.opened.ModTime())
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

// Copy gives the database as of its last commit. It is in memory, since a slow
// reader must not hold up the next commit.
func (b *Bolt) Copy() ([]byte, error) {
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
