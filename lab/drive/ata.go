package drive

import (
	"bytes"
	"time"
)

// ATA is a SATA drive with the security feature set, behind the kernel's SCSI translation.
type ATA struct {
	*Disk
	// Password is the user password, or "" while security is off.
	Password       string
	Locked, Frozen bool
	// Lies makes it report success for an erase that changes nothing. Fails makes it
	// abort an erase and lock itself, as after a reset. Stubborn makes it keep a password.
	Lies, Fails, Stubborn bool

	prepared bool
}

// NewATA gives one with so many bytes.
func NewATA(size int) *ATA {
	a := &ATA{Disk: NewDisk(size)}
	a.busy = func() bool { return a.Locked }
	return a
}

// eraseTime is how long the drive needs. The kernel resets it after a shorter timeout.
const eraseTime = 30 * time.Hour

// SCSI implements erase.Device.
func (a *ATA) SCSI(cdb, data []byte, out bool, timeout time.Duration) error {
	if len(cdb) != 16 || cdb[0] != 0x85 || !transfers(cdb, data, out) {
		return errAborted
	}
	prepared := a.prepared
	a.prepared = false
	command := cdb[14]
	if command == 0xec {
		clear(data)
		le.PutUint16(data[256:], 1|1<<5|bit(a.Password != "")<<1|bit(a.Locked)<<2|bit(a.Frozen)<<3)
		return nil
	}
	var password string
	if out && data[0]&1 == 0 {
		password = string(bytes.TrimRight(data[2:34], "\x00"))
	}
	known := a.Password != "" && password == a.Password
	switch {
	case a.Frozen:
		return errAborted
	case command == 0xf1 && !a.Locked:
		a.Password = password
	case command == 0xf2 && known:
		a.Locked = false
	case command == 0xf3:
		a.prepared = true
	case command == 0xf4 && known && prepared:
		if a.Fails || timeout < eraseTime {
			a.Locked = true
			return errAborted
		}
		a.Password, a.Locked = "", false
		if !a.Lies {
			clear(a.Data)
		}
	case command == 0xf6 && known && !a.Locked && !a.Stubborn:
		a.Password = ""
	default:
		return errAborted
	}
	return nil
}

// transfers reports whether the protocol, direction and length suit the command.
func transfers(cdb, data []byte, out bool) bool {
	protocol, flags, count := cdb[1]>>1&0xf, cdb[2]&0xf, cdb[6]
	switch cdb[14] {
	case 0xec:
		return protocol == 4 && flags == 0xe && count == 1 && len(data) == 512 && !out
	case 0xf3:
		return protocol == 3 && flags&3 == 0 && len(data) == 0
	}
	return protocol == 5 && flags == 6 && count == 1 && len(data) == 512 && out
}

func bit(set bool) uint16 {
	if set {
		return 1
	}
	return 0
}
