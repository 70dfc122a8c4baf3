// Package swtpm runs swtpm, a TPM 2.0 in software.
package swtpm

import (
	"fmt"
	"net"
	"os/exec"
	"time"

	"github.com/bootd/bootd/lab/child"
)

// ForQEMU starts the TPM whose state is in dir, for QEMU's emulator backend at socket.
// An empty directory gives a new TPM, with a key of its own.
func ForQEMU(dir, socket string) (*child.Process, error) { return start(dir, socket, "--ctrl") }

// AsDevice is ForQEMU with a socket that takes commands, as /dev/tpm0 does once the
// firmware has started the TPM.
func AsDevice(dir, socket string) (*child.Process, error) {
	return start(dir, socket, "--flags", "not-need-init,startup-clear", "--server")
}

// start gives the socket to the last of the options.
func start(dir, socket string, options ...string) (*child.Process, error) {
	args := append([]string{"socket", "--tpm2", "--tpmstate", "dir=" + dir}, options...)
	p, err := child.Start(exec.Command("swtpm", append(args, "type=unixio,path="+socket)...), nil)
	if err != nil {
		return nil, fmt.Errorf("%w (has lab/setup.sh run?)", err)
	}
	for p.Ended() == nil {
		if conn, err := net.Dial("unix", socket); err == nil {
			return p, conn.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil, p.Ended()
}
