//go:build real

package gather

import (
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/power"
	"github.com/bootd/bootd/lab/sshd"
)

// A rack has nodes on 127.0.0.2 and up, on a port that it holds on 127.0.0.1.
type rack struct {
	*testing.T
	Request
	port uint16
}

func newRack(t *testing.T) *rack {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { l.Close() })
	key, _ := newKey(t)
	return &rack{t, Request{Keys: []ssh.Signer{key}, Deadlines: Usual}, l.Addr().(*net.TCPAddr).AddrPort().Port()}
}

// node starts a host that trusts a key. The one named boot0 is bootstrap.
func (r *rack) node(name string, key ssh.Signer, options string, programs map[string]string) *sshd.Node {
	h := Host{name, boot.RoleControlPlane, boot.StateInstalled, netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, byte(2 + len(r.Hosts))}), r.port), firstUse()}
	if name == "boot0" {
		h.Role = boot.RoleBootstrap
	}
	r.Hosts = append(r.Hosts, h)
	n, err := sshd.Start(r.Context(), sshd.Config{
		Address: h.Address, Hostname: name, Bootstrap: name == "boot0", Programs: programs,
		AuthorizedKeys: []string{options + " " + string(ssh.MarshalAuthorizedKey(key.PublicKey()))},
	})
	must(r.T, err)
	r.Cleanup(n.Close)
	return n
}

func (r *rack) gather(wantReached string) bundle {
	r.Helper()
	b := write(r.Context(), r.T, r.Request)
	var got []string
	for _, h := range b.Reached {
		got = append(got, strings.TrimSuffix(h.Host+"<"+h.Via, "<"))
	}
	if strings.Join(got, " ") != wantReached {
		r.Errorf("reached %q, want %q; missing: %q", got, wantReached, b.Missing)
	}
	return b
}

func TestAWholeCluster(t *testing.T) {
	r := newRack(t)
	// cp1 trusts only an RSA key in an agent, behind more keys than sshd lets one try.
	for range 8 {
		key, _ := newKey(t)
		r.Keys = append(r.Keys, key)
	}
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	held, err := agentKeys(t.Context(), serveAgent(t, private))
	must(t, err)
	r.Keys = append(r.Keys, held...)
	r.node("boot0", r.Keys[1], "", map[string]string{"journalctl": "ssh-add -l 2>&1; true"})
	r.node("cp0", r.Keys[0], "", nil)
	r.node("cp1", held[0], "", nil)

	b := r.gather("boot0 cp0<boot0 cp1<boot0")
	if len(b.Missing) != 0 {
		t.Errorf("missing: %q", b.Missing)
	}
	b.has(theirs+"control-plane/127.0.0.3/journals/kubelet.log", "cp0: journalctl")
	b.has(theirs+"control-plane/127.0.0.4/journals/kubelet.log", "cp1: journalctl")
	b.has(own+"hosts/cp1/containers.txt", "cp1: crictl")
	b.has(own+"installer-gather.log", "visiting 127.0.0.4")
	// Only the script has an agent, and only with the control plane's keys.
	b.has(own+"hosts/boot0/journal.log", "Could not open a connection")
	const listing = theirs + "bootstrap/journals/bootkube.log"
	b.has(listing, ssh.FingerprintSHA256(r.Keys[0].PublicKey()))
	if n := strings.Count(b.files[listing], "SHA256:"); n != 2 {
		t.Errorf("the agent had %d keys", n)
	}
}

// powerOff waits for the port too, which closes a moment after the node.
func powerOff(t *testing.T, node *sshd.Node) {
	node.Close()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", node.Address.String())
		if errors.Is(err, syscall.ECONNREFUSED) {
			return
		} else if err == nil {
			conn.Close()
		}
	}
	t.Fatalf("%s still listens", node.Address)
}

func TestSickHosts(t *testing.T) {
	r := newRack(t)
	r.Deadlines.Commands = 10 * time.Second
	key := r.Keys[0]
	stranger, _ := newKey(t)
	r.node("boot0", key, "", nil)
	r.node("good", key, "", map[string]string{"crictl": "echo no runtime >&2; exit 1"})
	r.node("hung", key, "", map[string]string{"journalctl": "echo so far; sleep 600"})
	r.node("locked", stranger, "", nil)
	powerOff(t, r.node("off", key, "", nil))
	r.node("live", key, "", map[string]string{"journalctl": "echo " + aLiveURL})
	r.Hosts[5].State = boot.StateInstalling

	b := r.gather("boot0 good<boot0 hung<boot0 live<boot0")
	b.lacks("hosts/good/containers.txt", "no runtime")
	b.has(own+"hosts/good/os.txt", "good: rpm-ostree")
	b.has(theirs+"control-plane/127.0.0.3/journals/kubelet.log", "good: journalctl")
	b.has(own+"hosts/hung/journal.log", "so far")
	b.lacks("hosts/hung/journal.log", "no answer within 10s")
	b.lacks("hosts/hung/os.txt", "lost at journal.log")
	b.lacks(scriptOutput+" of hung", "did not answer")
	b.lacks("locked", "--key")
	b.lacks("off", "refused")
	b.has(own+"hosts/live/journal.log", "/install/HIDDEN/")
	b.lacks(scriptOutput+" of live", "installing")
}

