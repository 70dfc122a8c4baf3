package profiles

import (
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
)

func TestAWaivedBMCCheckStaysWithTheHardware(t *testing.T) {
	const waiver = "check_identity: false"
	retired, err := Retire([]byte("role: worker\n"), BMC{Address: "ipmi://bmc", SkipIdentity: true}, false)
	if err != nil || !strings.Contains(string(retired), waiver) {
		t.Fatalf("retiring gave %q, %v", retired, err)
	}
	moved, _, err := Move(retired, boot.MAC{2, 0, 0, 0, 0, 1})
	if err != nil || strings.Contains(string(moved), waiver) {
		t.Errorf("moving gave %q, %v", moved, err)
	}
}
