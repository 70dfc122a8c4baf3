package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/agent/hardware"
	"github.com/bootd/bootd/internal/agent/kmod"
)

// driverTime is how long discovery waits for drivers. A RAID controller can
// take a minute, but one that hangs must not hide the machine.
const driverTime = 2 * time.Minute

func inBuiltinImage() bool {
	_, err := os.Stat(kmod.IndexPath)
	return err == nil
}

// init is process 1 of the built-in image. It never returns, as the kernel
// would panic.
func (a *agent) init() {
	signal.Ignore(unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM)
	err := mountKernelFilesystems()
	a.installURL = a.machine.KernelArg(boot.EraseArg)
	if a.installURL == "" {
		a.say("discovery runs in RAM and writes to no disk")
	}
	if err != nil {
		a.say("%v", err)
	}
	if err := mountEFIVariables(); err != nil {
		a.say("the state of Secure Boot is unknown: %v", err)
	}
	go a.loadIPMI()

	ctx := context.Background()
	drivers, loaded := context.WithTimeout(ctx, driverTime)
	go a.forever(ctx, func() error { return a.loadDrivers(loaded) })
	go a.forever(ctx, a.keepOnline)
	<-drivers.Done()
	a.eraseIfOrdered()
	a.forever(ctx, a.listenAndDiscover)
}

// forever calls run again a second after it has returned, until ctx ends.
func (a *agent) forever(ctx context.Context, run func() error) {
	say := a.sayChanges()
	for ctx.Err() == nil {
		if err := run(); err != nil {
			say("%v", err)
		}
		a.sleep(time.Second)
	}
}

func mountKernelFilesystems() error {
	var errs []error
	for dir, kind := range map[string]string{"/proc": "proc", "/sys": "sysfs", "/dev": "devtmpfs"} {
		err := os.MkdirAll(dir, 0o755)
		if err == nil {
			err = unix.Mount(kind, dir, kind, unix.MS_NOSUID, "")
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("cannot mount %s: %w", dir, err))
		}
	}
	return errors.Join(errs...)
}

// mountEFIVariables mounts them read-only, so that nothing can reach NVRAM.
func mountEFIVariables() error {
	if _, err := os.Stat(hardware.EFIVariables); err != nil {
		return nil //nolint:nilerr // This was no UEFI boot.
	}
	if err := modprobe("efivarfs"); err != nil {
		return err
	}
	return unix.Mount("efivarfs", hardware.EFIVariables, "efivarfs", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
}

// ipmiDrivers are loaded apart from the others, which would wait for minutes
// behind a BMC that has hung.
var ipmiDrivers = []string{"ipmi_devintf", "ipmi_si", "ipmi_ssif"}

func (a *agent) loadIPMI() {
	if !a.machine.HasBMC() {
		return
	}
	for _, name := range ipmiDrivers {
		// A BMC has one kind of interface, and the other's driver finds nothing.
		if err := modprobe(name); err != nil && !errors.Is(err, unix.ENODEV) {
			a.say("%v", err)
		}
	}
}

func newLoader() (*kmod.Loader, error) {
	return kmod.NewLoader(os.DirFS("/"), func(module []byte) error { return unix.InitModule(module, "") })
}

// modprobe answers the kernel, which runs "/init -q -- NAME" when a driver
// asks for another, as mlx4_core does for its Ethernet half.
func modprobe(request string) error {
	loader, err := newLoader()
	if err != nil {
		return err
	}
	return loader.Load(request)
}

// loadDrivers calls loaded when every device there is has its driver, and then
// looks again whenever the kernel has had news.
func (a *agent) loadDrivers(loaded func()) error {
	defer loaded()
	loader, err := newLoader()
	if err != nil {
		return err
	}
	loader.Skip(ipmiDrivers...)
	if err := os.WriteFile("/proc/sys/kernel/modprobe", []byte("/init"), 0); err != nil {
		a.say("drivers cannot ask for each other: %v", err)
	}
	var seen []byte
	for {
		if events, err := os.ReadFile("/sys/kernel/uevent_seqnum"); err != nil || !bytes.Equal(events, seen) {
			seen = events
			if err := loader.LoadForDevices(); err != nil {
				a.say("%v", err)
			}
		}
		loaded()
		a.sleep(250 * time.Millisecond)
	}
}
