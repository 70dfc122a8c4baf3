package erase

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bootd/bootd/inventory"
)

// NVMeCommand is an admin command. Data, if any, comes from the drive.
type NVMeCommand struct {
	Opcode    uint8
	Namespace uint32
	CDW10     uint32
	Data      []byte
	Timeout   time.Duration
}

// The numbers are those of the NVM Express Base Specification.
const (
	nvmeGetLogPage = 0x02
	nvmeIdentify   = 0x06
	nvmeFormat     = 0x80
	nvmeSanitize   = 0x84

	identifyNamespace  = 0x00
	identifyController = 0x01
	listActive         = 0x02
	listAllocated      = 0x10

	sanitizeLog         = 0x81
	sanitizeExitFailure = 1
	sanitizeBlocks      = 2
	sanitizeCrypto      = 4
	// unrestrictedExit lets a drive whose sanitize has failed be used again.
	unrestrictedExit = 1 << 3

	sanitizeSucceeded = 1
	sanitizeRunning   = 2
	sanitizeFailed    = 3
	// sanitizeDeallocated is a success too.
	sanitizeDeallocated = 4

	eraseUserData = 1 << 9
	allNamespaces = 0xffffffff
)

var (
	le             = binary.LittleEndian
	errUnsupported = errors.New("the drive does not have it")
)

// controller is the data of Identify Controller.
type controller []byte

func (c controller) hasSiblings() bool       { return c[76]&0b10 != 0 }    // CMIC
func (c controller) formats() bool           { return c[256]&0b10 != 0 }   // OACS
func (c controller) managesNamespaces() bool { return c[256]&0b1000 != 0 } // OACS
func (c controller) formatsTogether() bool   { return c[524]&0b01 != 0 }   // FNA
func (c controller) formatReachesAll() bool  { return c[524]&0b11 != 0 }   // FNA

// sanitizeAction gives 0 for a drive that has neither kind.
func (c controller) sanitizeAction() uint32 {
	switch capabilities := c[328]; { // SANICAP
	case capabilities&0b10 != 0:
		return sanitizeBlocks
	case capabilities&0b01 != 0:
		return sanitizeCrypto
	}
	return 0
}

func identify(device Device, what, namespace uint32) ([]byte, error) {
	data := make([]byte, 4096)
	return data, device.NVMe(NVMeCommand{Opcode: nvmeIdentify, Namespace: namespace, CDW10: what, Data: data, Timeout: commandTimeout})
}

func (d *Drive) nvmeMethods() []method {
	data, err := identify(d.Disks[0], identifyController, 0)
	if err != nil {
		return []method{{name: inventory.NVMeSanitize, unfit: err}, {name: inventory.NVMeFormat, unfit: err}}
	}
	c := controller(data)
	beyondPlan := d.checkAllNamespaces(c)
	sanitize := method{inventory.NVMeSanitize, beyondPlan, func(context.Context) error { return d.sanitize(c.sanitizeAction()) }}
	if c.sanitizeAction() == 0 {
		sanitize.unfit = errUnsupported
	} else {
		// A sanitize goes on after a power cut, and the drive refuses writes meanwhile.
		// If it cannot be brought back, the first write says so.
		_ = d.awaitSanitize()
	}
	format := method{name: inventory.NVMeFormat, run: func(context.Context) error { return d.format(c) }}
	switch {
	case !c.formats():
		format.unfit = errUnsupported
	case c.formatReachesAll():
		format.unfit = beyondPlan
	}
	return []method{sanitize, format}
}

// checkAllNamespaces gives nil only if the drive has no namespace beside those that
// are to be erased. One that is detached, or another controller's, holds data too.
func (d *Drive) checkAllNamespaces(c controller) error {
	list := uint32(listActive)
	switch {
	case c.managesNamespaces():
		list = listAllocated
	case c.hasSiblings():
		return errors.New("it would reach the namespaces of the drive's other controllers")
	}
	var planned []uint32
	for _, device := range d.Disks {
		id, err := device.Namespace()
		if err != nil {
			return err
		}
		planned = append(planned, id)
	}
	ids, err := identify(d.Disks[0], list, 0)
	if err != nil {
		return fmt.Errorf("the drive does not list its namespaces: %w", err)
	}
	listed := 0
	for field := range slices.Chunk(ids, 4) {
		id := le.Uint32(field)
		if id == 0 {
			break
		}
		if !slices.Contains(planned, id) {
			return fmt.Errorf("it would reach namespace %d, which is not in the plan", id)
		}
		listed++
	}
	if listed != len(planned) || listed == len(ids)/4 {
		return errors.New("the drive does not list all of its namespaces")
	}
	return nil
}

func (d *Drive) sanitize(action uint32) error {
	err := d.Disks[0].NVMe(NVMeCommand{Opcode: nvmeSanitize, CDW10: action | unrestrictedExit, Timeout: commandTimeout})
	if err != nil {
		return err
	}
	return d.awaitSanitize()
}

// awaitSanitize gives the result of the drive's latest sanitize, once that has ended.
func (d *Drive) awaitSanitize() error {
	log := make([]byte, 512)
	dwords := uint32(len(log) / 4)
	for {
		err := d.Disks[0].NVMe(NVMeCommand{Opcode: nvmeGetLogPage, Namespace: allNamespaces, CDW10: (dwords-1)<<16 | sanitizeLog, Data: log, Timeout: commandTimeout})
		if err != nil {
			return err
		}
		switch log[2] & 0b111 {
		case sanitizeRunning:
			d.advance(int64(le.Uint16(log)), 1<<16)
			d.Sleep(time.Second)
		case sanitizeSucceeded, sanitizeDeallocated:
			return nil
		case sanitizeFailed:
			// If this fails too, so does the next write.
			_ = d.Disks[0].NVMe(NVMeCommand{Opcode: nvmeSanitize, CDW10: sanitizeExitFailure, Timeout: commandTimeout})
			return errors.New("the drive reported a failure")
		default:
			return errors.New("the drive did not start it")
		}
	}
}

// format keeps each namespace's sector size, metadata and protection. A drive that
// formats all namespaces together gets one command for all, as in format of nvme-cli's nvme.c.
func (d *Drive) format(c controller) error {
	for _, device := range d.Disks {
		id, err := device.Namespace()
		if err != nil {
			return err
		}
		data, err := identify(device, identifyNamespace, id)
		if err != nil {
			return err
		}
		flbas, dps := uint32(data[26]), uint32(data[29])
		// These are the command's fields LBAF and MSET; PI and PIL; and LBAFU.
		same := flbas&0x1f | (dps&0x0f)<<5 | (flbas&0x60)<<7
		command := NVMeCommand{Opcode: nvmeFormat, Namespace: id, CDW10: same | eraseUserData, Timeout: eraseTimeout}
		if c.formatsTogether() {
			command.Namespace = allNamespaces
			return device.NVMe(command)
		}
		if err := device.NVMe(command); err != nil {
			return err
		}
	}
	return nil
}
