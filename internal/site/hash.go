package site

import (
	"crypto/sha256"
	"encoding/json"
	"net/netip"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/profiles"
)

// hashedProfile is the part of a profile that shapes an install. The hash of its
// JSON is in install URLs and in the store, so the tags and their order must not
// change, and a new field needs omitzero. A field named Empty is never set: it
// keeps the place of a key that the stored hashes cover.
type hashedProfile struct {
	EmptyFile       string           `json:"File"`
	MACs            []boot.MAC       `json:"MACs"`
	Role            boot.Role        `json:"Role"`
	Hostname        string           `json:"Hostname"`
	IP              netip.Addr       `json:"IP"`
	EmptyGroup      string           `json:"Group"`
	IPFromDHCP      bool             `json:"IPFromDHCP"`
	Disk            hashedDisk       `json:"Disk"`
	Overwrite       bool             `json:"Overwrite"`
	Adopt           bool             `json:"Adopt"`
	EmptySecureBoot any              `json:"SecureBoot"`
	EmptyLoaders    any              `json:"Loaders"`
	Waived          []profiles.Check `json:"Waived"`
	Network         hashedNetwork    `json:"Network"`
	EmptyLabels     any              `json:"Labels"`
	EmptyTaints     any              `json:"Taints"`
	EmptyBMC        emptyBMC         `json:"BMC"`
	EmptyVars       any              `json:"Vars"`
	EmptyScript     string           `json:"Script"`
	EmptyThenWorker bool             `json:"ThenWorker"`
	BootAlways      bool             `json:"BootAlways"`
	EmptyIgnition   any              `json:"Ignition"`
	KernelArgs      []string         `json:"KernelArgs,omitzero"`
	Encrypt         hashedEncrypt    `json:"Encrypt,omitzero"`
}

type hashedDisk struct {
	Path               string `json:"Path"`
	Serial             string `json:"Serial"`
	Model              string `json:"Model"`
	Vendor             string `json:"Vendor"`
	HCTL               string `json:"HCTL"`
	WWN                string `json:"WWN"`
	WWNWithExtension   string `json:"WWNWithExtension"`
	WWNVendorExtension string `json:"WWNVendorExtension"`
	MinSizeGiB         uint64 `json:"MinSizeGiB"`
	Rotational         *bool  `json:"Rotational"`
	Auto               bool   `json:"Auto"`
	Mirror             bool   `json:"Mirror,omitzero"`
}

type hashedNetwork struct {
	VLAN int         `json:"VLAN"`
	MTU  int         `json:"MTU"`
	Bond *hashedBond `json:"Bond"`
}

type hashedBond struct {
	Members []string          `json:"Members"`
	Mode    string            `json:"Mode"`
	Options map[string]string `json:"Options"`
	Early   bool              `json:"Early"`
}

type hashedEncrypt struct {
	TPM2 bool         `json:"TPM2"`
	Tang []hashedTang `json:"Tang"`
}

type hashedTang struct {
	URL        string `json:"URL"`
	Thumbprint string `json:"Thumbprint"`
}

type emptyBMC struct{}

func (emptyBMC) MarshalJSON() ([]byte, error) {
	return []byte(`{"Address":"","Username":"","PasswordFile":"","PasswordEnv":"","Insecure":false}`), nil
}

// hashProfile identifies what an install of p would write. digests are those of
// its Ignition configs, script and MachineConfigs, through which its group and
// its variables count.
func hashProfile(p profiles.Profile, digests [][sha256.Size]byte) [sha256.Size]byte {
	hashed := hashedProfile{
		MACs: p.MACs, Role: p.Role, Hostname: p.Hostname, IP: p.IP, IPFromDHCP: p.IPFromDHCP,
		Disk: hashedDisk(p.Disk), Overwrite: p.Overwrite, Adopt: p.Adopt, Waived: p.Waived,
		Network:    hashedNetwork{VLAN: p.Network.VLAN, MTU: p.Network.MTU, Bond: (*hashedBond)(p.Network.Bond)},
		BootAlways: p.BootAlways, KernelArgs: p.KernelArgs, Encrypt: hashedEncrypt{TPM2: p.Encrypt.TPM2},
	}
	for _, server := range p.Encrypt.Tang {
		hashed.Encrypt.Tang = append(hashed.Encrypt.Tang, hashedTang(server))
	}
	text, _ := json.Marshal(hashed) // Every field encodes.
	for _, digest := range digests {
		text = append(text, digest[:]...)
	}
	return sha256.Sum256(text)
}
