package admin

import (
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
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
	// Cluster is the cluster's domain, if the settings name one and no more.
	Cluster string `json:"cluster,omitempty"`
	// Clusters has the name of each.
	Clusters []string `json:"clusters,omitempty"`
	Groups   []string `json:"groups"`
	// Problems has bootd's own under the file or directory that mends them.
	Problems []site.Problem `json:"problems"`
	// RestartDue has the keys of bootd.yaml whose edits wait for a restart.
	RestartDue []string `json:"restart_due,omitempty"`
	// Ignored has the latest MACs that `discovery.unknown: ignore` has turned away.
	Ignored []boot.MAC `json:"ignored,omitempty"`
	// Dashboard is its URL, while it is served.
	Dashboard string `json:"dashboard,omitempty"`
	// ReadOnly is true when the request came without the token that a change needs.
	ReadOnly bool `json:"read_only,omitempty"`
}

// Health is what is wrong with the settings, the interface and the listeners.
type Health struct {
	Problems   []site.Problem
	RestartDue []string
	// Unserved is the fault of a listener that machines need, or "".
	Unserved string
}

func (a *API) status(r *http.Request) (Status, error) {
	s := Status{
		Version: a.Version, Interface: a.config().Interface, Address: a.config().Address, DHCPMode: a.config().DHCP.Mode,
		Groups: Groups(a.Dir), Problems: a.problems(), RestartDue: a.Health().RestartDue, ReadOnly: visitOf(r).readOnly,
	}
	_, s.Ignored = a.Fleet.Ignored()
	s.Clusters = a.config().ClusterNames()
	if len(s.Clusters) == 1 {
		s.Cluster = a.config().Cluster.Domain()
	}
	if address := a.address.Load(); address != nil {
		s.Dashboard = address.url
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
	return append([]site.Problem{}, slices.Concat(a.Health().Problems, a.Problems(), a.Fleet.Site().Problems)...)
}
