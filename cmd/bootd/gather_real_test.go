//go:build real

package main

import (
	"bytes"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster/gather"
	"github.com/bootd/bootd/internal/power"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/loopback"
	"github.com/bootd/bootd/lab/sshd"
)

func TestGatherFromRealSSHDs(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// It runs again in a network namespace, where port 22 and the keys are its own.
	if os.Getenv("BOOTD_TEST_NAMESPACE") == "" {
		_, err := sshd.Program(t.Context())
		must(err)
		again := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cache, err := os.UserCacheDir()
		must(err)
		again.Env = append(os.Environ(), "BOOTD_TEST_NAMESPACE=yes", "HOME="+t.TempDir(), "XDG_CACHE_HOME="+cache, "SSH_AUTH_SOCK=")
		again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		again.Stdout, again.Stderr = t.Output(), t.Output()
		must(again.Run())
		return
	}
	must(netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}))
	sh, site := serving(t)
	named := filepath.Join(t.TempDir(), "a,key")
	var secrets []string
	var cp0 netip.Addr
	for _, h := range []struct{ name, role, key string }{
		{"boot0", "bootstrap", site.Dir + "/state/ssh.key"}, {"cp0", "control-plane", named}, {"cp1", "control-plane", ""},
	} {
		m := site.NewMachine()
		m.Drop("role: "+h.role+"\nhostname: "+h.name+"\nip: "+m.Address.String()+"\n", boot.StatePending)
		url := m.BootInstaller()
		m.Write(url)
		hostKey := m.HostKey(url)
		m.Report(url, inventory.Result{OK: true})
		secrets = append(secrets, filepath.Base(url))
		if h.key == "" {
			continue
		}
		cp0 = m.Address
		key, err := power.LoadKey(h.key)
		must(err)
		node, err := sshd.Start(t.Context(), sshd.Config{
			Address: netip.AddrPortFrom(m.Address, gather.SSHPort), Hostname: h.name, Bootstrap: h.role == "bootstrap", HostKey: hostKey,
			AuthorizedKeys: []string{string(ssh.MarshalAuthorizedKey(key.PublicKey()))},
		})
		must(err)
		t.Cleanup(node.Close)
	}

	var out bytes.Buffer
	_, err := (&app{dir: site.Dir}).gather(t.Context(), &out, nil)
	must(err)
	sh.has(out.String(), "Missing: cp0", "--key", "Wrote "+site.Dir+"/cluster/log-bundle-")
	sh.fails("cluster gather --key "+named+"x", "no such file")

	said := sh.ok("cluster gather --key "+named, "Missing: cp1", "refused")
	_, path, _ := strings.Cut(strings.TrimSpace(said), "Wrote ")
	all, err := exec.Command("tar", "-xvzOf", path).CombinedOutput()
	must(err)
	sh.has(string(all), "control-plane/"+cp0.String()+"/journals/kubelet.log", "cp0: journalctl", "hosts/cp1/show.json", `"timeline"`, `"bootstrap_complete"`)
	for _, secret := range append(secrets, loopback.RoleSecret, "PRIVATE KEY") {
		if bytes.Contains(all, []byte(secret)) {
			t.Errorf("the bundle has %q", secret)
		}
	}
	site.Stop()
	sh.fails("cluster gather", "bootd serve")
}
