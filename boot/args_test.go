package boot

import (
	"slices"
	"strings"
	"testing"
)

// named gives the values of one argument, in order.
func named(l Linux, name string) string {
	var values []string
	for _, arg := range l.Args {
		if value, ok := strings.CutPrefix(arg, name+"="); ok {
			values = append(values, value)
		}
	}
	return strings.Join(values, " ")
}

func with(t *testing.T, l Linux, extra string) Linux {
	t.Helper()
	l, err := l.With(strings.Fields(extra)...)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestConsoles(t *testing.T) {
	for _, c := range []struct {
		arch        Arch
		extra, want string
	}{
		{AMD64, "", "ttyS0,115200n8 tty0"},
		{ARM64, "", "tty0 ttyAMA0,115200n8"},
		{AMD64, "console=ttyS0,9600", "tty0 ttyS0,9600"},
		{AMD64, "console=ttyS1 console=ttyS2,115200n8 console=tty0", "ttyS2,115200n8 tty0"},
		{ARM64, "console=ttyS0", "tty0 ttyAMA0,115200n8 ttyS0"},
	} {
		m := machine
		m.Arch = c.arch
		for _, l := range []Linux{BuiltinDiscovery(m, "/k", "/i"), KickstartDiscovery(m, "/t", false), Installer(m, LiveImage{}, "", Network{})} {
			if got := named(with(t, l, c.extra), "console"); got != c.want {
				t.Errorf("%s with %q has the consoles %q, want %q", c.arch, c.extra, got, c.want)
			}
		}
	}
}

// dracut reads the last of each argument.
func TestAFailedInitramfsRebootsUnlessAShellIsAskedFor(t *testing.T) {
	for _, l := range []Linux{KickstartDiscovery(machine, "/t", false), Installer(machine, LiveImage{}, "", Network{})} {
		if named(l, "rd.shell") != "0" || named(l, "rd.emergency") != "reboot" {
			t.Errorf("a failure would not reboot: %s", l.Args)
		}
		if got := named(with(t, l, "rd.shell=1"), "rd.shell"); got != "0 1" {
			t.Errorf("rd.shell is %q", got)
		}
	}
}

func TestKickstartDiscoveryCannotRunAnArray(t *testing.T) {
	plain := KickstartDiscovery(machine, "/t", false)
	banned := strings.Split(named(with(t, plain, "module-blacklist=nouveau"), "module_blacklist"), ",")
	for _, module := range []string{"raid1", "raid10", "raid456", "dm_thin_pool", "nouveau"} {
		if !slices.Contains(banned, module) {
			t.Errorf("%s is not among %q", module, banned)
		}
	}
	if strings.Contains(named(plain, "module_blacklist"), "nouveau") {
		t.Error("With changed its receiver")
	}
}

func TestTheLongestCommandLineFits(t *testing.T) {
	base := Installer(machine, LiveImage{Kernel: "/assets/scos/kernel"}, "", Network{})
	var longest Linux
	for n := 1; n < 4096; n++ {
		l, err := base.With(strings.Repeat("x", n))
		if err != nil {
			if !strings.Contains(err.Error(), "1 characters over") {
				t.Errorf("got %v", err)
			}
			break
		}
		longest = l
	}
	line := "BOOT_IMAGE=(tftp,255.255.255.255)" + longest.Kernel + " " + strings.Join(longest.Args, " ")
	if len(line) > 2047 || len(line) < 2000 {
		t.Errorf("the longest command line has %d characters", len(line))
	}
}
