package rootfs

import (
	"encoding/json"
	"errors"
	"fmt"

	base "github.com/coreos/butane/base/v0_3"
	"github.com/coreos/butane/config/common"
	fcos "github.com/coreos/butane/config/fcos/v1_3"
	"github.com/coreos/ignition/v2/config/v3_3/types"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/profiles"
)

// bootDeviceName stands in errors where a fragment's file would.
const bootDeviceName = "the profile's mirror and encryption"

// BootDevice gives the Ignition config, in spec 3.2, that moves the system at
// its first boot to a RAID 1 of the devices in mirror, to an encrypted root
// filesystem, or to both. Every device in mirror loses its partition table.
// With neither, the config is valid and does nothing.
func BootDevice(arch boot.Arch, mirror []string, encrypt profiles.Encrypt) (profiles.Fragment, error) {
	config := fcos.Config{Config: base.Config{Variant: "fcos", Version: "1.3.0"}}
	if len(mirror) > 0 {
		config.BootDevice.Layout = new(arch.Linux())
		config.BootDevice.Mirror.Devices = mirror
	}
	if encrypt.TPM2 {
		config.BootDevice.Luks.Tpm2 = new(true)
	}
	for _, server := range encrypt.Tang {
		config.BootDevice.Luks.Tang = append(config.BootDevice.Luks.Tang, base.Tang{URL: server.URL, Thumbprint: &server.Thumbprint})
	}
	translated, report, err := config.ToIgn3_2(common.TranslateOptions{})
	if err != nil {
		return profiles.Fragment{}, fmt.Errorf("%s: %w", bootDeviceName, explain(report, err))
	}
	data, err := json.Marshal(translated)
	return profiles.Fragment{File: bootDeviceName, JSON: data}, err
}

// TangNetwork gives the Ignition config that lets every boot reach a Tang server.
// The root filesystem is unlocked in the initramfs, which knows only DHCP unless
// kernel arguments say more. Its JSON is nil if DHCP is enough.
func TangNetwork(m boot.Machine, network boot.Network) (profiles.Fragment, error) {
	args, ok := network.InitramfsArgs(m)
	if !ok {
		return profiles.Fragment{}, errors.New("`encrypt` with Tang needs the host's network before its disk is unlocked, and its bond or VLAN comes up only after that: set `early: true` under `bond`, or use `encrypt: tpm2`")
	}
	if len(args) == 0 {
		return profiles.Fragment{}, nil
	}
	config := types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}
	for _, arg := range args {
		config.KernelArguments.ShouldExist = append(config.KernelArguments.ShouldExist, types.KernelArgument(arg))
	}
	data, err := json.Marshal(config)
	return profiles.Fragment{File: bootDeviceName, JSON: data}, err
}
