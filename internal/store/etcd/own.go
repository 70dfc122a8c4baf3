package etcd

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/store"
)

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

// checkNewcomer keeps a new box out of another site's store, as two sites may both have
// the default prefix. A box that has used the store may change the site's address.
func (s Site) checkNewcomer(h head, serves netip.Addr) error {
	if s.notedPrefix() == "" && h.Serves.IsValid() && h.Serves != serves {
		return fmt.Errorf("the store under %s in etcd is that of a site on %s, and this box is for %s: "+
			"to join that site, make its address `failover.address`; otherwise choose another `store.etcd.prefix`", s.Settings.Prefix, h.Serves, serves)
	}
	return nil
}
