package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/power/restart"
)

func (a *app) rebootCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reboot HOST",
		Short: "Restart a machine, by its agent, SSH or its BMC",
		Long: "Restart a machine, by its agent, SSH or its BMC. One that is due to boot from the network\n" +
			"is told to do so once, whatever its boot order.",
		Example: "  bootd reboot worker-3",
	}
	show := report(cmd, printState)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return show(a.client().Reboot(cmd.Context(), args[0])) }
	return cmd
}

func (a *app) powerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "power on|off|status HOST",
		Short: "Switch a machine through its BMC",
		Long: fmt.Sprintf("Switch a machine through its BMC. off asks it to shut down, waits up to %.0f minutes, and then cuts the power.\n"+
			"Without a BMC, on sends Wake-on-LAN.",
			restart.ShutdownGrace.Minutes()),
		Example: "  bootd power on cp0\n  bootd power off cp0 --now\n  bootd power status cp0 --json",
	}
	now := cmd.Flags().Bool("now", false, "with off, cut the power without asking for a shutdown")
	show := report(cmd, func(w io.Writer, p admin.Power) { say(w, "%s", powerText(p)) })
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		action, name := args[0], args[1]
		if *now && action != "off" {
			return usageError(cmd, errors.New("--now goes only with off"))
		}
		switch action {
		case "status":
			return show(a.client().Power(cmd.Context(), name))
		case "on", "off":
			return show(a.client().Switch(cmd.Context(), name, action == "on", *now))
		}
		return usageError(cmd, fmt.Errorf("%q is not on, off or status", action))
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
		Example: "  bootd rediscover worker-3",
	}
	cancel := cmd.Flags().Bool("cancel", false, "call it off")
	show := reportRestart(cmd, printState)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *cancel {
			return show(a.client().CancelRediscover(cmd.Context(), args[0]))
		}
		return show(a.client().Rediscover(cmd.Context(), args[0]))
	}
	return cmd
}
