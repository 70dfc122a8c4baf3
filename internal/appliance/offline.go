package appliance

import (
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
)

var errOffline = errors.New("only `bootd serve` opens the database")

type noStore struct{}

func (noStore) Load() (store.Contents, error) { return store.Contents{}, errOffline }
func (noStore) Commit(store.Records) error    { return errOffline }

// Offline completes the settings from their interface, and gives the hosts as a
// bootd without its database knows them: from the profiles, the pools' numbers
// and the list of installed hosts. It writes nothing.
func Offline(dir string, cfg *config.Config) (*fleet.Fleet, error) {
	if _, err := resolve(cfg); err != nil {
		return nil, err
	}
	return fleet.New(fleet.Options{
		Config: cfg, Store: noStore{}, Site: site.Load(dir, cfg), Dir: dir, Now: time.Now, Log: zerolog.Nop(),
		Agent: func(boot.Arch) ([]byte, error) { return nil, nil },
	})
}
