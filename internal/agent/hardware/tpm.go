package hardware

import (
	"context"
	"errors"

	"github.com/bootd/bootd/internal/tpm"
)

func (m *Machine) tpmVersion() (string, error) {
	switch {
	// Only a TPM 2.0 has a resource manager.
	case exists(m.Path("/sys/class/tpmrm/tpmrm0")):
		return "2.0", nil
	case exists(m.Path("/sys/class/tpm/tpm0")):
		return "1.2", nil
	// This is the ID of a TPM 2.0. Its driver leaves it when it fails its self-test.
	case m.hasACPIDevice("MSFT0101"):
		return "", errors.New("the firmware lists one, but no driver has taken it")
	}
	return "", nil
}

// TPMKey gives the endorsement key of the machine's TPM 2.0, or nil if it has no such
// TPM. The TPM may take many seconds to work the key out, so it is remembered, even
// if it comes after ctx has ended.
func (m *Machine) TPMKey(ctx context.Context) ([]byte, error) {
	version, err := m.tpmVersion()
	if version != "2.0" {
		return nil, err
	}
	return await(ctx, &m.reads, "tpm", func() (_ []byte, err error) {
		if m.tpmKey == nil {
			m.tpmKey, err = tpm.EndorsementKey(m.Path(tpm.Device))
		}
		return m.tpmKey, err
	})
}
