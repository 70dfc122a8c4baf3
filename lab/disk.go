package lab

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Bus is how a disk is attached. The zero value is virtio.
type Bus string

// The other buses.
const (
	NVMe Bus = "nvme"
	SATA Bus = "sata"
	USB  Bus = "usb"
)

// A Disk has a serial that starts with a letter and is unique in its machine.
type Disk struct {
	Bus       Bus
	Serial    string
	SizeBytes int64
	// Boot marks the one disk that a BIOS tries after the NICs. UEFI tries all.
	Boot bool
	// First puts the Boot disk before the NICs.
	First bool
	// Random fills the disk with random bytes instead of zeros.
	Random bool
	// XFS gives the disk a filesystem, which needs 300 MiB.
	XFS bool
	// BadOnce makes the first write to the disk's 16th MiB after power-on fail.
	BadOnce bool
	// Image, if set, is a file that the machine can only read. It decides the disk's size and contents.
	Image string
}

func (d Disk) create(path string) error {
	if d.Image != "" {
		return os.Symlink(d.Image, path)
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if d.Random {
		_, err = io.CopyN(file, rand.Reader, d.SizeBytes)
	}
	if err := errors.Join(err, file.Truncate(d.SizeBytes), file.Close()); err != nil || !d.XFS {
		return err
	}
	if out, err := exec.Command("mkfs.xfs", "-q", "-L", "data", path).CombinedOutput(); err != nil {
		return fmt.Errorf("mkfs.xfs: %w (has lab/setup.sh run?): %s", err, out)
	}
	return nil
}

// drive gives QEMU's -drive option.
func (d Disk) drive(path string) string {
	// The guest's flushes need not reach this machine's disk to outlast QEMU.
	drive := "if=none,format=raw,cache=unsafe,werror=report,id=" + d.Serial
	if d.Image != "" {
		drive += ",readonly=on"
	}
	if !d.BadOnce {
		return drive + ",file=" + path
	}
	drive += ",file.driver=blkdebug,file.image.filename=" + path
	for _, rule := range []string{"event=write_aio", "iotype=write", "sector=32768", "once=on"} {
		drive += ",file.inject-error.0." + rule
	}
	return drive
}

// diskArguments gives each disk a controller of its own.
func (m *Machine) diskArguments() (args []string) {
	h := m.hardware
	for i, disk := range h.Disks {
		var device string
		switch disk.Bus {
		case NVMe:
			device = "nvme"
		case SATA:
			args = append(args, "-device", fmt.Sprintf("ahci,id=sata%d", i))
			device = fmt.Sprintf("ide-hd,bus=sata%d.0", i)
		case USB:
			args = append(args, "-device", fmt.Sprintf("qemu-xhci,id=usb%d", i))
			// Many sticks and all USB enclosures claim to be fixed, as this one does.
			device = fmt.Sprintf("usb-storage,bus=usb%d.0,removable=off", i)
		default:
			device = "virtio-blk-pci"
		}
		device += fmt.Sprintf(",drive=%[1]s,serial=%[1]s", disk.Serial)
		if h.Firmware == BIOS && disk.Boot {
			index := 1 + len(h.NICs) // The NICs count from 1.
			if disk.First && !m.networkFirst {
				index = 0
			}
			device += fmt.Sprintf(",bootindex=%d", index)
		}
		args = append(args, "-drive", disk.drive(m.diskPath(disk.Serial)), "-device", device)
	}
	return args
}

func (m *Machine) diskPath(serial string) string { return filepath.Join(m.dir, serial+".raw") }

// DiskSum gives a hash that changes when any byte of a disk does. It leaves out
// each MiB of zeros, so that a large disk that is mostly holes is quick to read.
func (m *Machine) DiskSum(serial string) (string, error) {
	file, err := os.Open(m.diskPath(serial))
	if err != nil {
		return "", err
	}
	defer file.Close()
	const mib = 1 << 20
	hash, block, zeros := sha256.New(), make([]byte, mib), make([]byte, mib)
	for offset := int64(0); ; offset += mib {
		offset, err = file.Seek(offset, unix.SEEK_DATA)
		if errors.Is(err, syscall.ENXIO) {
			return fmt.Sprintf("%x", hash.Sum(nil)), nil
		} else if err != nil {
			return "", err
		}
		offset -= offset % mib
		n, err := file.ReadAt(block, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return "", err
		}
		if !bytes.Equal(block[:n], zeros[:n]) {
			fmt.Fprintln(hash, offset)
			hash.Write(block[:n])
		}
	}
}
