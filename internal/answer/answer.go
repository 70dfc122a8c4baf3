// Package answer joins the wire to the fleet: it tells the DHCP, TFTP and HTTP
// servers what to say, and puts what they saw on the hosts' timelines.
package answer

import (
	"crypto/sha512"
	"net/netip"
	"sync"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/core"
	"github.com/bootd/bootd/internal/site/config"
)

// Answers is what the three protocols' handlers share.
type Answers struct {
	*core.Core
	// AssetsDir is the site's assets directory.
	AssetsDir string
	Builtin   *Builtin
	// Agent gives the agent's binary for an architecture.
	Agent func(boot.Arch) ([]byte, error)
	Log   zerolog.Logger

	mu        sync.Mutex
	agentSums map[boot.Arch][sha512.Size]byte
}

// config gives the settings that are in force.
func (a *Answers) config() *config.Config { return a.Fleet.Site().Config }

// URL gives the base URL of the boot port.
func (a *Answers) URL() string {
	cfg := a.config()
	return "http://" + netip.AddrPortFrom(cfg.Address, cfg.HTTPPort).String()
}
