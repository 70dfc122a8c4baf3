package erase

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bootd/bootd/inventory"
)

// The commands of the ATA Command Set's security feature set.
const (
	ataIdentify        = 0xec
	ataSetPassword     = 0xf1
	ataUnlock          = 0xf2
	ataErasePrepare    = 0xf3
	ataEraseUnit       = 0xf4
	ataDisablePassword = 0xf6
)

// security is word 128 of IDENTIFY DEVICE.
type security uint16

const (
	supported   security = 1 << 0
	hasPassword security = 1 << 1
	locked      security = 1 << 2
	frozen      security = 1 << 3
	// enhanced means that an erase can also reach the sectors that were reallocated.
	enhanced security = 1 << 5
)

// errLocked ends the erase of a drive, as no other method could mend that.
var errLocked = errors.New("it is locked by a password")

// ata sends a command by SAT's ATA PASS-THROUGH (16). data is nil or one sector.
func ata(device Device, command byte, data []byte, timeout time.Duration) error {
	const (
		nonData, dataIn, dataOut = 3 << 1, 4 << 1, 5 << 1
		fromDevice, inSectors    = 0b1000, 0b0110
	)
	cdb := []byte{0: 0x85, 1: nonData, 13: 0x40, 14: command, 15: 0}
	switch {
	case command == ataIdentify:
		cdb[1], cdb[2], cdb[6] = dataIn, fromDevice|inSectors, 1
	case data != nil:
		cdb[1], cdb[2], cdb[6] = dataOut, inSectors, 1
	}
	return device.SCSI(cdb, data, cdb[1] == dataOut, timeout)
}

func securityOf(device Device) (security, error) {
	data := make([]byte, 512)
	err := ata(device, ataIdentify, data, commandTimeout)
	return security(le.Uint16(data[2*128:])), err
}

// passwordBlock names the user password.
func passwordBlock() []byte {
	data := make([]byte, 512)
	copy(data[2:], inventory.ATAPassword)
	return data
}

func (d *Drive) ataMethods() ([]method, error) {
	device := d.Disks[0]
	state, err := securityOf(device)
	if err == nil && state&hasPassword != 0 {
		state, err = removePassword(device)
	}
	m := method{name: inventory.ATASecureErase, run: func(context.Context) error { return secureErase(device, state) }}
	switch {
	case err != nil:
		m.unfit = err
	case state&locked != 0:
		return nil, fmt.Errorf("%w that bootd cannot remove: unlock it in the firmware's setup", errLocked)
	case state&supported == 0:
		m.unfit = errUnsupported
	case state&frozen != 0 && state&hasPassword != 0:
		m.unfit = fmt.Errorf("the firmware has frozen the drive's security, so it keeps its password, which is %q if an earlier erase was cut short", inventory.ATAPassword)
	case state&frozen != 0:
		m.unfit = errors.New("the firmware has frozen the drive's security")
	case state&hasPassword != 0:
		m.unfit = errors.New("the drive has a password that is not bootd's")
	}
	return []method{m}, nil
}

// removePassword takes bootd's password off a drive, and gives the state that shows
// whether that has worked. A drive that is not locked may refuse the first command.
func removePassword(device Device) (security, error) {
	_ = ata(device, ataUnlock, passwordBlock(), commandTimeout)
	_ = ata(device, ataDisablePassword, passwordBlock(), commandTimeout)
	return securityOf(device)
}

// secureErase needs a password on the drive, which an erase that succeeds takes off again.
func secureErase(device Device, before security) error {
	request := passwordBlock()
	if before&enhanced != 0 {
		request[0] = 0b10
	}
	failure := ata(device, ataSetPassword, passwordBlock(), commandTimeout)
	if failure == nil {
		failure = ata(device, ataErasePrepare, nil, commandTimeout)
	}
	if failure == nil {
		failure = ata(device, ataEraseUnit, request, eraseTimeout)
	}
	after, err := securityOf(device)
	if err != nil || after&hasPassword != 0 {
		after, err = removePassword(device)
	}
	if err != nil || after&hasPassword != 0 {
		return fmt.Errorf("%w, %q, which the drive did not let bootd remove: switch the machine off and on, and erase it again", errLocked, inventory.ATAPassword)
	}
	return failure
}
