package site

import (
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/profiles"
)

func TestShapeOf(t *testing.T) {
	host := func(role, then boot.Role) *Profile {
		return &Profile{Profile: profiles.Profile{Role: role, Then: then}}
	}
	successor := func(role boot.Role) *Profile {
		return &Profile{Profile: profiles.Profile{Role: role}, Successor: true}
	}
	one, three := &config.Cluster{ControlPlanes: 1}, &config.Cluster{ControlPlanes: 3}
	cp := host(boot.RoleControlPlane, "")
	scripted := &Profile{Profile: profiles.Profile{Role: boot.RoleBootstrap, Script: "#!ipxe"}}
	for name, c := range map[string]struct {
		cluster *config.Cluster
		hosts   []*Profile
		want    Shape
	}{
		"one and a worker":     {one, []*Profile{cp, host(boot.RoleWorker, "")}, SingleNode},
		"one and a bootstrap":  {one, []*Profile{cp, host(boot.RoleBootstrap, boot.RoleWorker)}, SeparateBootstrap},
		"the same, afterwards": {one, []*Profile{cp, successor(boot.RoleWorker)}, SeparateBootstrap},
		"three, none chosen":   {three, []*Profile{cp, cp, cp}, LentBootstrap},
		"three, one lent":      {three, []*Profile{cp, cp, host(boot.RoleBootstrap, boot.RoleControlPlane)}, LentBootstrap},
		"three, afterwards":    {three, []*Profile{cp, cp, successor(boot.RoleControlPlane)}, LentBootstrap},
		"three and a script":   {three, []*Profile{cp, cp, cp, scripted}, LentBootstrap},
		"four":                 {three, []*Profile{cp, cp, cp, host(boot.RoleBootstrap, "")}, SeparateBootstrap},
		"no cluster section":   {nil, []*Profile{cp}, SeparateBootstrap},
	} {
		if got := ShapeOf(c.cluster, c.hosts); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
