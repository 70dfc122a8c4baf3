package boot

import (
	"fmt"
	"strings"
)

// Role is what a profile makes of a host. The zero value is no role.
type Role string

// The roles that a profile can give.
const (
	RoleBootstrap    Role = "bootstrap"
	RoleControlPlane Role = "control-plane"
	RoleWorker       Role = "worker"
	RoleDiscovery    Role = "discovery"
	RoleIgnore       Role = "ignore"
)

// ParseRole reads a role in any letter case; "master" is the control plane.
func ParseRole(s string) (Role, error) {
	switch role := Role(strings.ToLower(s)); role {
	case RoleBootstrap, RoleControlPlane, RoleWorker, RoleDiscovery, RoleIgnore:
		return role, nil
	case "master":
		return RoleControlPlane, nil
	}
	return "", fmt.Errorf("unknown role %q: use bootstrap, control-plane, worker, discovery or ignore", s)
}

// Installs reports whether a host with this role gets a system on its disk.
func (r Role) Installs() bool {
	return r == RoleBootstrap || r == RoleControlPlane || r == RoleWorker
}
