package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/power/restart"
)

const quorumHelp = "\nA control-plane node is refused if etcd cannot spare it, or bootd cannot check that."

// addForce adds --force, and gives the function that makes a client with it.
func (a *app) addForce(cmd *cobra.Command) func() client.Client {
	force := cmd.Flags().Bool("force", false, "go on even if etcd may lose its quorum, or an erase is cut short")
	return func() client.Client {
		c := a.client()
		c.Force = *force
		return c
	}
}

func (a *app) rebootCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reboot [HOST...]",
		Short: "Restart machines, by their agent, SSH or their BMC",
		Long: "Restart a machine, by its agent, SSH or its BMC. One that is due to boot from the network\n" +
			"is told to do so once, whatever its boot order." + quorumHelp + manyHelp,
		Example: "  bootd reboot worker-3\n  bootd reboot --group rack2",
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask about several hosts")
	chosen, connect := a.addChoice(cmd), a.addForce(cmd)
	show := report(cmd, printState)
	showEach := reportEach(cmd, func(d admin.Detail) string { return d.Restart })
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		ctx, c := cmd.Context(), connect()
		if chosen.single(names) {
			return show(c.Reboot(ctx, names[0]))
		}
		hosts, err := chosen.hosts(names)
		if err != nil {
			return err
		}
		if err := c.CheckOutage(ctx, "reboot", hosts); err != nil {
			return err
		}
		if err := confirmAll(cmd, *yes, "restart, without a drain", hosts); err != nil {
			return err
		}
		return showEach(forEach(ctx, hosts, c.Reboot))
	}
	return cmd
}

func (a *app) powerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "power on|off|status [HOST...]",
		Short: "Switch machines through their BMCs",
		Long: fmt.Sprintf("Switch a machine through its BMC. off asks it to shut down, waits up to %.0f minutes, and then cuts the power.\n"+
			"Without a BMC, on sends Wake-on-LAN.",
			restart.ShutdownGrace.Minutes()) + quorumHelp + manyHelp,
		Example: "  bootd power on cp0\n  bootd power off cp0 --now\n  bootd power status --role worker --json",
	}
	now := cmd.Flags().Bool("now", false, "with off, cut the power without asking for a shutdown")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask about several hosts")
	chosen, connect := a.addChoice(cmd), a.addForce(cmd)
	show := report(cmd, func(w io.Writer, p admin.Power) { say(w, "%s", powerText(p)) })
	showEach := reportEach(cmd, powerText)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, c, action, names := cmd.Context(), connect(), args[0], args[1:]
		do := func(ctx context.Context, name string) (admin.Power, error) {
			return c.Switch(ctx, name, action == "on", *now)
		}
		plan := "switch on"
		switch {
		case *now && action != "off":
			return usageError(cmd, errors.New("--now goes only with off"))
		case action == "status":
			do = c.Power
		case action == "off" && *now:
			plan = "cut its power"
		case action == "off":
			plan = "shut down, without a drain"
		case action != "on":
			return usageError(cmd, fmt.Errorf("%q is not on, off or status", action))
		}
		if chosen.single(names) {
			return show(do(ctx, names[0]))
		}
		hosts, err := chosen.hosts(names)
		if err == nil && action == "off" {
			err = c.CheckOutage(ctx, "off", hosts)
		}
		if err != nil {
			return err
		}
		if err := confirmAll(cmd, *yes || action == "status", plan, hosts); err != nil {
			return err
		}
		return showEach(forEach(ctx, hosts, do))
	}
	return cmd
}

func powerText(p admin.Power) string {
	switch {
	case p.On:
		return "on"
	case p.WakeSent:
		return "sent Wake-on-LAN; without a BMC, bootd cannot tell whether the machine is on"
	case p.Stopped != "":
		return "off: " + p.Stopped.Sentence()
	}
	return "off"
}

// restartFailure is the error of a change whose restart was tried and failed. It
// is nil if the machine was restarted, or no restart was tried.
func restartFailure(d admin.Detail) error {
	if d.RestartOutcome != restart.Failed {
		return nil
	}
	return errors.New(d.Restart)
}

// reportRestart is [report] for a change that restarts a machine. A restart that
// failed is the command's error, after the change has been shown.
func reportRestart(cmd *cobra.Command, forPeople func(io.Writer, admin.Detail)) func(admin.Detail, error) error {
	show := report(cmd, func(w io.Writer, d admin.Detail) {
		if restartFailure(d) != nil {
			d.Restart = ""
		}
		forPeople(w, d)
	})
	return func(d admin.Detail, err error) error { return cmp.Or(show(d, err), restartFailure(d)) }
}

func (a *app) rediscoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rediscover HOST",
		Short:   "Restart a host into discovery once, to read its hardware again",
		Long:    "Restart a host into discovery once, to read its hardware again." + quorumHelp,
		Example: "  bootd rediscover worker-3",
	}
	cancel := cmd.Flags().Bool("cancel", false, "call it off")
	connect := a.addForce(cmd)
	show := reportRestart(cmd, printState)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *cancel {
			return show(a.client().CancelRediscover(cmd.Context(), args[0]))
		}
		return show(connect().Rediscover(cmd.Context(), args[0]))
	}
	return cmd
}
