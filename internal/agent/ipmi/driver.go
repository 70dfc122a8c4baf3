package ipmi

import (
	"cmp"
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These have the layout of the structures in linux/ipmi.h.
type (
	systemAddress struct {
		kind    int32
		channel int16
		_       byte // the LUN
	}
	message struct {
		command
		length uint16
		data   *byte
	}
	request struct {
		address       *systemAddress
		addressLength uint32
		id            int
		message       message
	}
	response struct {
		kind          int32
		address       *[40]byte
		addressLength uint32
		id            int
		message       message
	}
)

const (
	sendCommand    = 2<<30 | unsafe.Sizeof(request{})<<16 | 'i'<<8 | 13
	receiveMessage = 3<<30 | unsafe.Sizeof(response{})<<16 | 'i'<<8 | 11
)

// driver is an open /dev/ipmi0, with a deadline.
type driver struct {
	file *os.File
	sent int
}

func (d *driver) exchange(c command, data ...byte) ([]byte, error) {
	const systemInterface, bmcChannel, answersCommand = 0x0c, 0x0f, 1
	raw, err := d.file.SyscallConn()
	if err != nil {
		return nil, err
	}
	d.sent++
	out := request{
		address: &systemAddress{kind: systemInterface, channel: bmcChannel}, addressLength: uint32(unsafe.Sizeof(systemAddress{})),
		id: d.sent, message: message{c, uint16(len(data)), unsafe.SliceData(data)},
	}
	control := raw.Control(func(fd uintptr) { err = ioctl(fd, sendCommand, unsafe.Pointer(&out)) })
	if err := cmp.Or(control, err); err != nil {
		return nil, err
	}

	var from [40]byte
	var in response
	answer := make([]byte, 512)
	wait := raw.Read(func(fd uintptr) (done bool) {
		for {
			in = response{address: &from, addressLength: uint32(len(from)), message: message{length: uint16(len(answer)), data: &answer[0]}}
			if err = ioctl(fd, receiveMessage, unsafe.Pointer(&in)); err != nil {
				return !errors.Is(err, unix.EAGAIN)
			}
			if in.kind == answersCommand && in.id == d.sent {
				return true
			}
		}
	})
	if errors.Is(wait, os.ErrDeadlineExceeded) {
		return nil, errors.New("it does not answer")
	}
	return answer[:in.message.length], cmp.Or(wait, err)
}

func ioctl(fd, number uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, number, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}
