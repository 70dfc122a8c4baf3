package assets

import "testing"

func TestWhatABuildsDateTells(t *testing.T) {
	for _, c := range []struct {
		kind  Kind
		build string
		fails bool
		minor int
	}{
		{SCOS, "417.9.202408270622-0", true, 4},
		{SCOS, "418.9.202504300632-0", true, 5},
		{SCOS, "9.0.20250510-0", true, 5},
		{SCOS, "10.0.20251103-0", true, 5},
		{SCOS, "10.0.20251114-0", false, 5},
		{SCOS, "10.0.20251219-0", true, 5},
		{SCOS, "9.0.20260105-0", false, 5},
		{SCOS, "10.0.20260216-1", true, 5},
		{SCOS, "10.0.20260217-0", false, 6},
		{SCOS, "custom", false, 0},
		{CentOS, "9.0.20250510-0", false, 0},
	} {
		set := Set{Kind: c.kind, Build: c.build}
		if set.FailsSecureBoot() != c.fails || set.MaxIgnitionMinor() != c.minor {
			t.Errorf("%s %s: got %v and %d", c.kind, c.build, set.FailsSecureBoot(), set.MaxIgnitionMinor())
		}
	}
}
