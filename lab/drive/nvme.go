package drive

import (
	"encoding/binary"

	"github.com/bootd/bootd/internal/agent/erase"
)

var le = binary.LittleEndian

// Controller is an NVMe drive. Its first four fields are those of Identify Controller.
type Controller struct {
	CMIC, OACS, SANICAP, FNA byte
	// Lies makes it report success for an erase that changes nothing, and Fails makes a sanitize fail.
	Lies, Fails bool
	// Sanitizing is how many more reads of the log a sanitize takes.
	Sanitizing int

	namespaces []*Namespace
	status     byte
	// restricted is true if only another sanitize gets it out of a failed one.
	restricted bool
}

// Namespace is one disk of a controller.
type Namespace struct {
	*Disk
	// Detached hides it from the list of active namespaces.
	Detached bool
	// FLBAS and DPS are its format, as Identify Namespace gives it.
	FLBAS, DPS byte

	id         uint32
	controller *Controller
}

const sanitizeFailed = 3

// Add gives the controller one more namespace.
func (c *Controller) Add(size int) *Namespace {
	n := &Namespace{Disk: NewDisk(size), id: uint32(len(c.namespaces) + 1), controller: c}
	n.busy = func() bool { return c.Sanitizing > 0 || c.status == sanitizeFailed && c.restricted }
	c.namespaces = append(c.namespaces, n)
	return n
}

// Namespace implements erase.Device.
func (n *Namespace) Namespace() (uint32, error) { return n.id, nil }

// NVMe implements erase.Device.
func (n *Namespace) NVMe(cmd erase.NVMeCommand) error {
	c := n.controller
	clear(cmd.Data)
	switch {
	case cmd.Opcode == 0x06 && len(cmd.Data) == 4096:
		return c.identify(cmd)
	case cmd.Opcode == 0x02 && cmd.CDW10&0xff == 0x81 && c.SANICAP != 0 && int(cmd.CDW10>>16+1)*4 == len(cmd.Data):
		cmd.Data[2] = c.status
		if c.Sanitizing > 0 {
			le.PutUint16(cmd.Data, uint16(0x8000/c.Sanitizing))
			cmd.Data[2] = 2
			c.Sanitizing--
		}
		return nil
	case cmd.Opcode == 0x84 && cmd.Namespace == 0 && c.Sanitizing == 0:
		return c.sanitize(cmd.CDW10)
	case cmd.Opcode == 0x80 && c.OACS&2 != 0 && !n.busy():
		return c.format(cmd.Namespace, cmd.CDW10)
	}
	return errAborted
}

func (c *Controller) has(id uint32) bool { return id >= 1 && int(id) <= len(c.namespaces) }

func (c *Controller) identify(cmd erase.NVMeCommand) error {
	switch data := cmd.Data; {
	case cmd.CDW10 == 0 && c.has(cmd.Namespace):
		n := c.namespaces[cmd.Namespace-1]
		data[26], data[29] = n.FLBAS, n.DPS
	case cmd.CDW10 == 1:
		data[76], data[256], data[328], data[524] = c.CMIC, c.OACS, c.SANICAP, c.FNA
	case cmd.CDW10 == 2, cmd.CDW10 == 0x10 && c.OACS&8 != 0:
		for _, n := range c.namespaces {
			if n.id > cmd.Namespace && (!n.Detached || cmd.CDW10 == 0x10) {
				le.PutUint32(data, n.id)
				data = data[4:]
			}
		}
	default:
		return errAborted
	}
	return nil
}

func (c *Controller) sanitize(cdw10 uint32) error {
	action := cdw10 & 7
	switch {
	case action == 1 && !c.restricted:
		return nil
	case action == 2 && c.SANICAP&2 != 0, action == 4 && c.SANICAP&1 != 0:
	default:
		return errAborted
	}
	c.Sanitizing, c.status, c.restricted = 3, 1, cdw10&8 == 0
	if c.Fails {
		c.status = sanitizeFailed
	}
	for _, n := range c.namespaces {
		switch {
		case c.Lies || c.Fails:
		case action == 4:
			n.scramble()
		default:
			clear(n.Data)
		}
	}
	return nil
}

// format is stricter than the specification in one way: a drive that formats all
// namespaces together takes only the ID that stands for all, which is what nvme-cli sends.
func (c *Controller) format(id, cdw10 uint32) error {
	settings, all := cdw10>>9&7, id == 0xffffffff
	if settings > 2 || settings == 2 && c.FNA&4 == 0 || !all && (!c.has(id) || c.FNA&1 != 0) {
		return errAborted
	}
	for _, n := range c.namespaces {
		named := all || n.id == id
		if named {
			n.FLBAS, n.DPS = byte(cdw10&0x1f|cdw10>>12&3<<5), byte(cdw10>>5&0xf)
		}
		if settings != 0 && !c.Lies && (named || c.FNA&2 != 0) {
			n.scramble()
		}
	}
	return nil
}
