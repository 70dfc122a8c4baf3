// Package answer joins the wire to the fleet: it tells the DHCP, TFTP and HTTP
// servers what to say, and puts what they saw on the hosts' timelines.
package answer

import (
	"crypto/sha512"
	"net/netip"
	"sync"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site/config"
)

// Answers is what the three protocols' handlers share.
type Answers struct {
	Config *config.Config
	Fleet  *fleet.Fleet
	// AssetsDir is the site's assets directory.
	AssetsDir string
	Builtin   *Builtin
	// Agent gives the agent's binary for an architecture.
	Agent func(boot.Arch) ([]byte, error)
	Log   zerolog.Logger

	spellURL sync.Once
	url      string

	mu        sync.Mutex
	agentSums map[boot.Arch][sha512.Size]byte
}

// URL gives the base URL of the boot port.
func (a *Answers) URL() string {
	a.spellURL.Do(func() { a.url = "http://" + netip.AddrPortFrom(a.Config.Address, a.Config.HTTPPort).String() })
	return a.url
}
