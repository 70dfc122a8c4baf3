package main

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
)

var kernelName = regexp.MustCompile(`^([sv]d[a-z]{1,2}|nvme\d+n\d+)$`)

type assignFlags struct {
	role, group, cluster, hostname, ip, disk string
	// overwrite is nil unless the flag is given.
	overwrite *bool
}

func (a *app) assignCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "assign HOST... [ROLE]",
		Short: "Give hosts a role or a group, by writing their profiles",
		Long: "Give hosts a role or a group, by writing their profiles. Comments in the files are kept.\n" +
			"ROLE is bootstrap, control-plane, worker, discovery or ignore. With one of the first three, a machine installs as\n" +
			"soon as its checks pass: to an empty disk only, unless it has an order or a file says `overwrite: true`.\n" +
			"On a terminal, an assignment that would destroy data shows its plan and asks first.",
		Example: "  bootd assign 52:54:00:aa:bb:01 control-plane --hostname cp0 --ip 198.18.0.11 --disk S4EVNF0M\n" +
			"  bootd assign 198.18.0.104 198.18.0.105 --group gpu\n" +
			"  bootd assign worker-3 --ip 198.18.0.23 --overwrite",
	}
	var f assignFlags
	cmd.Flags().StringVar(&f.role, "role", "", "the role, in place of ROLE")
	cmd.Flags().StringVar(&f.group, "group", "", "the name of a file in profiles/groups")
	cmd.Flags().StringVar(&f.cluster, "cluster", "", "the `NAME` of the cluster; an installed host moves there with its next reinstall")
	cmd.Flags().StringVar(&f.hostname, "hostname", "", "the host's name")
	cmd.Flags().StringVar(&f.ip, "ip", "", "the host's fixed address")
	cmd.Flags().StringVar(&f.disk, "disk", "", "the disk to install to: a serial number, a /dev path or auto")
	overwrite := cmd.Flags().Bool("overwrite", false, "let the install destroy the data on its disks; =false forbids it again")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	show := report(cmd, func(w io.Writer, hosts []admin.Detail) {
		for _, d := range hosts {
			say(w, "Wrote %s.", d.Profile)
			printState(w, d)
		}
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("overwrite") {
			f.overwrite = overwrite
		}
		names, change, err := f.read(args)
		if err != nil {
			return usageError(cmd, err)
		}
		// A mistyped name stops all, and an assignment may move an address.
		for i, name := range names {
			if isMAC(name) {
				continue
			}
			d, err := a.client().Host(cmd.Context(), name)
			if err != nil {
				return err
			}
			names[i] = d.MAC.String()
		}
		agreed, err := confirmSaves(cmd, *yes, names, func(name string) (admin.Plan, error) {
			return a.client().Preview(cmd.Context(), name, change)
		})
		if err != nil {
			return err
		}
		done := []admin.Detail{}
		for _, name := range names {
			change.Plan = agreed[name]
			d, err := a.assign(cmd, name, change, *yes)
			if err != nil {
				return errors.Join(show(done, nil), fmt.Errorf("%s: %w", name, err))
			}
			if d.Inventory == nil && d.Install == nil && !d.Timeline.Heard() {
				warn(cmd.ErrOrStderr(), "bootd has never seen %s: if that machine has booted already, compare its MAC with `bootd hosts`", d.MAC)
			}
			done = append(done, d)
		}
		return show(done, nil)
	}
	return cmd
}

// assign saves one host's change. Where nobody is asked, --overwrite is itself the
// consent, and it covers the plan as it stands.
func (a *app) assign(cmd *cobra.Command, name string, change admin.Assignment, yes bool) (admin.Detail, error) {
	if change.Set != nil && (yes || !isTerminal(cmd.InOrStdin())) {
		plan, err := a.client().Preview(cmd.Context(), name, change)
		if err != nil {
			return admin.Detail{}, err
		}
		change.Plan = plan.ID
	}
	return a.client().Assign(cmd.Context(), name, change)
}

func (f assignFlags) read(args []string) (names []string, change admin.Assignment, err error) {
	names = args
	hasKeys := f.group+f.cluster+f.hostname+f.ip+f.disk != "" || f.overwrite != nil
	if last := len(args) - 1; last > 0 && f.role == "" {
		if _, notRole := boot.ParseRole(args[last]); notRole == nil || !hasKeys || f.hostname+f.ip != "" && last == 1 && !isMAC(args[last]) {
			names, f.role = args[:last], args[last]
		}
	}
	change = admin.Assignment{Group: f.group, Cluster: f.cluster, Hostname: f.hostname, IP: f.ip}
	if f.overwrite != nil {
		change.Set = map[string]any{"overwrite": *f.overwrite}
	}
	switch {
	case f.role == "" && !hasKeys:
		return nil, change, errors.New("give a role, a group or a cluster, or a flag such as --ip")
	case len(names) > 1 && f.hostname+f.ip != "":
		return nil, change, errors.New("--hostname and --ip are for one host; a group can number several")
	case f.role != "":
		if change.Role, err = boot.ParseRole(f.role); err != nil {
			return nil, change, err
		}
	}
	if f.ip != "" {
		if _, err := netip.ParseAddr(f.ip); err != nil {
			return nil, change, fmt.Errorf("--ip %q is not an address such as 198.18.0.11", f.ip)
		}
	}
	switch {
	case f.disk == "auto":
		change.DiskAuto = true
	case kernelName.MatchString(f.disk):
		return nil, change, fmt.Errorf("--disk %s would be read as a serial number: give the disk's serial, or /dev/%[1]s", f.disk)
	case strings.HasPrefix(f.disk, "/"):
		change.DiskPath = f.disk
	default:
		change.DiskSerial = f.disk
	}
	return names, change, nil
}

func isMAC(name string) bool {
	_, err := boot.ParseMAC(name)
	return err == nil
}

func printState(w io.Writer, d admin.Detail) {
	if len(d.Reasons) == 0 {
		say(w, "%s is %s.", d.MAC, d.State)
	} else {
		say(w, "%s is %s: %s", d.MAC, d.State, d.Reason)
		for _, reason := range d.Reasons[1:] {
			say(w, "  Also: %s", reason)
		}
	}
	if d.DroppedTPMKey != "" {
		say(w, "%s no longer has `tpm_key: %s`, as that key is the old machine's.", d.Profile, d.DroppedTPMKey)
	}
	if len(d.Dropped) > 0 {
		say(w, "Dropped from the profile, as it was the old machine's: %s.", strings.Join(d.Dropped, "; "))
	}
	if d.Restart != "" {
		say(w, "%s: %s", d.MAC, d.Restart)
	}
}
