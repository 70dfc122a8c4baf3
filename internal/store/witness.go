package store

import (
	"cmp"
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

// marks gives what no copy of a host's witness has.
func (b *Bolt) marks(id string) (string, error) {
	var st unix.Stat_t
	err := unix.Stat(b.witnessPath(id), &st)
	return fmt.Sprintf(" %d %d", st.Ino, st.Ctim.Nano()), err
}

func (b *Bolt) witnessOrders(e *edit, hosts map[string]*host.Host) error {
	var errs []error
	for id, h := range hosts {
		recorded := string(e.get(witnessBucket, []byte(id)))
		switch ordered := h != nil && h.Order != nil; {
		case ordered && !strings.HasPrefix(recorded, h.Order.ID+" "):
			b.strays, errs = true, append(errs, b.addWitness(e, h, recorded))
		case !ordered && recorded != "":
			b.strays, errs = true, append(errs, e.put(witnessBucket, []byte(id), nil))
		}
	}
	return cmp.Or(errs...)
}

// addWitness keeps that of an order that is being replaced, which still needs it
// if this commit fails.
func (b *Bolt) addWitness(e *edit, h *host.Host, recorded string) error {
	marks, err := b.marks(h.ID)
	if err != nil || !strings.HasSuffix(recorded, marks) {
		path := b.witnessPath(h.ID)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), atomicfile.Write(path, nil, 0o600), atomicfile.SyncDir(b.dir)); err != nil {
			return err
		}
		if marks, err = b.marks(h.ID); err != nil {
			return err
		}
	}
	return e.put(witnessBucket, []byte(h.ID), []byte(h.Order.ID+marks))
}

// removeStrayWitnesses comes after the commit that ends an order, or a crash
// between the two would lose an order that was never spent. It comes before the
// answer, so that no copy can bring back one that was.
func (b *Bolt) removeStrayWitnesses() error {
	if !b.strays {
		return nil
	}
	files, err := os.ReadDir(b.witnessPath(""))
	if errors.Is(err, fs.ErrNotExist) {
		b.strays = false
		return nil
	}
	err = cmp.Or(err, b.db.View(func(tx *bbolt.Tx) (err error) {
		for _, file := range files {
			if tx.Bucket([]byte(witnessBucket)).Get([]byte(file.Name())) == nil {
				err = cmp.Or(err, os.RemoveAll(b.witnessPath(file.Name())))
			}
		}
		return err
	}))
	err = cmp.Or(err, atomicfile.SyncDir(b.witnessPath("")))
	b.strays = err != nil
	return err
}

func (b *Bolt) dropRestoredOrders(e *edit, c *Contents) error {
	changed := map[string]*host.Host{}
	for id, h := range c.Hosts {
		if h.Order == nil {
			continue
		}
		if marks, err := b.marks(id); err != nil || h.Order.ID+marks != string(e.get(witnessBucket, []byte(id))) {
			h.Order, changed[id] = nil, h
			c.Restored = append(c.Restored, id)
		}
	}
	return errors.Join(b.witnessOrders(e, changed), write(e, hostBucket, changed))
}
