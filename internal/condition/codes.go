package condition

// Code names a kind of condition. Codes are promised to API clients, and
// docs/troubleshooting.md explains each one.
type Code string

// The host checks. Each code is the name by which a profile waives the check.
const (
	CPU          Code = "cpu"
	Memory       Code = "memory"
	Disk         Code = "disk"
	Architecture Code = "architecture"
	CPULevel     Code = "cpu-level"
	Clock        Code = "clock"
	SecureBoot   Code = "secure-boot"
	IgnitionSpec Code = "ignition-spec"
	BondLink     Code = "bond-link"
	Hostname     Code = "hostname"
	Address      Code = "address"
	Gateway      Code = "gateway"
	DNS          Code = "dns"
	Balancer     Code = "balancer"
	TPM          Code = "tpm"
	OldInstall   Code = "old-install"

	CertificateAge Code = "certificate-age"
)

// What is wrong with a machine's plan or network, and cannot be waived.
const (
	DiskMissing      Code = "disk-missing"
	DiskChoice       Code = "disk-choice"
	DiskMirror       Code = "disk-mirror"
	DiskData         Code = "disk-data"
	DiskRisk         Code = "disk-risk"
	DiskLayout       Code = "disk-layout"
	RemovableInstall Code = "removable-install"
	NoTPM            Code = "no-tpm"
	BondMembers      Code = "bond-members"
	InstallerDiffers Code = "installer-differs"
)

// What casts doubt on who a machine is.
const (
	TPMChanged     Code = "tpm-changed"
	SSHKeyChanged  Code = "ssh-key-changed"
	BMCChanged     Code = "bmc-changed"
	SecondClaimant Code = "second-claimant"
	Denied         Code = "denied"
	UnknownIgnored Code = "unknown-ignored"
	UnprovenNIC    Code = "unproven-nic"
)

// What the site lacks.
const (
	File                Code = "file"
	TwoProfiles         Code = "two-profiles"
	Ignition            Code = "ignition"
	NoImage             Code = "no-image"
	NoAgent             Code = "no-agent"
	ClusterFiles        Code = "cluster-files"
	CertificatesExpired Code = "certificates-expired"
	StoreDown           Code = "store-down"
	FilesDiffer         Code = "files-differ"
)

// What a host's turn in the cluster waits for.
const (
	ClusterRoles        Code = "cluster-roles"
	WaitingForPeers     Code = "waiting-for-peers"
	WaitingForBootstrap Code = "waiting-for-bootstrap"
	BootstrapComplete   Code = "bootstrap-complete"
)

// Orders, and a profile's own script.
const (
	Ordered          Code = "ordered"
	OrderUnconfirmed Code = "order-unconfirmed"
	OrderExceeded    Code = "order-exceeded"
	ScriptDue        Code = "script-due"
	ScriptUnguarded  Code = "script-unguarded"
)

// An erase.
const (
	EraseOrdered Code = "erase-ordered"
	Erasing      Code = "erasing"
	EraseFailed  Code = "erase-failed"
	KeptEmpty    Code = "kept-empty"
)

// How a boot or an install has gone.
const (
	Stuck           Code = "stuck"
	AttemptFailed   Code = "attempt-failed"
	InstallFailed   Code = "install-failed"
	ReinstallFailed Code = "reinstall-failed"
	InstallGone     Code = "install-gone"
	OtherCluster    Code = "other-cluster"
	NICGone         Code = "nic-gone"
	IdentityTaken   Code = "identity-taken"
	Replaced        Code = "replaced"
	Removed         Code = "removed"
	Drift           Code = "drift"
)

// What is amiss with the node of a host that has joined.
const (
	NodeNotReady    Code = "node-not-ready"
	NodeGone        Code = "node-gone"
	NodeUnknown     Code = "node-unknown"
	InOperation     Code = "in-operation"
	ClusterShutDown Code = "cluster-shut-down"
)
