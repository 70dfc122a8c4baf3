package boot

// State is where a host is on its way from the wire to a cluster.
type State string

// The states of a host.
const (
	StateNew        State = "new"
	StateDiscovered State = "discovered"
	StateHeld       State = "held"
	StatePending    State = "pending"
	StateInstalling State = "installing"
	StateInstalled  State = "installed"
	StateJoined     State = "joined"
	StateFailed     State = "failed"
)

// Installed reports whether the host has its system, in a cluster or not yet.
func (s State) Installed() bool { return s == StateInstalled || s == StateJoined }

// Facts is all that the boot decision depends on.
type Facts struct {
	State State
	Role  Role
	// OwnScript is true when the profile replaces the install script.
	OwnScript bool
	// Rediscover is true when the operator asked for one boot into discovery.
	Rediscover bool
	// Erase is true while an order to erase is in force.
	Erase bool
	// StoreDown is true while bootd cannot read or record installs.
	StoreDown bool
	// Unknown is true for a machine without a profile, where the site serves none such.
	Unknown bool
}

// Plan is what a machine starts.
type Plan string

// The plans. Ignore and Disk both mean that DHCP names no boot file.
const (
	Ignore    Plan = "ignore"
	Disk      Plan = "disk"
	Discovery Plan = "discovery"
	Install   Plan = "install"
	Custom    Plan = "custom"
	Erase     Plan = "erase"
)

// Decide gives the plan for a machine that asks to boot.
func Decide(f Facts) Plan {
	switch {
	case f.StoreDown || f.Unknown || f.Role == RoleIgnore:
		return Ignore
	case f.Erase: // That boot goes on to discovery.
		return Erase
	case f.Rediscover:
		return Discovery
	case f.State.Installed():
		return Disk
	case f.State == StatePending && f.OwnScript:
		return Custom
	case f.State == StatePending || f.State == StateInstalling:
		return Install
	}
	return Discovery
}
