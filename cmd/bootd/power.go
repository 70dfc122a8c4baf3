package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin"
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
		Use:     "power on|off|status HOST",
		Short:   "Switch a machine through its BMC; off is immediate",
		Example: "  bootd power on cp0\n  bootd power status cp0 --json",
	}
	show := report(cmd, func(w io.Writer, p admin.Power) { say(w, "%s", map[bool]string{true: "on", false: "off"}[p.On]) })
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch action, name := args[0], args[1]; action {
		case "status":
			return show(a.client().Power(cmd.Context(), name))
		case "on", "off":
			return show(a.client().Switch(cmd.Context(), name, action == "on"))
		}
		return usageError(cmd, fmt.Errorf("%q is not on, off or status", args[0]))
	}
	return cmd
}

func (a *app) rediscoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rediscover HOST",
		Short:   "Restart a host into discovery once, to read its hardware again",
		Example: "  bootd rediscover worker-3",
	}
	cancel := cmd.Flags().Bool("cancel", false, "call it off")
	show := report(cmd, printState)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *cancel {
			return show(a.client().CancelRediscover(cmd.Context(), args[0]))
		}
		return show(a.client().Rediscover(cmd.Context(), args[0]))
	}
	return cmd
}
