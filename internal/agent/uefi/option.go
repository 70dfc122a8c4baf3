package uefi

import (
	"bytes"
	"slices"
	"unicode/utf16"

	"github.com/bootd/bootd/internal/agent/disk"
)

// loadOption is the value of a boot entry (UEFI 2.10, 3.1.3): its flags, the
// length of its device path, its label, the path, and the loader's arguments.
type loadOption []byte

// nodeKind is the type and subtype of a part of a device path (UEFI 2.10, 10.3).
type nodeKind [2]byte

var (
	macNode       = nodeKind{3, 11}
	partitionNode = nodeKind{4, 1}
	fileNode      = nodeKind{4, 4}
	endNode       = nodeKind{0x7f, 0xff}
)

const (
	optionHeader = 6
	nodeHeader   = 4
	// anyDiskLabel ends the label of an entry that names no partition.
	anyDiskLabel = " (mirror)"
)

func node(kind nodeKind, body []byte) []byte {
	return append(le.AppendUint16(kind[:], uint16(nodeHeader+len(body))), body...)
}

// text encodes a string as UEFI does: UTF-16 with a closing NUL.
func text(s string) []byte {
	var data []byte
	for _, unit := range utf16.Encode([]rune(s + "\x00")) {
		data = le.AppendUint16(data, unit)
	}
	return data
}

// partitionOption is byte for byte what shim's fallback makes, so that the
// fallback adds no second entry if it ever runs.
func partitionOption(l disk.Loader) loadOption {
	const gptFormat, guidSignature = 2, 2
	partition := le.AppendUint32(nil, uint32(l.Partition))
	partition = le.AppendUint64(partition, l.StartLBA)
	partition = le.AppendUint64(partition, l.Blocks)
	partition = append(partition, l.GUID[:]...)
	partition = append(partition, gptFormat, guidSignature)
	return newOption(l.Label, l.Arguments, node(partitionNode, partition), node(fileNode, text(l.Path)))
}

// anyDiskOption has only the loader's path, which the firmware looks for on each
// disk in turn (UEFI 2.10, 3.1.2).
func anyDiskOption(l disk.Loader) loadOption {
	return newOption(l.Label+anyDiskLabel, l.Arguments, node(fileNode, text(l.Path)))
}

func newOption(label, arguments string, nodes ...[]byte) loadOption {
	const active = 1
	path := append(slices.Concat(nodes...), node(endNode, nil)...)
	header := le.AppendUint16(le.AppendUint32(nil, active), uint16(len(path)))
	option := slices.Concat(header, text(label), path)
	if arguments != "" {
		option = append(option, text(arguments)...)
	}
	return option
}

// split gives the label, with its closing NUL, and the device path. Both are nil
// in an entry that is cut short.
func (o loadOption) split() (label, path []byte) {
	for end := optionHeader + 2; end <= len(o); end += 2 {
		if le.Uint16(o[end-2:]) == 0 {
			return o[optionHeader:end], o[end:min(len(o), end+int(le.Uint16(o[4:])))]
		}
	}
	return nil, nil
}

// find gives the body of the first node of a kind, or nil.
func (o loadOption) find(kind nodeKind) []byte {
	_, path := o.split()
	for len(path) >= nodeHeader {
		length := int(le.Uint16(path[2:]))
		if length < nodeHeader || length > len(path) {
			break
		}
		if nodeKind(path) == kind {
			return path[nodeHeader:length]
		}
		path = path[length:]
	}
	return nil
}

// isOn reports whether the entry starts a loader on one of the partitions.
func (o loadOption) isOn(partitions []disk.GUID) bool {
	const guidField = 20
	body := o.find(partitionNode)
	return len(body) >= guidField+len(disk.GUID{}) && slices.Contains(partitions, disk.GUID(body[guidField:]))
}

// isForAnyDisk reports whether anyDiskOption made the entry.
func (o loadOption) isForAnyDisk() bool {
	label, _ := o.split()
	return bytes.HasSuffix(label, text(anyDiskLabel)) && o.find(fileNode) != nil && o.find(partitionNode) == nil
}
