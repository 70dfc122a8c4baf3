package bmc

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/bootd/bootd/lab/child"
)

// IPMI is OpenIPMI's ipmi_sim. It has cipher suite 3 and not 17, and tells its
// hook neither the EFI flag nor whether an override is for one boot, so every
// override lasts for one.
type IPMI struct {
	// Login's password has at most 16 bytes, and no space.
	Login   Login
	Machine Machine
	// Identity gives it a GUID, and with a serial a FRU device.
	Identity Identity
	// Address is an IPv4 address and a UDP port.
	Address netip.AddrPort
	// InBand also listens on Address by TCP, for QEMU's ipmi-bmc-extern.
	InBand bool
	Launch child.Launcher
}

const lanConfig = `name "lab"
set_working_mc 0x20
startlan 1
  addr %[1]s %[2]d
  lan_config_program "echo ip_addr:%[1]s #"
  priv_limit admin
  allowed_auths_callback md5
  allowed_auths_user md5
  allowed_auths_operator md5
  allowed_auths_admin md5
  guid %[5]s
endlan
chassis_control "sh hook"
user 2 true %[3]q %[4]q admin 10 md5
`

// The device support byte, 0x88, says that it is a chassis device and may have a FRU.
const commands = `mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x88 0x1291 0xf02
mc_enable 0x20
`

// The hook reaches this program by two FIFOs, which work from any namespace.
const hook = `echo "$*" >questions
read -r answer <answers
echo "$answer"
[ "$answer" != failed ]
`

// Start returns once the simulator listens. It runs until stop is called.
func (s IPMI) Start(ctx context.Context) (stop func(), err error) {
	program, err := Program(ctx, "openipmi", "usr/bin/ipmi_sim")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "bootd-ipmi-")
	if err != nil {
		return nil, err
	}
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var tasks sync.WaitGroup
	stop = func() {
		cancel()
		tasks.Wait()
		os.RemoveAll(dir)
	}
	if err = s.serveHook(running, &tasks, dir); err == nil {
		err = s.launch(ctx, &tasks, dir, exec.CommandContext(running, program, "-n", "-p", "-c", "lan.conf", "-f", "commands", "-s", "."))
	}
	if err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

func (s IPMI) launch(ctx context.Context, tasks *sync.WaitGroup, dir string, cmd *exec.Cmd) error {
	guid := cmp.Or(strings.ReplaceAll(s.Identity.UUID, "-", ""), strings.Repeat("0", 32))
	config := fmt.Sprintf(lanConfig, s.Address.Addr(), s.Address.Port(), s.Login.Username, s.Login.Password, guid)
	commands := commands + "mc_set_guid 0x20 " + guid + "\n"
	if s.Identity.Serial+s.Identity.BoardSerial != "" {
		fru := s.Identity.fru()
		commands += fmt.Sprintf("mc_add_fru_data 0x20 0 %d data % #x\n", len(fru), fru)
	}
	if s.InBand {
		config += fmt.Sprintf("serial 15 %s %d codec VM\n", s.Address.Addr(), s.Address.Port())
	}
	for name, text := range map[string]string{"lan.conf": config, "commands": commands, "hook": hook} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	var output bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &output, &output
	// The group includes a hook that waits for its answer.
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	process, err := child.Start(cmd, s.Launch)
	if err != nil {
		return err
	}
	tasks.Go(func() { <-process.Done })
	for {
		// A process's own list is that of its namespace.
		sockets, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/udp", cmd.Process.Pid))
		ip := s.Address.Addr().As4()
		if bytes.Contains(sockets, fmt.Appendf(nil, ": %02X%02X%02X%02X:%04X ", ip[3], ip[2], ip[1], ip[0], s.Address.Port())) {
			return nil
		}
		select {
		case <-process.Done:
			return fmt.Errorf("%w (has lab/setup.sh run?): %s", process.Ended(), &output)
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (s IPMI) serveHook(ctx context.Context, tasks *sync.WaitGroup, dir string) error {
	questions, err := openFIFO(ctx, filepath.Join(dir, "questions"))
	if err != nil {
		return err
	}
	answers, err := openFIFO(ctx, filepath.Join(dir, "answers"))
	if err != nil {
		return err
	}
	c := &chassis{Machine: s.Machine}
	tasks.Go(func() {
		for lines := bufio.NewScanner(questions); lines.Scan(); {
			answer, err := c.answer(lines.Text())
			if err != nil {
				answer = "failed"
			}
			fmt.Fprintln(answers, answer)
		}
	})
	return nil
}

// openFIFO holds both ends until ctx is done, so that a hook's exit is no EOF.
func openFIFO(ctx context.Context, path string) (*os.File, error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err == nil {
		context.AfterFunc(ctx, func() { f.Close() })
	}
	return f, err
}

// answer takes the arguments of one call of ipmi_sim's chassis_control program.
func (c *chassis) answer(question string) (string, error) {
	switch question {
	case "get power":
		return map[bool]string{true: "power:1", false: "power:0"}[c.IsOn()], nil
	case "get boot":
		return map[bool]string{true: "boot:pxe", false: "boot:none"}[c.network], nil
	case "set power 0", "set power 1":
		return "", c.switchTo(question == "set power 1")
	case "set shutdown 1":
		return "", c.shutdown()
	case "set reset 1":
		return "", c.reset()
	case "set boot pxe", "set boot none", "set boot default":
		c.network = question == "set boot pxe"
		return "", nil
	}
	return "", errors.ErrUnsupported
}
