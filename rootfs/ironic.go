package rootfs

import (
	"encoding/json"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_2/types"

	"github.com/bootd/bootd/profiles"
)

// ironicUnits are those of data/data/bootstrap/baremetal in openshift/installer.
// Most are generated from .container files, which a mask in /etc overrides too.
const ironicUnits = `master-bmh-update ironic ironic-dnsmasq ironic-httpd ironic-ramdisk-logs metal3-baremetal-operator
image-customization extract-machine-os build-ironic-env build-metal3-env provisioning-interface`

// WithoutIronic keeps a bootstrap host of platform baremetal from provisioning
// machines. Otherwise master-bmh-update waits for ever for Ironic to install the
// control plane, and bootstrap neither reports completion nor gives up the API's
// address. The assisted installer starts none of these units either
// (src/installer/installer.go in openshift/assisted-installer).
func WithoutIronic() profiles.Fragment {
	config := newConfig(nil)
	for name := range strings.FieldsSeq(ironicUnits) {
		config.Systemd.Units = append(config.Systemd.Units, types.Unit{Name: name + ".service", Mask: new(true)})
	}
	data, _ := json.Marshal(config) // Every field encodes.
	return profiles.Fragment{File: "the masks of Ironic's units", JSON: data}
}
