//go:build real

package power

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bootd/bootd/lab/bmc"
)

func simulate(t *testing.T, machine bmc.Machine, id bmc.Identity) (b BMC, ipmitool func(string) string) {
	free, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	address := free.LocalAddr().(*net.UDPAddr).AddrPort()
	free.Close()
	stop, err := bmc.IPMI{Login: login, Machine: machine, Address: address, Identity: id}.Start(t.Context())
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
	b, _ := simulate(t, watched{machine, t}, bmc.Identity{})
	exercise(t, b, machine)
	// The simulator has 63 sessions, so this fails if any are left open.
	for range 70 {
		_, err := b.Status(t.Context())
		must(t, err)
	}
}

func TestIPMIAgreesWithIpmitool(t *testing.T) {
	machine := new(bmc.Recorder)
	b, ipmitool := simulate(t, machine, bmc.Identity{})
	ipmitool("chassis bootdev pxe")
	ipmitool("power on")
	ipmitool("power reset")
	wantEvents(t, machine, "network", "off", "disk")
	if on, err := b.Status(t.Context()); err != nil || !on.On {
		t.Errorf("after ipmitool's power on, Status gave %v, %v", on, err)
	}
	must(t, b.Off(t.Context()))
	if got := ipmitool("power status"); !strings.Contains(got, "Power is off") {
		t.Errorf("after Off, ipmitool says %q", got)
	}
}

func TestIPMISimulatorShowsItsIdentityBeforeAnySwitch(t *testing.T) {
	const uuid = "005cb4e7-0989-eb11-8000-7cc255106afe"
	for id, want := range map[bmc.Identity]Identity{
		{UUID: uuid, Serial: "S100", BoardSerial: "B100"}: {UUID: uuid, Serial: "S100", BoardSerial: "B100"},
		{}: {UUID: "00000000-0000-0000-0000-000000000000"},
	} {
		machine := new(bmc.Recorder)
		b, ipmitool := simulate(t, machine, id)
		if id.Serial != "" {
			if fru := ipmitool("fru print 0"); !regexp.MustCompile(`(?s)Board Serial +: B100.*Product Serial +: S100`).MatchString(fru) {
				t.Errorf("ipmitool reads %s", fru)
			}
		}
		var shown Identity
		verdict := errors.New("another machine")
		b.Verify = func(id Identity) (bool, error) {
			shown = id
			return verdict == nil, verdict
		}
		wantError(t, b.Restart(t.Context(), pxe), "another machine")
		if shown != want {
			t.Errorf("it showed %+v, want %+v", shown, want)
		}
		wantEvents(t, machine)
		verdict = nil
		must(t, b.Restart(t.Context(), Boot{}))
		wantEvents(t, machine, "disk")
	}
}

// The relay loses the first answer after the machine has been reset.
func TestIPMISimulatorIsResetOnceThoughTheAnswerIsLost(t *testing.T) {
	t.Parallel()
	machine := new(bmc.Recorder)
	must(t, machine.On(false))
	b, _ := simulate(t, machine, bmc.Identity{})
	back, err := net.Dial("udp", strings.TrimPrefix(b.Address, "ipmi://"))
	must(t, err)
	defer back.Close()
	front, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer front.Close()
	var client atomic.Value
	var repeats atomic.Int32
	go func() {
		var last string
		for p := make([]byte, 1500); ; {
			n, from, err := front.ReadFrom(p)
			if err != nil {
				return
			}
			if string(p[:n]) == last && len(machine.Events()) > 1 {
				repeats.Add(1)
			}
			last = string(p[:n])
			client.Store(from)
			_, _ = back.Write(p[:n])
		}
	}()
	go func() {
		lost := false
		for p := make([]byte, 1500); ; {
			n, err := back.Read(p)
			switch {
			case err != nil:
				return
			case !lost && len(machine.Events()) > 1:
				lost = true
			default:
				_, _ = front.WriteTo(p[:n], client.Load().(net.Addr))
			}
		}
	}()
	wantError(t, bmcAt("ipmi://"+front.LocalAddr().String()).Restart(t.Context(), Boot{}), "may have been carried out", noAnswer)
	wantEvents(t, machine, "disk", "off", "disk")
	if n := repeats.Load(); n != 0 {
		t.Errorf("the request was repeated %d times", n)
	}
}
