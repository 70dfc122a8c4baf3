package doctor_test

import (
	"testing"

	"github.com/bootd/bootd/internal/doctor"
)

func TestTheExampleSiteIsValid(t *testing.T) {
	if v := doctor.Validate("../../examples/home-lab"); len(v.Problems) > 0 || len(v.Profiles) == 0 {
		t.Errorf("got %+v", v)
	}
}
