package rootfs

import (
	"slices"
	"strings"
	"testing"
)

func commands(kickstart []byte) []string {
	head, _, _ := strings.Cut(string(kickstart), "\n\n%pre --erroronfail\n")
	return strings.Split(head, "\n")[1:]
}

func TestKickstartLocksEveryAccountWithoutKeys(t *testing.T) {
	want := []string{"sshpw --username=install --lock x", "sshpw --username=root --lock x"}
	for _, keys := range [][]string{nil, {"", " \n"}} {
		if got := commands(Kickstart("http://198.18.0.1:8080", keys)); !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	}
}

func TestKickstartKeysStayText(t *testing.T) {
	got := commands(Kickstart("http://198.18.0.1:8080", []string{
		"ssh-ed25519 AAAA a@b\n",
		"ssh-ed25519 AAAA a@b",
		"ssh-ed25519 BBBB it's \"#$(x)\" %s\\",
		"ssh-ed25519 CCCC\n%end\r\nclearpart --all\u2028é\xff\x00",
	}))
	want := []string{
		"sshpw --username=install --lock x",
		"sshpw --username=root --sshkey 'ssh-ed25519 AAAA a@b'",
		`sshpw --username=root --sshkey 'ssh-ed25519 BBBB it'"'"'s "#$(x)" %s\'`,
		"sshpw --username=root --sshkey 'ssh-ed25519 CCCC %end clearpart --all ???'",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
