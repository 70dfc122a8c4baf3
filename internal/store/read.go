package store

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"go.etcd.io/bbolt"
)

// ReadBolt gives some buckets of the database in a state directory that no bootd
// has open, and writes nothing. Without a database there are no records.
func ReadBolt(dir string, from ...Bucket) (Records, error) {
	b, records := NewBolt(dir), Records{}
	err := b.withoutPanic(func() error {
		db, err := bbolt.Open(b.path(), 0o600, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
		if err != nil {
			return err
		}
		err = db.View(func(tx *bbolt.Tx) error { return readAll(tx, from, records) })
		return errors.Join(err, db.Close())
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read %s: %w", b.path(), err)
	}
	return records, nil
}
