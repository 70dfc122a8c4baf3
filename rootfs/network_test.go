package rootfs

import (
	"path"
	"strings"
	"testing"

	"github.com/vincent-petithory/dataurl"

	"github.com/bootd/bootd/boot"
)

func nicMAC(n int) boot.MAC { return boot.MAC{0x52, 0x54, 0, 0xaa, 0xbb, byte(n)} }

// keyfiles gives the profiles in a host's config, by file name.
func keyfiles(t *testing.T, mac boot.MAC, network boot.Network) map[string]string {
	t.Helper()
	data, err := HostConfig(Host{MAC: mac, Network: network})
	files := map[string]string{}
	for _, f := range parse(t, data, err).Storage.Files {
		text, err := dataurl.DecodeString(*f.Contents.Source)
		if err != nil || *f.Mode != 0o600 || path.Dir(f.Path) != "/etc/NetworkManager/system-connections" || path.Ext(f.Path) != ".nmconnection" {
			t.Fatalf("NetworkManager would not read %s, mode %o: %v", f.Path, *f.Mode, err)
		}
		files[path.Base(f.Path)] = string(text.Data)
	}
	return files
}

func TestOnlyTheTopLinkHasTheAddress(t *testing.T) {
	files := keyfiles(t, nicMAC(1), boot.Network{VLAN: 100, MTU: 9000, Bond: &boot.Bond{Mode: "802.3ad", Members: []boot.Port{{MAC: nicMAC(1)}, {MAC: nicMAC(2)}}}})
	if len(files) != 4 {
		t.Errorf("want two members, a bond and a VLAN: %v", files)
	}
	for name, text := range files {
		if strings.Contains(text, "method=auto") != (name == "bootd-vlan.nmconnection") || !strings.Contains(text, "\nmtu=9000\n") {
			t.Errorf("%s:\n%s", name, text)
		}
	}
}

func TestBadBonds(t *testing.T) {
	members := []boot.Port{{MAC: nicMAC(1)}}
	for want, bond := range map[string]boot.Bond{
		"no members":          {},
		`"eno2" has no known`: {Members: []boot.Port{{Name: "eno2"}}},
		"mode=a":              {Members: members, Mode: "a\n[ipv4]"},
		"miimon=1":            {Members: members, Mode: "802.3ad", Options: map[string]string{"miimon": "1\nmode=0"}},
	} {
		_, err := HostConfig(Host{MAC: nicMAC(1), Network: boot.Network{Bond: &bond}})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
