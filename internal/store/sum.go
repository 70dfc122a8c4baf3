package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"

	"go.etcd.io/bbolt"
)

// bbolt has checksums for its two head pages alone, and a flipped bit can leave
// valid JSON. So the database holds the sum of a checksum of each record, which
// a commit keeps up without reading the others.

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(bucket Bucket, key, value []byte) uint64 {
	if value == nil || bucket == meta && string(key) == sumKey {
		return 0
	}
	return uint64(crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value))
}

// An edit is a transaction that keeps the sum.
type edit struct {
	tx  *bbolt.Tx
	sum uint64
}

func summed(tx *bbolt.Tx, change func(*edit) error) error {
	e := edit{tx, storedSum(tx)}
	if err := change(&e); err != nil {
		return err
	}
	return e.put(meta, sumKey, strconv.AppendUint(nil, e.sum, 10))
}

func storedSum(tx *bbolt.Tx) uint64 {
	sum, _ := strconv.ParseUint(string(tx.Bucket([]byte(meta)).Get([]byte(sumKey))), 10, 64)
	return sum
}

// put deletes a record when value is nil.
func (e *edit) put(bucket Bucket, name string, value []byte) error {
	b, err := e.tx.CreateBucketIfNotExists([]byte(bucket))
	if err != nil {
		return err
	}
	key := []byte(name)
	e.sum += checksum(bucket, key, value) - checksum(bucket, key, b.Get(key))
	if value == nil {
		return b.Delete(key)
	}
	return b.Put(key, value)
}

// putAll goes in the order of the keys, as bbolt is slow to fill a bucket in any other.
func (e *edit) putAll(change Records) error {
	for bucket, records := range change {
		for _, key := range slices.Sorted(maps.Keys(records)) {
			if err := e.put(bucket, key, records[key]); err != nil {
				return err
			}
		}
	}
	return nil
}

// verify reads the whole database, and says why it may not be used.
func (b *Bolt) verify(tx *bbolt.Tx) error {
	info, err := b.file.Stat()
	switch {
	case err != nil:
		return err
	case info.Size() < tx.Size():
		return fmt.Errorf("the file is cut short (%d of %d bytes)", info.Size(), tx.Size())
	case tx.ID() < b.committed:
		return errors.New("the file has lost its last commit")
	}
	version, err := versionOf(tx)
	if err != nil {
		return err
	}
	names := buckets
	if version == 1 {
		names = format1Buckets
	}
	var sum uint64
	for _, name := range names {
		bucket := tx.Bucket([]byte(name))
		// A bucket may be newer than the file. If records were lost with it, the sum tells.
		if bucket == nil {
			continue
		}
		cursor := bucket.Cursor()
		for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
			// A damaged index hides a record from the next commit, and not from a walk.
			if !bytes.Equal(bucket.Get(key), value) {
				return fmt.Errorf("the index of its %s is damaged", name)
			}
			sum += checksum(name, key, value)
		}
	}
	if sum != storedSum(tx) {
		return errors.New("its records do not match their checksum")
	}
	return checkFreePages(tx)
}

// checkFreePages finds a page that is both in use and free, which the next commit
// would overwrite. It comes last and looks at the pages' lengths first, because
// bbolt's check runs where a fault cannot be caught.
func checkFreePages(tx *bbolt.Tx) (damage error) {
	pages := int(tx.Size()) / tx.DB().Info().PageSize
	for id := 0; id < pages; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		}
		if page.Type == "free" {
			continue
		}
		id += page.OverflowCount
		if id >= pages {
			return fmt.Errorf("its page %d is longer than the file", page.ID)
		}
	}
	for err := range tx.Check() {
		damage = cmp.Or(damage, fmt.Errorf("its pages are out of order (%w)", err))
	}
	return damage
}

// versionOf refuses a format that is newer than this build's.
func versionOf(tx *bbolt.Tx) (int, error) {
	bucket := tx.Bucket([]byte(meta))
	if bucket == nil {
		return 0, errors.New("the file is not bootd's")
	}
	version, err := strconv.Atoi(string(bucket.Get([]byte(versionKey))))
	if err == nil && version > FormatVersion {
		err = fmt.Errorf("%w (format %d, and this one reads up to %d)", ErrNewer, version, FormatVersion)
	}
	return version, err
}
