package main

import (
	"reflect"
	"strings"
	"testing"
)

func TestKickstartIsRead(t *testing.T) {
	got, err := parseKickstart(`# it's a comment
text
sshpw --username root --sshkey "ssh-ed25519 AAAA= a \"b\" #c" # another
sshpw --username=install --lock x
%pre --interpreter=/bin/bash --erroronfail
echo it's reboot
%end
`)
	want := kickstart{
		logins: []login{{"root", `ssh-ed25519 AAAA= a "b" #c`}, {user: "install"}},
		pre:    []script{{"/bin/bash", "echo it's reboot\n"}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestKickstartIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"text\nclearpart --all":             "line 2 of the Kickstart: clearpart has no place",
		"%packages\n%end":                   "%packages has no place",
		"txet":                              "unknown command",
		"%pre\ntrue":                        "no %end",
		"%pre\n%include /x\n%end":           "%include inside %pre",
		"%pre --nochroot\n%end":             "bad option --nochroot",
		"%pre\n%end\n%end":                  "unknown command",
		`sshpw --username=root --sshkey "a`: "not closed",
		"sshpw --username=install --lock":   "needs a password",
		"sshpw --username=root secret":      "sets a password",
	} {
		if _, err := parseKickstart(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", text, err, want)
		}
	}
}