func TestWithoutABastion(t *testing.T) {
	r := newRack(t)
	bootstrap := r.node("boot0", r.Keys[0], "restrict", nil)
	r.node("cp0", r.Keys[0], "", nil)
	r.gather("boot0 cp0").has(theirs+"bootstrap/journals/bootkube.log", "boot0: journalctl")

	powerOff(t, bootstrap)
	b := r.gather("cp0")
	b.lacks("boot0", "refused")
	b.has(own+"hosts/cp0/journal.log", "cp0: journalctl")

	r.Hosts = r.Hosts[1:]
	r.gather("cp0").lacks(scriptOutput, "no bootstrap host")
}

func TestKeysAreLentOnlyToAPinnedHost(t *testing.T) {
	r := newRack(t)
	bootstrap := r.node("boot0", r.Keys[0], "", nil)
	cp0 := r.node("cp0", r.Keys[0], "", nil)
	r.node("cp1", r.Keys[0], "", nil)
	changed := power.NewPin("SHA256:another", func(string) (string, error) { return "", errors.New("bootd has stopped") })

	r.Hosts[0].HostKey, r.Hosts[1].HostKey = changed, changed
	r.gather("cp1").lacks("boot0", "does not show the pinned key")
	if strings.Contains(bootstrap.Log(), "publickey") {
		t.Errorf("bootstrap was offered a key:\n%s", bootstrap.Log())
	}

	r.Hosts[0].HostKey = power.NewPin("", func(string) (string, error) { return "", nil })
	b := r.gather("boot0 cp1")
	b.lacks(scriptOutput, "knows no SSH host key")
	if _, ran := b.files[own+"installer-gather.log"]; ran {
		t.Error("the script ran on a host that was not checked")
	}

	r.Hosts[0].HostKey = firstUse()
	b = r.gather("boot0 cp1<boot0")
	b.lacks("cp0", "through boot0: SSH to "+cp0.Address.String()+": it does not show the pinned key")
	b.has(theirs+"control-plane/127.0.0.4/journals/kubelet.log", "cp1: journalctl")
	if strings.Contains(cp0.Log(), "publickey") {
		t.Errorf("cp0 was offered a key:\n%s", cp0.Log())
	}
}

func TestAHostThatIsSilentBehindTheBastion(t *testing.T) {
	r := newRack(t)
	r.Deadlines.Login = 5 * time.Second
	r.node("boot0", r.Keys[0], "", nil)
	r.Hosts = append(r.Hosts, Host{"cp0", boot.RoleControlPlane, boot.StateInstalled, netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), r.port), firstUse()})
	r.gather("boot0").lacks("cp0", fmt.Sprintf("through boot0: SSH to %s: no answer within 5s", r.Hosts[1].Address))
}

func TestAScriptThatHangsLeavesItsLogs(t *testing.T) {
	r := newRack(t)
	r.Deadlines.Script = 3 * time.Second
	r.node("boot0", r.Keys[0], "", map[string]string{"scp": "sleep 600"})
	r.node("cp0", r.Keys[0], "", nil)
	b := r.gather("boot0 cp0<boot0")
	b.lacks("the rest of "+scriptOutput, "no answer within 3s")
	b.has(theirs+"bootstrap/journals/bootkube.log", "boot0: journalctl")
	if _, found := b.files[theirs+"rendered-assets/manifest.yaml"]; found {
		t.Error("took rendered-assets from a script that did not finish")
	}
}

func TestNoBundleAndALongJournal(t *testing.T) {
	r := newRack(t)
	r.node("boot0", r.Keys[0], "", map[string]string{"installer-gather.sh": "", "journalctl": "head -c 70M /dev/zero; echo; echo the end"})
	b := r.gather("boot0")
	b.lacks(scriptOutput, "No such file")
	b.lacks("hosts/boot0/journal.log", "last 32 MiB")
	b.has(own+"hosts/boot0/journal.log", "the end")
}

func TestNodesAreApartFromThisMachine(t *testing.T) {
	r := newRack(t)
	n := r.node("cp0", r.Keys[0], "", map[string]string{"ip": "echo /* /home/*; command -v reboot"})
	b := r.gather("cp0")
	if got := b.files[own+"hosts/cp0/addresses.txt"]; got != "/bin /bin.local /dev /etc /home /lib /lib64 /log /sshd /tmp /usr /home/core\n" {
		t.Errorf("the node sees %q", got)
	}
	n.Close()
	if _, err := os.Stat(n.Home); err == nil {
		t.Error("Close left the node's files")
	}
}
