// Package answer joins the wire to the fleet: it tells the DHCP, TFTP and HTTP
// servers what to say, and puts what they saw on the hosts' timelines.
package answer

import (
	"crypto/sha512"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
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
	// Requests counts what machines ask, by protocol and kind. It may be nil.
	Requests *prometheus.CounterVec
	Log      zerolog.Logger

	// asked counts the requests that only a booting machine makes, or a DHCP client.
	asked atomic.Uint64

	mu        sync.Mutex
	agentSums map[boot.Arch][sha512.Size]byte
	// pools has a poolKey for each *balancer.Pool that serves.
	pools sync.Map
}

// New gives the answers of a bootd that serves.
func New(c *core.Core, assetsDir string, agent func(boot.Arch) ([]byte, error), log zerolog.Logger) *Answers {
	return &Answers{
		Core: c, AssetsDir: assetsDir, Agent: agent, Log: log,
		Builtin:  &Builtin{assetsDir: assetsDir, agent: agent, log: log, tried: make(chan struct{})},
		Requests: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "bootd_requests_total", Help: "Requests from machines."}, []string{"protocol", "kind"}),
	}
}

// Asked counts the requests that show that machines reach this box. It leaves out DNS,
// which the box itself may use.
func (a *Answers) Asked() uint64 { return a.asked.Load() }

func (a *Answers) count(protocol, kind string) {
	if protocol != "dns" {
		a.asked.Add(1)
	}
	if a.Requests != nil {
		a.Requests.WithLabelValues(protocol, kind).Inc()
	}
}

// config gives the settings that are in force.
func (a *Answers) config() *config.Config { return a.Fleet.Site().Config }

// URL gives the base URL of the boot port.
func (a *Answers) URL() string {
	cfg := a.config()
	return "http://" + netip.AddrPortFrom(cfg.Address, cfg.HTTPPort).String()
}
