// Command demo takes five simulated machines from a bare network to an OKD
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

var profiles = []string{
	"{role: bootstrap, hostname: spare, ip: 198.18.0.10, then: worker}",
	"{role: control-plane, hostname: cp0, ip: 198.18.0.11}",
	"{role: control-plane, hostname: cp1, ip: 198.18.0.12}",
	"{role: control-plane, hostname: cp2, ip: 198.18.0.13}",
	"{role: worker, hostname: worker0, ip: 198.18.0.21, labels: {example.com/rack: r1}}",
}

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
	say("Powering on five machines. They are simulated, and speak the real protocols.")
	machines, err := discover(rack)
	if err != nil {
		return err
	}
	if err := command(rack, "hosts"); err != nil {
		return err
	}
	say("Writing a profile for each. The bootstrap machine is to end as a worker.")
	quote(strings.Join(profiles, "\n"))
	for i, machine := range machines {
		if err := rack.Assign(machine, profiles[i]); err != nil {
			return err
		}
	}
	for _, step := range []struct{ story, command string }{
		{"Making the cluster's Ignition files.", "cluster prepare --no-images"},
		{"Bootstrap and the control plane install. They reach a real kube-apiserver through bootd's DNS and balancer.", "cluster wait bootstrap-complete --timeout 5m"},
		{"Now the workers install, and bootd approves their certificate requests.", "cluster wait install-complete --timeout 5m"},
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
	for range profiles {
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
