//go:build real

package power

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/sshd"
)

// A node is a real sshd behind a cable, with programs that record their calls.
type node struct {
	SSH
	dir string
	log func() string
}

func startNode(t *testing.T, systemctl, efibootmgr string) node {
	key, err := LoadKey(filepath.Join(t.TempDir(), "key"))
	must(t, err)
	const record = "echo \"${0##*/} $*\" >>calls\n[ $ELEVATED ] || exit 1\n"
	server, err := sshd.Start(t.Context(), sshd.Config{
		Address:        netip.MustParseAddrPort("127.0.0.1:0"),
		AuthorizedKeys: []string{string(ssh.MarshalAuthorizedKey(key.PublicKey()))},
		Programs: map[string]string{
			"sudo":       "[ \"$1\" = -n ] || exit 1\nshift\nexport ELEVATED=yes\nexec \"$@\"",
			"systemctl":  record + systemctl,
			"efibootmgr": record + efibootmgr,
			"cat":        record + `printf '\7\0\0\0\1\0\0\0\377NIC'`,
		},
	})
	must(t, err)
	var relays sync.WaitGroup
	t.Cleanup(relays.Wait)
	t.Cleanup(server.Close)
	for name, text := range map[string]string{"listing": bootListing, "calls": ""} {
		path := filepath.Join(server.Home, name)
		must(t, errors.Join(os.WriteFile(path, []byte(text), 0o600), os.Chmod(path, 0o666)))
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	relays.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", server.Address.String())
			if err != nil {
				t.Error(err)
				near.Close()
				return
			}
			relays.Go(func() { _, _ = io.Copy(far, near); far.Close() })
			relays.Go(func() { _, _ = io.Copy(cable{near, server.Home}, far); near.Close() })
		}
	})
	return node{SSH{listener.Addr().(*net.TCPAddr).AddrPort(), "core", key, firstUse()}, server.Home, server.Log}
}

// A cable fails once a script has made the file "dropped" or "silent".
type cable struct {
	conn net.Conn
	dir  string
}

func (c cable) Write(p []byte) (int, error) {
	if _, err := os.Stat(c.dir + "/silent"); err == nil {
		return len(p), nil
	}
	if _, err := os.Stat(c.dir + "/dropped"); err == nil {
		c.conn.Close()
	}
	return c.conn.Write(p)
}

func (n node) wantCalls(t *testing.T, want string) {
	t.Helper()
	if got, err := os.ReadFile(n.dir + "/calls"); err != nil || string(got) != want {
		t.Errorf("the node ran %q (%v), want %q", got, err, want)
	}
}

func TestSSHRestart(t *testing.T) {
	const (
		lists    = "/bin/cat listing\n"
		listed   = "efibootmgr --verbose\n"
		set      = listed + "efibootmgr --bootnext 000A\n"
		rebooted = "systemctl reboot\n"
		// The client closes the command's input once it knows that it started.
		started = "read -r _\n"
	)
	pxe := Boot{Network: true, UEFI: true, MAC: nic(1)}
	// No entry shows this NIC's MAC. The firmware has made its entry active since.
	byEntry := func(number, entry string) Boot {
		return Boot{Network: true, UEFI: true, MAC: nic(5), Entry: inventory.NewBootEntry(number, []byte("\x07\x00\x00\x00\x00\x00\x00\x00"+entry))}
	}
	const checked = listed + "cat /sys/firmware/efi/efivars/Boot000D-8be4df61-93ca-11d2-aa0d-00e098032b8c\n"
	for name, c := range map[string]struct {
		next                                 Boot
		systemctl, efibootmgr, calls, reason string
	}{
		"plain":         {},
		"network":       {next: pxe, efibootmgr: lists, calls: set},
		"BIOS":          {next: Boot{Network: true}, reason: "only UEFI"},
		"no entry":      {next: Boot{Network: true, UEFI: true, MAC: nic(5)}, efibootmgr: lists, calls: listed, reason: "entry for 52:54:00:aa:bb:05"},
		"BootCurrent":   {next: byEntry("000D", "\xffNIC"), efibootmgr: lists, calls: checked + "efibootmgr --bootnext 000D\n"},
		"renumbered":    {next: byEntry("000D", "another"), efibootmgr: lists, calls: checked, reason: "no IPv4 PXE entry"},
		"not a number":  {next: byEntry("000D; systemctl halt", "\xffNIC"), efibootmgr: lists, calls: listed, reason: "no IPv4 PXE entry"},
		"no efibootmgr": {next: pxe, efibootmgr: "echo not found >&2; exit 127", calls: listed, reason: "not found"},
		"full NVRAM":    {next: pxe, efibootmgr: lists + "echo no space >&2; [ $1 = --verbose ]", calls: set, reason: "no space"},
		"dropped":       {systemctl: started + ": >dropped"},
		"silent":        {systemctl: started + ": >silent"},
		"killed":        {systemctl: "kill -TERM $$"},
	} {
		t.Run(name, func(t *testing.T) {
			n := startNode(t, c.systemctl, c.efibootmgr)
			got, err := n.Restart(t.Context(), c.next)
			must(t, err)
			if !strings.Contains(got, c.reason) || (got == "") != (c.reason == "") {
				t.Errorf("got %q, want the reason %q", got, c.reason)
			}
			n.wantCalls(t, c.calls+rebooted)
		})
	}
}

func TestSSHErrors(t *testing.T) {
	n := startNode(t, `printf 'Operation\ninhibited\033' >&2; exit 1`, ": >dropped")
	stranger := n.SSH
	var err error
	stranger.Key, err = LoadKey(filepath.Join(t.TempDir(), "key"))
	must(t, err)
	_, err = stranger.Restart(t.Context(), Boot{})
	wantError(t, err, "refused bootd's key", `"core"`)
	if stranger.HostKey.Known() != "" {
		t.Error("a server that refused the login was pinned")
	}
	n.wantCalls(t, "")

	_, err = n.Restart(t.Context(), Boot{})
	wantError(t, err, "systemctl reboot failed", "Operation inhibited")

	// A connection that drops before the reboot is asked for is no success.
	_, err = n.Restart(t.Context(), Boot{Network: true, UEFI: true})
	wantError(t, err, "systemctl reboot did not start")
}

func TestSSHGivesUpOnASilentServer(t *testing.T) {
	n := startNode(t, "", "")
	must(t, os.WriteFile(n.dir+"/silent", nil, 0o600))
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := n.Restart(ctx, Boot{})
	wantError(t, err, "no answer in time")
}

func TestSSHOffersNoKeyToAnotherServer(t *testing.T) {
	n, other := startNode(t, "", ""), startNode(t, "", "")
	_, err := n.Restart(t.Context(), Boot{})
	must(t, err)
	var reported string
	other.HostKey = NewPin(n.HostKey.Known(), func(shown string) (string, error) {
		reported = shown
		return "", errors.New("the store is down")
	})
	_, err = other.Restart(t.Context(), Boot{})
	wantError(t, err, "does not show the pinned key", "the store is down")
	if !strings.Contains(n.log(), "publickey") || strings.Contains(other.log(), "publickey") {
		t.Errorf("the pinned server logged:\n%s\nand the other:\n%s", n.log(), other.log())
	}
	other.wantCalls(t, "")

	other.HostKey = NewPin(reported, other.HostKey.report)
	_, err = other.Restart(t.Context(), Boot{})
	must(t, err)
}
