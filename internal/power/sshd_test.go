//go:build real

package power

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/lab/bmc"
)

const nobody = 65534

// A node is a real sshd that cannot reboot this machine: it runs as nobody, and
// its PATH holds only scripts that record their calls.
type node struct {
	SSH
	dir string
}

func startNode(t *testing.T, systemctl, efibootmgr string) node {
	dir, err := os.MkdirTemp("", "bootd-sshd-")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	key, err := LoadKey(filepath.Join(t.TempDir(), "key"))
	must(t, err)
	_, err = LoadKey(dir + "/host_key")
	must(t, err)
	program, err := bmc.Program(t.Context(), "openssh-server", "usr/sbin/sshd")
	must(t, err)
	const record = "#!/bin/sh\necho \"${0##*/} $*\" >>calls\n"
	for name, text := range map[string]string{
		"sudo":       "#!/bin/sh\n[ \"$1\" = -n ] || exit 1\nshift\nexport ELEVATED=yes\nexec \"$@\"\n",
		"systemctl":  record + "[ $ELEVATED ] || exit 1\n" + systemctl,
		"efibootmgr": record + "[ $ELEVATED ] || exit 1\n" + efibootmgr,
		"listing":    bootListing,
		"calls":      "",
		"keys":       string(ssh.MarshalAuthorizedKey(key.PublicKey())),
		"passwd":     fmt.Sprintf("core:x:%d:%[1]d::%s:/bin/sh\n", nobody, dir),
		"group":      fmt.Sprintf("core:x:%d:\n", nobody),
		"config": fmt.Sprintf("HostKey %s/host_key\nAuthorizedKeysFile %[1]s/keys\nStrictModes no\nUsePAM no\nPermitOpen 127.0.0.1:*\n"+
			"ForceCommand PATH=%[1]s; eval \"exec $SSH_ORIGINAL_COMMAND\"\n", dir),
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700))
	}
	// The cache is out of nobody's reach.
	must(t, exec.Command("cp", program, dir).Run())
	must(t, exec.Command("chown", "-R", fmt.Sprint(nobody), dir).Run())

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var servers sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		servers.Wait()
	})
	servers.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			servers.Go(func() {
				defer conn.Close()
				sshd := exec.Command(dir+"/sshd", "-i", "-e", "-f", dir+"/config")
				sshd.Env = []string{"LD_PRELOAD=libnss_wrapper.so", "NSS_WRAPPER_PASSWD=" + dir + "/passwd", "NSS_WRAPPER_GROUP=" + dir + "/group"}
				sshd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
				sshd.Dir, sshd.Stdin, sshd.Stdout, sshd.Stderr = dir, conn, cable{conn, dir}, t.Output()
				_ = sshd.Run() // It exits with 255 after every connection.
			})
		}
	})
	return node{SSH{listener.Addr().(*net.TCPAddr).AddrPort(), "core", key}, dir}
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
	for name, c := range map[string]struct {
		next                                 Boot
		systemctl, efibootmgr, calls, reason string
	}{
		"plain":         {},
		"network":       {next: pxe, efibootmgr: lists, calls: set},
		"BIOS":          {next: Boot{Network: true}, reason: "only UEFI"},
		"no entry":      {next: Boot{Network: true, UEFI: true, MAC: nic(5)}, efibootmgr: lists, calls: listed, reason: "entry for 52:54:00:aa:bb:05"},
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
			if got.Network != (c.next.Network && c.reason == "") || !strings.Contains(got.Reason, c.reason) || (got.Reason == "") != (c.reason == "") {
				t.Errorf("got %+v, want the reason %q", got, c.reason)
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

func TestSSHThroughABastion(t *testing.T) {
	bastion, n := startNode(t, "", ""), startNode(t, "", "")
	via, err := bastion.Connect(t.Context(), new(net.Dialer))
	must(t, err)
	client, err := n.Connect(t.Context(), via)
	must(t, err)
	_, err = run(client, "efibootmgr --verbose")
	must(t, errors.Join(err, client.Close(), via.Close()))
	bastion.wantCalls(t, "")
	n.wantCalls(t, "efibootmgr --verbose\n")
}
