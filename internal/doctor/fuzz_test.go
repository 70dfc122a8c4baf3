package doctor

import (
	"strings"
	"testing"
)

func FuzzProc(f *testing.F) {
	f.Add("Name:\tbootd\nUid:\t0\t867\t0\t0\nGid:\t1\t2\t3\t4\nGroups:\t4 27\nCapEff:\t0000000000002400\n")
	f.Add("Uid:\t0\nGid:\n")
	f.Add("1: FLOCK  ADVISORY  WRITE 812 00:1f:42 0 EOF\n1: -> FLOCK ADVISORY WRITE 9 00:1f:42 0 EOF\n2: POSIX ADVISORY WRITE 7 00:1f:42 0 EOF\n")
	f.Fuzz(func(t *testing.T, text string) {
		if a := parseStatus(text + "\nUid:\t1\t867\t1\t1\n"); a.UID != 867 {
			t.Errorf("got %+v", a)
		}
		if holders := lockHolders(text, 42); len(holders) > min(strings.Count(text, "FLOCK"), strings.Count(text, ":42")) {
			t.Errorf("%v hold the lock in %q", holders, text)
		}
	})
}

func FuzzCapabilities(f *testing.F) {
	f.Add("CAP_NET_RAW cap_net_bind_service", "~CAP_NET_RAW")
	f.Add("~", "CAP_CHOWN")
	f.Add("CAP_NET_RAW", " ")
	f.Fuzz(func(t *testing.T, first, second string) {
		once := capabilityMask([]string{first, second})
		if twice := capabilityMask([]string{first, second, second}); twice != once {
			t.Errorf("a repeated line turns %x into %x", once, twice)
		}
		if mask := capabilityMask([]string{first, second, ""}); mask != 0 {
			t.Errorf("an empty line leaves %x", mask)
		}
	})
}
