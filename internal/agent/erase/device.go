package erase

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/internal/agent/disk"
)

// File is a block device, or a file that stands for one.
type File struct {
	*os.File
	size, sector int64
}

// Open fails on a disk that is mounted, or held by LVM, RAID or multipath.
func Open(path string) (*File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|unix.O_EXCL, 0)
	if err != nil {
		return nil, err
	}
	f := &File{File: file, sector: 512}
	f.size, err = file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if sector, err := unix.IoctlGetUint32(int(file.Fd()), unix.BLKSSZGET); err == nil {
		f.sector = int64(sector)
	}
	return f, nil
}

// Close also has the kernel forget the disk's old partitions.
func (f *File) Close() error { return errors.Join(disk.RereadTable(f.File), f.File.Close()) }

// Geometry implements [Device].
func (f *File) Geometry() (size, sector int64) { return f.size, f.sector }

// Sync drops the kernel's cache too, which knows nothing of a drive that erases itself.
func (f *File) Sync() error {
	failure := f.File.Sync()
	if _, err := f.ioctl(unix.BLKFLSBUF, nil); err != nil && !errors.Is(err, unix.ENOTTY) {
		return err
	}
	return failure
}

func (f *File) ioctl(request uintptr, arg unsafe.Pointer) (uintptr, error) {
	result, _, errno := unix.Syscall(unix.SYS_IOCTL, f.Fd(), request, uintptr(arg))
	if errno != 0 {
		return 0, errno
	}
	return result, nil
}

// The requests of linux/nvme_ioctl.h and scsi/sg.h.
const (
	nvmeIoctlID    = 0x4e40
	nvmeIoctlAdmin = 0xc0484e41
	sgIO           = 0x2285
)

// Namespace implements [Device].
func (f *File) Namespace() (uint32, error) {
	id, err := f.ioctl(nvmeIoctlID, nil)
	return uint32(id), err
}

// nvmePassthrough is struct nvme_passthru_cmd, on a 64-bit machine.
type nvmePassthrough struct {
	opcode    uint8
	_         [3]uint8
	namespace uint32
	_         [2]uint64
	data      *byte
	_         uint32
	dataLen   uint32
	cdw10     uint32
	_         [5]uint32
	timeoutMS uint32
	_         uint32
}

// NVMe implements [Device].
func (f *File) NVMe(c NVMeCommand) error {
	request := nvmePassthrough{
		opcode: c.Opcode, namespace: c.Namespace, cdw10: c.CDW10,
		data: unsafe.SliceData(c.Data), dataLen: uint32(len(c.Data)), timeoutMS: uint32(c.Timeout.Milliseconds()),
	}
	status, err := f.ioctl(nvmeIoctlAdmin, unsafe.Pointer(&request))
	if err == nil && status != 0 {
		return fmt.Errorf("the drive refuses command %#x with status %#x", c.Opcode, status)
	}
	return err
}

// sgHeader is struct sg_io_hdr.
type sgHeader struct {
	interfaceID, direction   int32
	cdbLen, senseLen         uint8
	_                        uint16
	dataLen                  uint32
	data, cdb, sense         *byte
	timeoutMS                uint32
	_                        [2]uint32
	_                        uintptr
	status                   uint8
	_                        [3]uint8
	hostStatus, driverStatus uint16
	_                        [3]uint32
}

// SCSI implements [Device].
func (f *File) SCSI(cdb, data []byte, out bool, timeout time.Duration) error {
	const noData, toDevice, fromDevice = -1, -2, -3
	sense := make([]byte, 32)
	request := sgHeader{
		interfaceID: 'S', direction: fromDevice, timeoutMS: uint32(timeout.Milliseconds()),
		cdb: &cdb[0], cdbLen: uint8(len(cdb)), sense: &sense[0], senseLen: uint8(len(sense)),
		data: unsafe.SliceData(data), dataLen: uint32(len(data)),
	}
	switch {
	case data == nil:
		request.direction = noData
	case out:
		request.direction = toDevice
	}
	_, err := f.ioctl(sgIO, unsafe.Pointer(&request))
	if err == nil && (request.status != 0 || request.hostStatus != 0 || request.driverStatus != 0) {
		return fmt.Errorf("the drive refuses the command (status %#x, host status %#x, sense %x)", request.status, request.hostStatus, sense[:4])
	}
	return err
}
