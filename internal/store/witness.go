package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/host"
)

// A backup can hold an order that has since been spent or cancelled, and the
// disks cannot always tell. So each open order has a witness: a file whose
// inode number and change time are in the database. No tool that copies files
// can keep both, so an order does not survive a restore.
const witnessDir = "orders"

func (b *Bolt) witnessPath(id string) string { return filepath.Join(b.dir, witnessDir, id) }

func (b *Bolt) testimony(h *host.Host) (string, error) {
	var st unix.Stat_t
	err := unix.Stat(b.witnessPath(h.ID), &st)
	return fmt.Sprintf("%s %d %d", h.Order.ID, st.Ino, st.Ctim.Nano()), err
}

func (b *Bolt) witnessOrders(tx *bbolt.Tx, hosts map[string]*host.Host) error {
	bucket := tx.Bucket([]byte(witnessBucket))
	var errs []error
	for id, h := range hosts {
		recorded := string(bucket.Get([]byte(id)))
		switch ordered := h != nil && h.Order != nil; {
		case ordered && !strings.HasPrefix(recorded, h.Order.ID+" "):
			errs = append(errs, b.addWitness(bucket, h))
		case !ordered && recorded != "":
			errs = append(errs, b.removeWitness(bucket, id))
		}
	}
	return errors.Join(errs...)
}

func (b *Bolt) addWitness(bucket *bbolt.Bucket, h *host.Host) error {
	path := b.witnessPath(h.ID)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := errors.Join(atomicfile.Write(path, nil, 0o600), atomicfile.SyncDir(b.dir)); err != nil {
		return err
	}
	testimony, err := b.testimony(h)
	if err != nil {
		return err
	}
	return bucket.Put([]byte(h.ID), []byte(testimony))
}

func (b *Bolt) removeWitness(bucket *bbolt.Bucket, id string) error {
	path := b.witnessPath(id)
	err := os.Remove(path)
	if err == nil {
		err = atomicfile.SyncDir(filepath.Dir(path))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return bucket.Delete([]byte(id))
}

func (b *Bolt) dropRestoredOrders(tx *bbolt.Tx, c *Contents) error {
	changed := map[string]*host.Host{}
	for id, h := range c.Hosts {
		if h.Order == nil {
			continue
		}
		if testimony, err := b.testimony(h); err != nil || testimony != string(tx.Bucket([]byte(witnessBucket)).Get([]byte(id))) {
			h.Order, changed[id] = nil, h
			c.Restored = append(c.Restored, id)
		}
	}
	return errors.Join(b.witnessOrders(tx, changed), write(tx, hostBucket, changed))
}
