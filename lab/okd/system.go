package okd

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/miekg/dns"
)

// fromDisk runs the installed system. Its files say what kind of node it is.
func (b *boot) fromDisk() (err error) {
	if b.system == nil {
		if err := b.connect(b.firstBoot); err != nil {
			return err
		}
		if b.system, err = b.ignite(b.ignition); err != nil {
			return err
		}
	}
	if err := b.connectInstalled(); err != nil {
		return err
	}
	if b.onPrem, err = readOnPrem(b.system.files); err != nil {
		return fault{err}
	}
	name := strings.TrimSpace(string(b.system.files["/etc/hostname"]))
	if name == "" {
		return faultf("the installed system has no /etc/hostname")
	}
	b.note("booted from disk as %s at %s", name, b.lease.address)
	if b.keyLost.Load() {
		b.system.hostKey = nil
	}
	if b.system.chassis == "" {
		b.system.chassis = rand.Text()
	}
	inPlace := b.system.files[postRebootFile] != nil
	bootstrap := !inPlace && b.system.files[tlsDir+"kubelet-signer.key"] != nil
	pool := b.system.pool()
	b.spawn(func() error { return b.sshd(name, pool, bootstrap) })
	b.spawn(func() error {
		if b.onPrem.api.IsValid() {
			return b.bareMetal(name, bootstrap)
		}
		// A node that has joined starts its kubelet whatever has become of its records.
		if len(b.system.clientCert) == 0 {
			if err := b.retry(func() error { return b.checkRecords(name) }); err != nil {
				return err
			}
		}
		if inPlace {
			return b.postReboot(name)
		}
		if bootstrap {
			return b.bootkube()
		}
		return b.kubelet(name)
	})
	<-b.ctx.Done()
	return nil
}

// checkRecords wants the A and PTR records that OKD requires of every node.
func (b *boot) checkRecords(name string) error {
	reverse, _ := dns.ReverseAddr(b.lease.address.String()) // It is an address.
	records, err := b.query(b.ctx, reverse, dns.TypePTR)
	if err != nil {
		return err
	}
	for _, record := range records {
		if ptr, ok := record.(*dns.PTR); ok && strings.HasPrefix(ptr.Ptr, strings.TrimSuffix(name, ".")+".") {
			address, err := b.resolve(b.ctx, ptr.Ptr)
			if err == nil && address != b.lease.address.String() {
				err = fmt.Errorf("%s is %s, not %s", ptr.Ptr, address, b.lease.address)
			}
			return err
		}
	}
	return fmt.Errorf("%s has no PTR record for %s: %v", b.lease.address, name, records)
}

// LoseHostKey has sshd make a new key at each later boot.
func (m *Machine) LoseHostKey() { m.keyLost.Store(true) }
