package doctor_test

import (
	"testing"

	"github.com/bootd/bootd/internal/doctor"
)

func TestTheExampleSitesAreValid(t *testing.T) {
	for _, name := range []string{"one-pc", "three-pcs", "rack", "failover"} {
		v := doctor.Validate(t.Context(), "../../examples/"+name, doctor.Scope{NoSecrets: true, NoProbe: true})
		if len(v.Problems)+len(v.Warnings) > 0 || len(v.Profiles) == 0 {
			t.Errorf("%s: got %+v", name, v)
		}
	}
}
