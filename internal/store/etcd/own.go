package etcd

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/store"
)

// ErrMoved means that the group has ended.
var ErrMoved = errors.New("the store has left etcd for one box's own database: on that box, remove `store` and `failover` from bootd.yaml; " +
	"on any other, run `systemctl disable --now keepalived bootd`")

func (s Site) notePath() string { return filepath.Join(s.Dir, store.InEtcdFile) }

// notedPrefix is "" on a box that has not used a store in etcd.
func (s Site) notedPrefix() string {
	prefix, _ := os.ReadFile(s.notePath())
	return string(prefix)
}

func (s Site) notePrefix() error {
	if s.notedPrefix() == s.Settings.Prefix {
		return nil
	}
	return atomicfile.Write(s.notePath(), []byte(s.Settings.Prefix), 0o600)
}

// checkPrefix refuses a prefix other than the one that this box has used, under which
// there would be no store, or another site's.
func (s Site) checkPrefix() error {
	if noted := s.notedPrefix(); noted != "" && noted != s.Settings.Prefix {
		return fmt.Errorf("this site's store is under the prefix %q, and the settings name %q: correct `store.etcd.prefix`; "+
			"or, if another box has moved the store there, remove %s", noted, s.Settings.Prefix, s.notePath())
	}
	return nil
}

func (s Site) errEmpty() error {
	return fmt.Errorf("etcd has no store under %s: check `store.etcd`, and run `bootd store move etcd` on the box that has served the site; for a new site, add --new", s.Settings.Prefix)
}

// Check says why a box that tells machines an address could not use the store, or gives nil.
func (s Site) Check(serves netip.Addr) error {
	l := s.newLog()
	defer l.close()
	h, _, _, err := l.readHead()
	return cmp.Or(s.checkPrefix(), err, s.checkUsable(h, serves))
}

// checkUsable says why a box that tells machines an address may not use the store. One that
// has used it before may fill it again, and may change the site's address.
func (s Site) checkUsable(h head, serves netip.Addr) error {
	database := filepath.Join(s.Dir, store.DatabaseFile)
	_, absent := os.Lstat(database)
	switch isNew := s.notedPrefix() == ""; {
	case h.State == moved:
		return ErrMoved
	case absent == nil:
		return fmt.Errorf("the settings name etcd, and %s has a store too: stop bootd and run `bootd store move etcd`; "+
			"or, if etcd has the site already, move that file away", database)
	case isNew && h.Last == 0:
		return s.errEmpty()
	// Two sites may both have the default prefix.
	case isNew && h.Serves.IsValid() && h.Serves != serves:
		return fmt.Errorf("the store under %s in etcd is that of a site on %s, and this box is for %s: "+
			"to join that site, make its address `failover.address`; otherwise choose another `store.etcd.prefix`", s.Settings.Prefix, h.Serves, serves)
	}
	return nil
}
