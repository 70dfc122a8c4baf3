package tftp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bootd/bootd/internal/turn"
)

// The opcodes of RFC 1350 and RFC 2347.
const (
	opData    = 3
	opAck     = 4
	opError   = 5
	opOptions = 6
)

const (
	// headerSize is the opcode and the block number.
	headerSize = 4
	// maxWindowBytes bounds a transfer's memory, and the burst that firmware must
	// take. It holds 16 blocks on plain Ethernet.
	maxWindowBytes = 24000
)

// A windowSender sends several blocks for each acknowledgement (RFC 7440), which
// pin/tftp cannot. EDK II, and so most UEFI firmware, asks for four.
type windowSender struct {
	request
	// blockSize and windowSize are what the client is granted.
	blockSize, windowSize int
	// timeout gives how long to wait for an acknowledgement. pause is then called
	// before each resend, and its error ends the transfer.
	timeout func() time.Duration
	pause   func(attempt int) error

	burst burst
	// window has the packets that are not acknowledged yet, end to end, and first
	// is the number of the first. The answer to the options counts as block 0.
	window []byte
	first  uint16
	// answer is room for one packet from the client.
	answer [128]byte
}

// grantWindow gives the sizes for a request. ok is false unless it gets a window.
func grantWindow(r request, maxBlockSize int) (blockSize, windowSize int, ok bool) {
	blockSize = plainBlockSize
	if asked, ok := r.askedBlockSize(); ok {
		blockSize = min(asked, maxBlockSize)
	}
	asked, err := strconv.ParseUint(r.options["windowsize"], 10, 16)
	windowSize = min(int(asked), maxWindowBytes/(headerSize+blockSize))
	return blockSize, windowSize, err == nil && windowSize > 1 && strings.EqualFold(r.mode, "octet")
}

// send is a [sender].
func (w *windowSender) send(file io.ReadSeeker) error {
	defer w.socket.Close()
	w.burst = newBurst(w.socket, w.client, w.packetSize())
	err := w.sendBlocks(file)
	if reason, ok := errors.AsType[refusal](err); ok {
		_ = w.burst.write(fmt.Appendf(appendHeader(nil, opError, 1), "%s\x00", reason))
	}
	return err
}

func (w *windowSender) sendBlocks(file io.ReadSeeker) (err error) {
	if w.window, err = w.grantedOptions(file); err != nil {
		return err
	}
	underway, repeating, ended := 0, false, false
	for len(w.window) > 0 {
		acknowledged, resent, err := w.deliver(underway)
		if err != nil {
			return err
		}
		w.first += uint16(acknowledged)
		w.window = slices.Delete(w.window, 0, min(acknowledged*w.packetSize(), len(w.window)))
		// An early acknowledgement means that the next block was lost. But if blocks
		// were sent twice, it may only answer one of those while the rest is on its way:
		// to send that again would bring another early one, and so on to the end.
		underway = 0
		if resent || repeating {
			underway = len(w.window)
		}
		repeating = underway < len(w.window)
		for !ended && w.blocks() < w.windowSize {
			if ended, err = w.readBlock(file); err != nil {
				return err
			}
		}
	}
	return nil
}

// grantedOptions gives the OACK, which may name only what the client did.
func (w *windowSender) grantedOptions(file io.Seeker) ([]byte, error) {
	packet := fmt.Appendf([]byte{0, opOptions}, "windowsize\x00%d\x00", w.windowSize)
	if _, asked := w.askedBlockSize(); asked {
		packet = fmt.Appendf(packet, "blksize\x00%d\x00", w.blockSize)
	}
	if _, asked := w.options["tsize"]; !asked {
		return packet, nil
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	_, err = file.Seek(0, io.SeekStart)
	return fmt.Appendf(packet, "tsize\x00%d\x00", size), err
}

// readBlock adds the file's next block to the window. The last is a short one.
func (w *windowSender) readBlock(file io.Reader) (last bool, err error) {
	number := w.first + uint16(w.blocks())
	w.window = slices.Grow(w.window, w.windowSize*w.packetSize()-len(w.window))
	w.window = appendHeader(w.window, opData, number)
	start := len(w.window)
	n, err := io.ReadFull(file, w.window[start:start+w.blockSize])
	w.window = w.window[:start+n]
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return true, nil
	}
	return false, err
}

// deliver sends the window until some of its blocks are acknowledged. Its first
// try leaves out the bytes that are underway.
func (w *windowSender) deliver(underway int) (acknowledged int, resent bool, err error) {
	packets := w.window[underway:]
	for attempt := 0; ; attempt++ {
		endTurn := turn.TFTP.Take()
		err = w.burst.write(packets)
		endTurn()
		if err == nil {
			acknowledged, err = w.awaitAck()
		}
		if _, passing := errors.AsType[net.Error](err); !passing || attempt == retries {
			return acknowledged, attempt > 0, err
		}
		if err := w.pause(attempt); err != nil {
			return 0, false, err
		}
		packets = w.window
	}
}

// awaitAck gives how many of the window's blocks the client has. It passes over a
// repeated acknowledgement, since to answer those would multiply the packets
// (RFC 1123 section 4.2.3.1).
func (w *windowSender) awaitAck() (blocks int, err error) {
	if err := w.socket.SetReadDeadline(time.Now().Add(w.timeout())); err != nil {
		return 0, err
	}
	for {
		n, from, err := w.socket.ReadFromUDPAddrPort(w.answer[:])
		if err != nil {
			return 0, err
		}
		if n < headerSize || unmapped(from) != w.client {
			continue
		}
		opcode, number := binary.BigEndian.Uint16(w.answer[:]), binary.BigEndian.Uint16(w.answer[2:])
		// Block numbers wrap to 0, and so does this difference.
		index := int(number - w.first)
		switch {
		case opcode == opError:
			return 0, fmt.Errorf("the client ended it with code %d: %q", number, strings.TrimRight(string(w.answer[headerSize:n]), "\x00"))
		case opcode == opAck && index < w.blocks():
			return index + 1, nil
		}
	}
}

func (w *windowSender) packetSize() int { return headerSize + w.blockSize }

// blocks counts the packets in the window.
func (w *windowSender) blocks() int { return (len(w.window) + w.packetSize() - 1) / w.packetSize() }

func appendHeader(packet []byte, opcode, number uint16) []byte {
	packet = binary.BigEndian.AppendUint16(packet, opcode)
	return binary.BigEndian.AppendUint16(packet, number)
}
