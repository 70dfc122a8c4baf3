package hardware

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestNVMeOverFabricsIsToldFromALocalDrive(t *testing.T) {
	for transport, want := range map[string]string{"pcie": "nvme", "tcp": "nvmeof", "rdma": "nvmeof", "fc": "nvmeof"} {
		// With native multipath, a disk's device is the subsystem.
		for _, device := range []string{"nvme0", "nvme-subsys0"} {
			root := t.TempDir()
			at := func(path string) string { return filepath.Join(root, path) }
			err := errors.Join(
				os.Mkdir(at("nvme0"), 0o755), os.Mkdir(at("nvme-subsys0"), 0o755), os.Mkdir(at("nvme0n1"), 0o755),
				os.WriteFile(at("nvme0/transport"), []byte(transport+"\n"), 0o644),
				os.Symlink("../class/nvme", at("nvme0/subsystem")),
				os.Symlink("../class/nvme-subsystem", at("nvme-subsys0/subsystem")),
				os.Symlink("../nvme0", at("nvme-subsys0/nvme0")),
				os.Symlink("../"+device, at("nvme0n1/device")))
			if got := identify(at("nvme0n1")).Transport; err != nil || got != want {
				t.Errorf("%s under %s: got %q (%v), want %q", transport, device, got, err, want)
			}
		}
	}
}
