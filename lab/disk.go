package lab

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// A Disk is a virtio disk. Its serial is unique in its machine.
type Disk struct {
	Serial    string
	SizeBytes int64
	// Boot puts the disk in the boot order, after the NICs.
	Boot bool
	// Random fills the disk with random bytes instead of zeros.
	Random bool
	// BadOnce makes the first write to the disk's 16th MiB after power-on fail.
	BadOnce bool
}

func (d Disk) create(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if d.Random {
		_, err = io.CopyN(file, rand.Reader, d.SizeBytes)
	}
	return errors.Join(err, file.Truncate(d.SizeBytes), file.Close())
}

// arguments gives QEMU's, for the machine's device number index.
func (d Disk) arguments(index int, path string) []string {
	// The guest's flushes need not reach this machine's disk to outlast QEMU.
	drive := fmt.Sprintf("if=none,id=disk%d,format=raw,cache=unsafe,werror=report,", index)
	if d.BadOnce {
		const rule = "file.inject-error.0."
		drive += "file.driver=blkdebug," + rule + "event=write_aio," + rule + "iotype=write," +
			rule + "sector=32768," + rule + "once=on,file.image.filename=" + path
	} else {
		drive += "file=" + path
	}
	device := fmt.Sprintf("virtio-blk-pci,drive=disk%d,serial=%s", index, d.Serial)
	if d.Boot {
		device += fmt.Sprintf(",bootindex=%d", index)
	}
	return []string{"-drive", drive, "-device", device}
}

func (m *Machine) diskPath(serial string) string { return filepath.Join(m.dir, serial+".raw") }

// DiskSum gives the SHA-256 of every byte of a disk.
func (m *Machine) DiskSum(serial string) (string, error) {
	file, err := os.Open(m.diskPath(serial))
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}
