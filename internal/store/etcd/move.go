package etcd

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
)

// Site is where a box finds its store. Its exported methods are for a bootd that is stopped.
type Site struct {
	Settings *config.Etcd
	// Dir is the state directory.
	Dir string
}

// Moved is what a move did.
type Moved struct {
	Hosts  int `json:"hosts"`
	Leases int `json:"leases"`
	// Kept has the files that hold what was there before.
	Kept []string `json:"kept"`
}

func (m Moved) String() string { return fmt.Sprintf("hosts: %d, leases: %d", m.Hosts, m.Leases) }

func (s Site) newLog() *log { return &log{client: &client{settings: s.Settings}} }

// Read gives the records, and changes nothing.
func (s Site) Read() (store.Records, error) {
	if err := s.checkPrefix(); err != nil {
		return nil, err
	}
	l := s.newLog()
	defer l.close()
	if err := l.sync(); err != nil {
		return nil, err
	}
	if l.head.Last == 0 {
		return nil, s.errEmpty()
	}
	return l.records, nil
}

// Database gives the store as a bbolt file, and the state directory its keys, for a backup.
func (s Site) Database() ([]byte, error) {
	records, err := s.Read()
	if err != nil {
		return nil, err
	}
	if err := s.saveKeys(records); err != nil {
		return nil, err
	}
	return asDatabase(s.Dir, records)
}

// asDatabase needs room in dir for a moment. Backups leave out a name with a dot.
func asDatabase(dir string, records store.Records) ([]byte, error) {
	path := filepath.Join(dir, ".backup-"+rand.Text())
	defer os.Remove(path)
	if err := errors.Join(os.MkdirAll(dir, 0o700), store.WriteBolt(path, records)); err != nil {
		return nil, fmt.Errorf("cannot make a database of the store in etcd: %w", err)
	}
	return os.ReadFile(path)
}

// MoveIn copies the database, the keys and more records to etcd, and sets the database
// aside. Only with replace does it take the place of a store that is there.
func (s Site) MoveIn(more store.Records, replace bool, now time.Time) (Moved, error) {
	database := filepath.Join(s.Dir, store.DatabaseFile)
	records, err := s.readDatabase(database)
	if err != nil {
		return Moved{}, err
	}
	records.Apply(more)
	records.DoubtAll()
	l := s.newLog()
	defer l.close()
	if err := l.checkIdle(); err != nil {
		return Moved{}, err
	}
	result, suffix := movedOf(records), now.UTC().Format("-20060102-150405")
	err = l.sync()
	occupied := err == nil && l.head.Last > 0 && l.head.State != moved
	switch {
	case errors.Is(err, errDamaged) && replace:
		l.head, l.revision, _, err = l.readHead()
	case occupied && !replace:
		err = fmt.Errorf("etcd has a store under %s already (%s): to put this box's (%s) in its place, pass --replace; to use the one in etcd, move %s away",
			s.Settings.Prefix, movedOf(l.records), result, database)
	case occupied:
		result.Kept = append(result.Kept, database+".replaced-in-etcd"+suffix)
		err = store.WriteBolt(result.Kept[0], l.records)
	}
	if err != nil {
		return Moved{}, err
	}
	next := l.head
	next.Term, next.Writer, next.Serves, next.State = rand.Text(), Name{}, netip.Addr{}, released
	if err := l.replace(records, next); err != nil {
		return Moved{}, err
	}
	if err := s.saveKeys(records); err != nil {
		return Moved{}, err
	}
	aside := database + ".before-etcd" + suffix
	result.Kept = append(result.Kept, aside)
	return result, errors.Join(os.Rename(database, aside), atomicfile.SyncDir(s.Dir))
}

// EnsureDatabase gives a new site an empty database to move.
func (s Site) EnsureDatabase() error {
	database := store.NewBolt(s.Dir)
	_, _, err := database.Load()
	return errors.Join(err, database.Close())
}

// readDatabase gives the records with the keys among them.
func (s Site) readDatabase(path string) (store.Records, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("there is no %s to move: run this on the box that has served the site; for a new site, add --new; a box that joins a group needs only `bootd serve`", path)
	}
	database := store.NewBolt(s.Dir)
	records, _, err := database.Load()
	if err := errors.Join(err, database.Close()); err != nil {
		return nil, err
	}
	own, err := readKeys(s.Dir)
	records.Apply(own)
	return records, err
}

// MoveOut makes a database from the store in etcd, which no box will use after that. check
// may refuse the records first.
func (s Site) MoveOut(check func(store.Records) error) (Moved, error) {
	database := filepath.Join(s.Dir, store.DatabaseFile)
	if _, err := os.Lstat(database); err == nil {
		return Moved{}, fmt.Errorf("%s is there already: to use it, remove `store` and `failover` from bootd.yaml; to take the store in etcd, move it away", database)
	}
	if err := s.checkPrefix(); err != nil {
		return Moved{}, err
	}
	l := s.newLog()
	defer l.close()
	if err := l.checkIdle(); err != nil {
		return Moved{}, err
	}
	if err := l.sync(); err != nil {
		return Moved{}, err
	}
	if l.head.Last == 0 {
		return Moved{}, s.errEmpty()
	}
	if err := check(l.records); err != nil {
		return Moved{}, err
	}
	next := l.head
	next.Term, next.State = rand.Text(), moved
	if err := l.write(next); err != nil {
		return Moved{}, err
	}
	err := s.saveKeys(l.records)
	if err == nil {
		err = store.WriteBolt(database, l.records)
	}
	if err != nil {
		return Moved{}, fmt.Errorf("%w: etcd still has the store, so mend that and run this again", err)
	}
	return movedOf(l.records), os.RemoveAll(s.notePath())
}

func movedOf(records store.Records) Moved {
	return Moved{Hosts: len(records[store.Hosts]), Leases: len(records[store.Leases]), Kept: []string{}}
}

// checkIdle refuses a store that a box is using.
func (l *log) checkIdle() error {
	boxes, err := l.boxes()
	if err == nil && len(boxes) > 0 {
		return fmt.Errorf("bootd runs on %s: stop it on every box first; one that has crashed is listed for %d s more", boxes[0].Name, presence)
	}
	return err
}
