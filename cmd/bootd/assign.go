package main

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
)

func (a *app) assignCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "assign HOST ROLE",
		Short: "Give a host a role, by writing its profile",
		Long: "Give a host a role, by writing its profile. Comments in the file are kept.\n" +
			"ROLE is bootstrap, control-plane, worker, discovery or ignore.",
		Example: "  bootd assign 52:54:00:aa:bb:01 control-plane --hostname cp0 --ip 192.0.2.11 --disk S4EVNF0M",
		Args:    takes(1, 2),
	}
	role := cmd.Flags().String("role", "", "the role, in place of ROLE")
	hostname := cmd.Flags().String("hostname", "", "the host's name")
	ip := cmd.Flags().String("ip", "", "the host's fixed address")
	disk := cmd.Flags().String("disk", "", "the disk to install to: a serial number or a /dev path")
	show := report(cmd, func(w io.Writer, d admin.Detail) {
		say(w, "Wrote %s.", d.Profile)
		printState(w, d)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if (len(args) == 2) == (*role != "") {
			return usageError(cmd, errors.New("give the role once"))
		}
		if len(args) == 2 {
			*role = args[1]
		}
		change := admin.Assignment{Hostname: *hostname, DiskSerial: *disk}
		if change.Role, err = boot.ParseRole(*role); err != nil {
			return err
		}
		if *ip != "" {
			if change.IP, err = netip.ParseAddr(*ip); err != nil {
				return fmt.Errorf("--ip %q is not an address: write it as 192.0.2.11", *ip)
			}
		}
		if strings.HasPrefix(*disk, "/") {
			change.DiskSerial, change.DiskPath = "", *disk
		}
		return show(a.client().Assign(cmd.Context(), args[0], change))
	}
	return cmd
}

func printState(w io.Writer, d admin.Detail) {
	if d.Reason == "" {
		say(w, "%s is %s.", d.MAC, d.State)
		return
	}
	say(w, "%s is %s: %s", d.MAC, d.State, d.Reason)
}
