package appliance

import (
	"io"
	"os"
	"path/filepath"

	"github.com/bootd/bootd/internal/failover"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
)

// backend is where the settings have the store kept.
type backend interface {
	store.Backend
	io.Closer
	// Database gives the store as a bbolt file, for a backup.
	Database() ([]byte, error)
}

// openStore gives no group for a store in bbolt.
func (s *server) openStore(cfg *config.Config) (backend, *failover.Group) {
	dir := filepath.Join(s.Dir, "state")
	if cfg.Etcd == nil {
		return store.NewBolt(dir), nil
	}
	hostname, _ := os.Hostname() // A box is told by its address, and this is only shown.
	group := failover.New(failover.Options{
		Settings: cfg, Dir: dir, Hostname: hostname, Version: s.Version, Log: s.Log,
		HoldsAddress: func() bool { return s.state.Load().holdsAddress }, Requests: s.requests,
	})
	return group.Backend, group
}

// requests counts none without failover. Each box has an address of its own then, and two
// on one store would take it from each other without end.
func (s *server) requests() uint64 {
	answers := s.counter.Load()
	if answers == nil || !s.state.Load().cfg.Failover.On() {
		return 0
	}
	return answers.Asked()
}
