// Command demo takes three simulated machines from a bare network to an OKD
// cluster with bootd, and tells what happens.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/image"
	"github.com/bootd/bootd/lab/okd"
)

const machineCount = 3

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

	say("Preparing stand-ins for the SCOS image and openshift-install. The first time takes a minute.")
	images, err := image.Build(ctx)
	if err != nil {
		return err
	}
	l, err := lab.New(images)
	if err != nil {
		return err
	}
	rack, err := okd.NewRack(ctx, l, images)
	if err != nil {
		return errors.Join(err, l.Close())
	}
	err = demo(rack)
	switch {
	case ctx.Err() != nil:
		err = errors.New("interrupted")
	case err != nil:
		fmt.Fprintln(os.Stderr, l.Tails(30)+rack.Journal())
	}
	if err := errors.Join(err, rack.Close(), l.Close()); err != nil {
		return err
	}
	say("Done. The machines, their network and the site directory are gone.")
	return nil
}

func demo(rack *okd.Rack) error {
	say("Starting bootd on a private network that has nothing else. Its settings:")
	quote(okd.Settings)
	if err := rack.Bootd.Serve(rack.Context()); err != nil {
		return err
	}
	say("Powering on three machines. They are simulated, and speak the real protocols.")
	machines, err := discover(rack)
	if err != nil {
		return err
	}
	if err := command(rack, "hosts"); err != nil {
		return err
	}
	var macs []string
	for _, machine := range machines {
		macs = append(macs, machine.MAC.String())
	}
	for _, step := range []struct{ story, command string }{
		{"Giving all three the same role. There is no fourth machine to bootstrap on.", "assign " + strings.Join(macs, " ") + " control-plane"},
		{"Making the cluster's Ignition files. bootd chooses a host to lend as bootstrap.", "cluster prepare --no-images"},
		{"The hosts install, and reach a real kube-apiserver through bootd's DNS and balancer. The lent one then installs again.", "cluster wait --timeout 5m"},
		{"Checking the cluster.", "cluster report"},
	} {
		say(step.story)
		if err := command(rack, strings.Fields(step.command)...); err != nil {
			return err
		}
	}
	return nil
}

func discover(rack *okd.Rack) (machines []*okd.Machine, err error) {
	for range machineCount {
		machine, err := rack.Machine()
		if err != nil {
			return nil, err
		}
		machine.PowerOn()
		machines = append(machines, machine)
	}
	for _, machine := range machines {
		if _, err := rack.Bootd.AwaitState(rack.Context(), machine.MAC.String(), "discovered"); err != nil {
			return nil, err
		}
	}
	return machines, nil
}

func command(rack *okd.Rack, args ...string) error {
	out, err := rack.Run(args...)
	quote("$ bootd " + strings.Join(args, " ") + "\n" + out)
	return err
}

func say(text string) { fmt.Printf("[%3.0f s] %s\n", time.Since(started).Seconds(), text) }

func quote(text string) {
	const indent = "\n        "
	fmt.Print(indent, strings.ReplaceAll(strings.TrimSpace(text), "\n", indent), "\n\n")
}
