package agent

import (
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/internal/agent/hardware"
)

// consoleTime is how long a serial port whose flow control has stopped may hold
// up one line.
const consoleTime = time.Second

// consoles writes to the screen and the serial port alike. A program's own
// output reaches only /dev/console, which is the last of the kernel's consoles.
type consoles struct {
	machine *hardware.Machine
	// last is the program's own output.
	last io.Writer
}

func (c consoles) Write(line []byte) (int, error) {
	// Without this list there is only the program's own output.
	active, _ := os.ReadFile(c.machine.Path("/sys/class/tty/console/active"))
	names := strings.Fields(string(active))
	for _, name := range names[:max(0, len(names)-1)] {
		writeTerminal(c.machine.Path("/dev", name), line)
	}
	return c.last.Write(line)
}

// writeTerminal opens the terminal for each line, because a login prompt that
// starts there hangs up on all who have it open. It ignores errors: a machine
// need not have the port, and there is nowhere else to complain.
func writeTerminal(path string, line []byte) {
	terminal, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|unix.O_NOCTTY|unix.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	defer terminal.Close()
	_ = terminal.SetWriteDeadline(time.Now().Add(consoleTime))
	_, _ = terminal.Write(line)
}
