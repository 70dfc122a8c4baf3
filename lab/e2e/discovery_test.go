//go:build real

package e2e

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab"
)

func kickstartDiscovery(t *testing.T) {
	operator, stranger := newKey(t), newKey(t)
	keys := fmt.Sprintf("ssh_authorized_keys: [%q]\n",
		string(bytes.TrimSpace(ssh.MarshalAuthorizedKey(operator.PublicKey())))+` it's the "operator" #1`)
	r := newRig(t, serverMode+keys, lab.Hardware{Firmware: lab.BIOS, CPUs: 2, Disks: []lab.Disk{dataDisk}})
	data := r.diskSum(dataDisk.Serial)
	r.run("assets", "import", "centos", images.CentOS)
	r.must(r.machine.PowerOn())

	address := netip.MustParsePrefix(r.console(`anaconda: address=(\S+)`)[0]).Addr()
	r.console("running %pre")
	r.checkDiscovery()

	for _, user := range []string{"root", "install"} {
		for name, auth := range map[string]ssh.AuthMethod{"no password": ssh.Password(""), "another key": ssh.PublicKeys(stranger)} {
			if _, err := r.ssh(address, user, auth, "true"); err == nil || !strings.Contains(err.Error(), "unable to authenticate") {
				t.Errorf("%s with %s: got %v, want a refusal", user, name, err)
			}
		}
	}
	// With the Kickstart's lock undone, this sshd does let anyone in.
	_, err := r.ssh(address, "root", ssh.PublicKeys(operator), "sed -i 's/^install:[^:]*:/install::/' /etc/shadow")
	r.must(err)
	uid, err := r.ssh(address, "install", ssh.Password(""), "id -u")
	r.must(err)
	equal(r, "the install user's uid", uid, "0\n")

	r.Log("A role takes the machine from Anaconda to the installer")
	r.run("assets", "import", "scos", images.SCOS)
	r.must(r.bootd.Write(profile+".yaml", "role: worker\noverwrite: true\n"))
	r.console("live system:")
	r.machine.PowerOff()
	equal(r, "the data disk after discovery", r.diskSum(dataDisk.Serial), data)
}

// checkDiscovery holds the inventory and the draft to the machine's hardware.
func (r *rig) checkDiscovery() {
	r.Helper()
	got := r.await("discovered").Inventory
	equal(r, "unreadable parts", strings.Join(got.Errors, "; "), "")
	equal(r, "the TPM's fault", got.TPMError, "")
	equal(r, "it has a TPM's key", got.TPMKey != nil, r.hardware.TPM)
	got.System.UUID = ""
	equal(r, "the system", got.System, inventory.System{Vendor: lab.Vendor, Product: lab.Product, Serial: r.hardware.Serial})
	equal(r, "CPU threads", got.CPU.Threads, r.hardware.CPUs)
	// The firmware and the kernel keep a little for themselves.
	if fitted := uint64(r.hardware.MemoryMiB) * mib; got.MemoryBytes > fitted || got.MemoryBytes < fitted*9/10 {
		r.Fatalf("memory: got %d bytes, want nearly %d", got.MemoryBytes, fitted)
	}
	equal(r, "NICs", len(got.Interfaces), 1)
	equal(r, "the MAC", got.Interfaces[0].MAC, mac)

	draft, err := r.bootd.AwaitDraft(ctx, mac)
	r.must(err)
	equal(r, "disks", len(got.Disks), len(r.hardware.Disks))
	for _, want := range r.hardware.Disks {
		i := slices.IndexFunc(got.Disks, func(d inventory.Disk) bool { return d.Serial == want.Serial })
		if i < 0 {
			r.Fatalf("no disk %s in %+v", want.Serial, got.Disks)
		}
		contents := inventory.Empty
		if want.Random {
			contents = inventory.Data
		}
		equal(r, "the size of "+want.Serial, got.Disks[i].SizeBytes, uint64(want.SizeBytes))
		equal(r, "the contents of "+want.Serial, got.Disks[i].Contents, contents)

		size := fmt.Sprintf("%d MiB", want.SizeBytes/mib)
		if want.SizeBytes >= 1<<30 {
			size = fmt.Sprintf("%d GiB", want.SizeBytes>>30)
		}
		if !slices.ContainsFunc(strings.Split(draft, "\n"), func(line string) bool {
			return strings.Contains(line, want.Serial) && strings.Contains(line, size)
		}) {
			r.Fatalf("no line of the draft has %s and %s:\n%s", want.Serial, size, draft)
		}
	}
}

func newKey(t *testing.T) ssh.Signer {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		t.Fatal(err)
	}
	return signer
}

// ssh runs a command on the machine, from bootd's host.
func (r *rig) ssh(address netip.Addr, user string, auth ssh.AuthMethod, command string) (string, error) {
	target := netip.AddrPortFrom(address, 22).String()
	conn, err := r.host.Dial(ctx, "tcp", target)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	// The guest makes its host key anew on every boot.
	config := &ssh.ClientConfig{User: user, Auth: []ssh.AuthMethod{auth}, HostKeyCallback: ssh.InsecureIgnoreHostKey()}
	secured, channels, requests, err := ssh.NewClientConn(conn, target, config)
	if err != nil {
		return "", err
	}
	session, err := ssh.NewClient(secured, channels, requests).NewSession()
	if err != nil {
		return "", err
	}
	out, err := session.Output(command)
	return string(out), err
}
