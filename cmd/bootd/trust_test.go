package main

import (
	"encoding/base64"
	"errors"
	"net"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/bmc"
)

func (s shell) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func TestEachGoAheadHasItsOwnHostKey(t *testing.T) {
	sh, site := serving(t)
	m := site.NewMachine()
	m.Drop("role: worker\nhostname: w0\n", boot.StatePending)
	var last string
	for range 2 {
		url := m.BootInstaller()
		m.Write(url)
		private := m.HostKey(url)
		key, err := ssh.ParsePrivateKey(private)
		sh.must(err)
		fingerprint := ssh.FingerprintSHA256(key.PublicKey())
		if fingerprint == last || m.Detail().SSHKey != fingerprint {
			t.Errorf("the config has %s after %s, and %q is pinned", fingerprint, last, m.Detail().SSHKey)
		}
		last = fingerprint
		shown := sh.ok("show w0 --ignition", "file /etc/ssh/ssh_host_ed25519_key ", "file /etc/ssh/ssh_host_ed25519_key.pub")
		if strings.Contains(shown, "PRIVATE KEY") || strings.Contains(shown, base64.StdEncoding.EncodeToString(private[:30])) {
			t.Errorf("a key is in:\n%s", shown)
		}
		m.Report(url, inventory.Result{OK: true})
		sh.ok("show w0", fingerprint)
		sh.fails("reinstall w0 --yes", "The order stands")
	}

	own := site.NewMachine()
	site.Write("profiles/"+own.MAC.Dashes()+".bu",
		"variant: fcos\nversion: 1.4.0\nstorage: {files: [{path: /etc/ssh/ssh_host_ed25519_key, mode: 0600, contents: {inline: mine}}]}\n")
	own.Drop("role: worker\nhostname: w1\n", boot.StatePending)
	url := own.BootInstaller()
	own.Write(url)
	if key, pin := string(own.HostKey(url)), own.Detail().SSHKey; key != "mine" || pin != "" {
		t.Errorf("a host with its own key got %q, and the pin %q", key, pin)
	}
	own.Report(url, inventory.Result{OK: true})

	// It has no fixed address, so its key is learned only while the link ties it there.
	shown := admin.ShownKey{Address: own.Address, Fingerprint: last}
	for _, c := range []struct {
		at   boot.MAC
		want string
	}{{site.NewMachine().MAC, ""}, {own.MAC, last}} {
		own.MAC = c.at
		d, err := site.Admin.ReportHostKey(t.Context(), "w1", shown)
		if err != nil || d.SSHKey != c.want {
			t.Errorf("with its address at %s the pin is %q (%v), want %q", own.MAC, d.SSHKey, err, c.want)
		}
	}
}

func TestTrustAcceptsWhatItShowed(t *testing.T) {
	sh, site := serving(t)
	serveBMC := func(at string) (address string, stop func()) {
		listener, err := net.Listen("tcp", at)
		sh.must(err)
		server := bmc.Redfish{Login: bmc.Login{Username: "admin", Password: "pw"}, Machines: []bmc.Machine{&bmc.Recorder{}}}.Serve(listener)
		t.Cleanup(server.Close)
		return listener.Addr().String(), server.Close
	}
	at, stop := serveBMC("127.0.0.1:0")
	site.Write("password", "pw")
	m := site.NewMachine()
	m.Drop("role: worker\nhostname: w0\nip: "+m.Address.String()+"\nbmc: {username: admin, password_file: password, insecure: true, address: 'redfish://"+at+"'}\n", boot.StatePending)
	m.Install()
	sh.ok("power status w0")
	sh.fails("trust w0 --yes", "nothing to trust")
	before := m.Detail()

	stop()
	serveBMC(at)
	sh.fails("power on w0", before.BMCCertificate, "does not send it the password", "bootd trust "+m.MAC.String())
	stale := m.Detail()
	newKey := "SHA256:" + strings.Repeat("A", 43)
	if _, err := site.Admin.ReportHostKey(t.Context(), "w0", admin.ShownKey{Address: m.Address, Fingerprint: newKey}); !errors.Is(err, client.ErrRefused) {
		t.Errorf("another host key got %v", err)
	}
	if _, err := site.Admin.Trust(t.Context(), stale); !errors.Is(err, client.ErrRefused) {
		t.Errorf("trusting an earlier list got %v", err)
	}
	values := []string{before.SSHKey, newKey, before.BMCCertificate, stale.Changes[0].Shown}
	sh.ok("show w0", values...)
	sh.ok("hosts --json", "ssh-key-changed", "bmc-changed")

	sh.stdin = "n\n"
	status, _, said := sh.run("trust", "w0")
	sh.has(said, append(values, "nothing was trusted")...)
	if status == 0 || len(m.Detail().Changes) != 2 {
		t.Fatalf("a no gave status %d, and left %+v", status, m.Detail().Changes)
	}
	sh.stdin = "y\n"
	sh.ok("trust w0 --json", `"ssh_key": "`+newKey, `"bmc_certificate": "`+stale.Changes[0].Shown, `"reasons": []`)
	sh.ok("power on w0")
	sh.has(site.Log(), "/trust", newKey)
}

func TestTrustEndsTheProblemOfASecondClaimant(t *testing.T) {
	sh, site := serving(t)
	first, second := site.NewMachine(), site.NewMachine()
	first.Drop("role: worker\nhostname: w0\n", boot.StatePending)
	first.Write(first.BootInstaller())
	second.MAC, second.Hardware.Interfaces = first.MAC, first.Hardware.Interfaces
	second.Hardware.System.Serial = "REAL-1"
	second.Install()

	const cure = "rotate the pull secret"
	_, _, problems := sh.run("hosts")
	sh.has(problems, "two machines claim to be "+first.MAC.String(), cure)
	_, findings, _ := sh.run("doctor", "--no-probe")
	sh.has(findings, "failed   identity", cure)
	site.Stop()
	_, findings, _ = sh.run("doctor", "--no-probe")
	sh.has(findings, "failed   identity", cure)
	site.Start()

	status, _, said := sh.run("trust", "w0", "--yes")
	sh.has(said, "Second claimant", first.Address.String(), second.Address.String(), cure)
	_, hosts, problems := sh.run("hosts")
	_, findings, _ = sh.run("doctor", "--no-probe")
	if after := hosts + problems + findings; status != 0 || strings.Contains(after, cure) {
		t.Errorf("status %d, and then:\n%s", status, after)
	}
}
