package loader

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/ulikunitz/xz/lzma"
)

// The layout of ipxedust's undionly.kpxe, which iPXE's util/zbin.c made.
const (
	// payloadOffset is where the last packed block starts. It has the script.
	payloadOffset = 0x1500
	// sizeOffset holds the image's size in paragraphs. The prefix puts its stack
	// after that, so a stale value would let the stack overwrite the payload.
	sizeOffset = 0x3d4
)

// lzmaHeader is what a packed block leaves unsaid: lc=2, lp=0, pb=0, a 1 MiB
// dictionary, and no length but an end marker.
var lzmaHeader = []byte{2, 0, 0, 0x10, 0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff}

// replacePackedScript is replaceScript for a compressed BIOS image. The
// payload's branch filter can stay applied, since it leaves ASCII alone.
func replacePackedScript(image []byte) ([]byte, error) {
	if len(image) < payloadOffset || binary.LittleEndian.Uint16(image[sizeOffset:]) != paragraphs(image) {
		return nil, errors.New("the image does not have the known layout")
	}
	payload, err := unpack(image[payloadOffset:])
	if err != nil {
		return nil, fmt.Errorf("unpack: %w", err)
	}
	if payload, err = replaceScript(payload); err != nil {
		return nil, err
	}
	block, err := pack(payload)
	if err != nil {
		return nil, fmt.Errorf("pack: %w", err)
	}
	patched := slices.Concat(image[:payloadOffset], block)
	binary.LittleEndian.PutUint16(patched[sizeOffset:], paragraphs(patched))
	return patched, nil
}

func paragraphs(image []byte) uint16 { return uint16((len(image) + 15) / 16) }

// frame puts a block's length before an LZMA stream, and its CRC after it.
func frame(stream []byte) []byte {
	block := binary.LittleEndian.AppendUint32(nil, uint32(len(stream)+4))
	block = append(block, stream...)
	// iPXE's CRC-32 lacks the usual final inversion.
	return binary.LittleEndian.AppendUint32(block, ^crc32.ChecksumIEEE(stream))
}

func unpack(block []byte) ([]byte, error) {
	if len(block) < 8 || !bytes.Equal(block, frame(block[4:len(block)-4])) {
		return nil, errors.New("wrong length or CRC")
	}
	reader, err := lzma.NewReader(bytes.NewReader(slices.Concat(lzmaHeader, block[4:len(block)-4])))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

func pack(payload []byte) ([]byte, error) {
	var packed bytes.Buffer
	config := lzma.WriterConfig{Properties: &lzma.Properties{LC: 2}, DictCap: 1 << 20, EOSMarker: true}
	writer, err := config.NewWriter(&packed)
	if err != nil {
		return nil, err
	}
	if _, err := writer.Write(payload); err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return frame(packed.Bytes()[len(lzmaHeader):]), nil
}
