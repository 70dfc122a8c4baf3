//go:build !agents

package agentbin

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func executable(t *testing.T, segment elf.ProgType) []byte {
	header := elf.Header64{Version: 1, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	data, err := binary.Append(nil, binary.LittleEndian, struct {
		elf.Header64
		elf.Prog64
	}{header, elf.Prog64{Type: uint32(segment)}})
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestOnlyAStaticExecutableIsItsOwnAgent(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bootd")
	for fault, data := range map[string][]byte{
		"":                    executable(t, elf.PT_LOAD),
		"dynamically linked":  executable(t, elf.PT_INTERP),
		"no Linux executable": []byte("#!/bin/sh\n"),
	} {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := readStatic(path)
		if fault == "" && !bytes.Equal(got, data) || fault != "" && (err == nil || !strings.Contains(err.Error(), fault)) {
			t.Errorf("got %d bytes and %v, want %q", len(got), err, fault)
		}
	}
}

func TestOtherArchitectureNeedsMakeBuild(t *testing.T) {
	other := "arm64"
	if runtime.GOARCH == other {
		other = "amd64"
	}
	if _, err := Get(other); err == nil || !strings.Contains(err.Error(), "make build") {
		t.Errorf("got %v", err)
	}
}
