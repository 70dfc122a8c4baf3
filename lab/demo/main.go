// Command demo installs one virtual machine with bootd, and tells what happens.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/image"
)

const (
	mac         = "52:54:00:aa:bb:01"
	settings    = "network: {gateway: 198.18.0.254}\ndhcp: {mode: server, range: 198.18.0.100-198.18.0.199}"
	profilePath = "profiles/52-54-00-aa-bb-01.yaml"
	profile     = "role: worker\nhostname: worker0\nip: 198.18.0.11\ndisk: {serial: DEMO-DISK-1}\n"
)

var started = time.Now()

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() error {
	if err := lab.Enter(); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	say("Building a stand-in for the SCOS live image, with dracut and Ignition. The first time takes a minute.")
	images, err := image.Build(ctx)
	if err != nil {
		return err
	}
	l, err := lab.New(images)
	if err != nil {
		return err
	}
	err = demo(ctx, l, images)
	switch {
	case ctx.Err() != nil:
		err = errors.New("interrupted")
	case err != nil:
		fmt.Fprint(os.Stderr, l.Tails(30))
	}
	if err := errors.Join(err, l.Close()); err != nil {
		return err
	}
	say("Done. The machine, its network and the site directory are gone.")
	return nil
}

func demo(ctx context.Context, l *lab.Lab, images image.Set) error {
	bootd, machine, err := build(l)
	if err != nil {
		return err
	}
	say("Starting bootd as the DHCP server of a private network.")
	if err := command(ctx, bootd, "assets", "import", "scos", images.SCOS); err != nil {
		return err
	}
	if err := bootd.Serve(ctx); err != nil {
		return err
	}

	say("Powering on a machine that bootd has never seen. It has an empty disk and boots from the network first.")
	if err := machine.PowerOn(); err != nil {
		return err
	}
	if _, err := bootd.AwaitState(ctx, mac, "discovered"); err != nil {
		return err
	}
	say("Discovered. The machine runs from RAM and has reported its hardware.")
	if err := command(ctx, bootd, "hosts"); err != nil {
		return err
	}
	draft, err := bootd.AwaitDraft(ctx, mac)
	if err != nil {
		return err
	}
	say("bootd wrote this draft profile to discovered/:")
	quote(draft)

	say("Dropping this profile at " + profilePath + ":")
	quote(profile)
	if err := bootd.Write(profilePath, profile); err != nil {
		return err
	}
	return install(ctx, bootd, machine)
}

func build(l *lab.Lab) (*lab.Bootd, *lab.Machine, error) {
	network, err := l.Network()
	if err != nil {
		return nil, nil, err
	}
	host, err := l.Host(network, netip.MustParsePrefix("198.18.0.1/24"))
	if err != nil {
		return nil, nil, err
	}
	bootd, err := host.Bootd(lab.FastKernel + settings)
	if err != nil {
		return nil, nil, err
	}
	machine, err := l.Machine(lab.Hardware{
		Firmware: lab.BIOS, Serial: "DEMO-0001", CPUs: 1, MemoryMiB: 2048,
		NICs:  []lab.NIC{{MAC: mac, Network: network}},
		Disks: []lab.Disk{{Serial: "DEMO-DISK-1", SizeBytes: 120 << 30, Boot: true}},
	})
	return bootd, machine, err
}

func install(ctx context.Context, bootd *lab.Bootd, machine *lab.Machine) error {
	if _, err := machine.Console.Expect(ctx, "lab: live system"); err != nil {
		return err
	}
	say("bootd restarted the machine into the live image.")
	if _, err := machine.Console.Expect(ctx, "lab: writing"); err != nil {
		return err
	}
	say("The guard asked bootd and got its go-ahead. The installer is writing the disk.")
	if _, err := bootd.AwaitState(ctx, mac, "installed"); err != nil {
		return err
	}
	say("Installed. From now on bootd offers this machine no boot file.")
	line, err := machine.Console.Expect(ctx, "booted from disk.*")
	if err != nil {
		return err
	}
	say("Booted from disk. The machine's console says:")
	quote(line[0])
	return command(ctx, bootd, "show", "worker0")
}

func command(ctx context.Context, bootd *lab.Bootd, args ...string) error {
	out, err := bootd.Run(ctx, args...)
	quote("$ bootd " + strings.Join(args, " ") + "\n" + out)
	return err
}

func say(text string) { fmt.Printf("[%3.0f s] %s\n", time.Since(started).Seconds(), text) }

func quote(text string) {
	const indent = "\n        "
	fmt.Print(indent, strings.ReplaceAll(strings.TrimSpace(text), "\n", indent), "\n\n")
}
