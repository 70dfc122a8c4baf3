//go:build real

package power

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/bootd/bootd/lab/bmc"
)

func simulate(t *testing.T, machine bmc.Machine) (b BMC, ipmitool func(string) string) {
	free, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	address := free.LocalAddr().(*net.UDPAddr).AddrPort()
	free.Close()
	stop, err := bmc.IPMI{Login: login, Machine: machine, Address: address}.Start(t.Context())
	must(t, err)
	t.Cleanup(stop)
	program, err := bmc.Program(t.Context(), "ipmitool", "usr/bin/ipmitool")
	must(t, err)
	return bmcAt("ipmi://" + address.String()), func(command string) string {
		options := "-I lanplus -C 3 -E -H 127.0.0.1 -U " + login.Username + " -p " + strconv.Itoa(int(address.Port()))
		cmd := exec.CommandContext(t.Context(), program, strings.Fields(options+" "+command)...)
		cmd.Env = []string{"IPMI_PASSWORD=" + login.Password}
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("ipmitool %s: %v: %s", command, err, output)
		}
		return string(output)
	}
}

// watched looks through the process list in the middle of a command.
type watched struct {
	*bmc.Recorder
	t *testing.T
}

func (w watched) Off() error {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), login.Password) {
			w.t.Errorf("%s shows the password", path)
		}
	}
	return w.Recorder.Off()
}

func TestIPMISimulator(t *testing.T) {
	machine := new(bmc.Recorder)
	b, _ := simulate(t, watched{machine, t})
	exercise(t, b, machine)
	// The simulator has 63 sessions, so this fails if any are left open.
	for range 70 {
		_, err := b.Status(t.Context())
		must(t, err)
	}
}

func TestIPMIAgreesWithIpmitool(t *testing.T) {
	machine := new(bmc.Recorder)
	b, ipmitool := simulate(t, machine)
	ipmitool("chassis bootdev pxe")
	ipmitool("power on")
	ipmitool("power reset")
	wantEvents(t, machine, "network", "off", "disk")
	if on, err := b.Status(t.Context()); err != nil || !on {
		t.Errorf("after ipmitool's power on, Status gave %v, %v", on, err)
	}
	must(t, b.Off(t.Context()))
	if got := ipmitool("power status"); !strings.Contains(got, "Power is off") {
		t.Errorf("after Off, ipmitool says %q", got)
	}
}
