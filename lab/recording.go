package lab

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Recording keeps every frame that enters a switch. It reads them from a ring that
// it shares with the kernel, since a socket's buffer overflows during a download.
type Recording struct {
	socket int
	ring   []byte
	frames atomic.Uint32
	stop   atomic.Bool
	done   chan struct{}

	// streams has the frames that are not TCP first, and then each way of each connection.
	streams [][]byte
	open    map[string]tcpStream
}

// tcpStream is an index into streams, and the sequence number of its first byte.
type tcpStream struct {
	index int
	first uint32
}

const blockSize, blocks = 1 << 20, 256

// Record starts a recording, which the caller ends with Streams.
func (n *Network) Record() (*Recording, error) {
	r := &Recording{done: make(chan struct{}), streams: [][]byte{nil}, open: map[string]tcpStream{}}
	err := n.ns.do(func() (err error) {
		r.socket, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return nil, err
	}
	ring := unix.TpacketReq3{Block_size: blockSize, Block_nr: blocks, Frame_size: blockSize, Frame_nr: blocks, Retire_blk_tov: 200}
	err = errors.Join(
		unix.SetsockoptInt(r.socket, unix.SOL_PACKET, unix.PACKET_IGNORE_OUTGOING, 1),
		unix.SetsockoptInt(r.socket, unix.SOL_PACKET, unix.PACKET_VERSION, unix.TPACKET_V3),
		unix.SetsockoptTpacketReq3(r.socket, unix.SOL_PACKET, unix.PACKET_RX_RING, &ring),
		unix.Bind(r.socket, &unix.SockaddrLinklayer{Protocol: everyProtocol}))
	if err == nil {
		r.ring, err = unix.Mmap(r.socket, 0, blocks*blockSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err != nil {
		return nil, errors.Join(err, unix.Close(r.socket))
	}
	go r.read()
	return r, nil
}

func (r *Recording) read() {
	defer close(r.done)
	for next := 0; !r.stop.Load(); {
		block := r.ring[next%blocks*blockSize:]
		header := (*unix.TpacketHdrV1)(unsafe.Pointer(&block[unsafe.Offsetof(unix.TpacketBlockDesc{}.Hdr)]))
		if atomic.LoadUint32(&header.Block_status)&unix.TP_STATUS_USER == 0 {
			time.Sleep(20 * time.Millisecond)
			continue
		}
		at := header.Offset_to_first_pkt
		for range header.Num_pkts {
			frame := (*unix.Tpacket3Hdr)(unsafe.Pointer(&block[at]))
			r.add(block[at+uint32(frame.Mac):][:frame.Snaplen])
			at += frame.Next_offset
		}
		r.frames.Add(header.Num_pkts)
		atomic.StoreUint32(&header.Block_status, unix.TP_STATUS_KERNEL)
		next++
	}
}

func (r *Recording) add(frame []byte) {
	const ethernet, syn = 14, 2
	if binary.BigEndian.Uint16(frame[12:]) != unix.ETH_P_IP || frame[ethernet+9] != unix.IPPROTO_TCP {
		r.streams[0] = append(r.streams[0], frame...)
		return
	}
	ip := frame[ethernet:]
	tcp := ip[ip[0]&0xf*4 : binary.BigEndian.Uint16(ip[2:])]
	ends, sequence, data := string(ip[12:20])+string(tcp[:4]), binary.BigEndian.Uint32(tcp[4:]), tcp[tcp[12]>>4*4:]
	if tcp[13]&syn != 0 {
		r.open[ends] = tcpStream{len(r.streams), sequence + 1}
		r.streams = append(r.streams, nil)
		return
	}
	s, known := r.open[ends]
	offset := int(int32(sequence - s.first))
	if !known || offset < 0 || offset > 1<<30 || len(data) == 0 {
		// It has no place in a stream, and is kept all the same.
		r.streams[0] = append(r.streams[0], data...)
		return
	}
	stream := r.streams[s.index]
	stream = append(stream, make([]byte, max(0, offset+len(data)-len(stream)))...)
	copy(stream[offset:], data)
	r.streams[s.index] = stream
}

// Streams ends the recording. It gives each way of each TCP connection, put in order,
// and one stream with all other frames. It fails if a frame was missed.
func (r *Recording) Streams() ([][]byte, error) {
	stats, err := unix.GetsockoptTpacketStatsV3(r.socket, unix.SOL_PACKET, unix.PACKET_STATISTICS)
	if err == nil && stats.Drops > 0 {
		err = fmt.Errorf("the recording has missed %d of %d frames", stats.Drops, stats.Packets)
	}
	// The kernel hands over its last block a moment later.
	for err == nil && r.frames.Load() < stats.Packets {
		time.Sleep(20 * time.Millisecond)
	}
	r.stop.Store(true)
	<-r.done
	return r.streams, errors.Join(err, unix.Munmap(r.ring), unix.Close(r.socket))
}
