package agent

import (
	"os"
	"testing"
)

func TestEveryConsoleGetsEachLineOnce(t *testing.T) {
	r := newRig(t)
	r.console = consoles{r.machine, &r.output}
	r.say("before /sys is mounted")
	r.put("/sys/class/tty/console/active", "missing0 ttyS0 tty0\n")
	r.put("/dev/ttyS0", "")
	r.put("/dev/tty0", "")
	r.say("one")
	r.say("two")

	for _, line := range []string{"before /sys", "one", "two"} {
		r.said(line)
	}
	for name, want := range map[string]string{"ttyS0": "bootd agent: one\nbootd agent: two\n", "tty0": ""} {
		if got, err := os.ReadFile(r.machine.Path("/dev", name)); string(got) != want {
			t.Errorf("%s got %q, error %v; want %q", name, got, err, want)
		}
	}
}
