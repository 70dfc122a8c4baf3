package admin

import (
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/profiles"
)

// Status is what holds of a running bootd as a whole.
type Status struct {
	Version   string      `json:"version"`
	Interface string      `json:"interface"`
	Address   netip.Addr  `json:"address"`
	DHCPMode  config.Mode `json:"dhcp_mode"`
	// Cluster is the cluster's domain, if the settings name one.
	Cluster string   `json:"cluster,omitempty"`
	Groups  []string `json:"groups"`
	// Problems has bootd's own under the file or directory that mends them.
	Problems []site.Problem `json:"problems"`
	// Dashboard is its URL, while it is served.
	Dashboard string `json:"dashboard,omitempty"`
	// ReadOnly is true when the request came without the token that a change needs.
	ReadOnly bool `json:"read_only,omitempty"`
}

func (a *API) status(r *http.Request) (Status, error) {
	s := Status{
		Version: a.Version, Interface: a.Config.Interface, Address: a.Config.Address, DHCPMode: a.Config.DHCP.Mode,
		Groups: Groups(a.Dir), Problems: a.problems(), ReadOnly: visitOf(r).readOnly,
	}
	if a.Config.Cluster != nil {
		s.Cluster = a.Config.Cluster.Domain()
	}
	if door := a.door.Load(); door != nil {
		s.Dashboard = door.url
	}
	return s, nil
}

// Groups gives the sorted names of a site's groups.
func Groups(siteDir string) []string {
	names := []string{}
	files, _ := os.ReadDir(filepath.Join(siteDir, "profiles", "groups"))
	for _, f := range files {
		if !strings.HasPrefix(f.Name(), ".") && slices.Contains([]string{".yaml", ".yml", ".bu", ".ign", ".ipxe"}, filepath.Ext(f.Name())) {
			names = append(names, profiles.GroupName(f.Name()))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (a *API) problems() []site.Problem {
	problems := append([]site.Problem{}, a.Warnings...)
	warn := func(format string, args ...any) {
		problems = append(problems, site.Problem{File: config.FileName, Message: fmt.Sprintf(format, args...), Warning: true})
	}
	overview := a.Fleet.Overview()
	if overview.Down != nil {
		problems = append(problems, site.Problem{File: "state", Message: "no machine gets a boot file or a new lease: " + overview.Down.Error()})
	}
	if why := a.Unreachable(); why != "" {
		problems = append(problems, site.Problem{File: config.FileName, Message: "no machine reaches bootd: " + why})
	}
	if door := a.door.Load(); door != nil && door.err != nil {
		warn("%v", door.err)
	}
	if o := overview.Obstacle; o.Code != "" {
		warn("%s: %s: %s", o.Code, o.Cause, o.Cure)
	}
	for _, pool := range overview.Pools {
		if pool.Size > 0 && pool.Used >= pool.Size {
			warn("the pool %s is used up: widen the `range`, or shorten `dhcp.lease_time`", pool.Range)
		}
	}
	return append(problems, a.Fleet.Site().Problems...)
}
