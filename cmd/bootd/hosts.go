package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/inventory"
)

const (
	noHosts = "No hosts yet. Start a machine from the network, and it appears here within seconds. If it does not, run `bootd doctor`."
	noMatch = "No host matches."
	// mostProblems keeps a site with many bad files from burying the list.
	mostProblems = 5
)

func (a *app) hostsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hosts",
		Short: "List every host and its state, or watch them",
		Long: "List every host and its state. Problems of the site as a whole go to standard error.\n" +
			"With --watch a terminal shows the list live, and anything else gets a line for each change.",
		Example: "  bootd hosts\n  bootd hosts --watch\n  bootd hosts --role worker --group gpu\n  bootd hosts --json | jq -r '.[].mac'",
	}
	watch := cmd.Flags().BoolP("watch", "w", false, "go on until Ctrl-C; with --json, one object a line for each change")
	chosen := a.addChoice(cmd)
	show := report(cmd, func(w io.Writer, hosts []admin.Host) {
		if len(hosts) == 0 && chosen.filtered() {
			say(w, noMatch)
			return
		}
		printHosts(w, hosts)
		if i := slices.IndexFunc(hosts, needsRole); i >= 0 && isTerminal(w) {
			say(w, "")
			say(w, "To install a machine, give it a role: `bootd assign %s worker`.", hosts[i].MAC)
		}
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := chosen.checkFlags(); err != nil {
			return err
		}
		if *watch {
			return a.watchHosts(cmd, chosen.filter)
		}
		if err := show(a.client().HostsWhere(cmd.Context(), chosen.filter)); err != nil {
			return err
		}
		a.warnOfProblems(cmd)
		return nil
	}
	return cmd
}

func needsRole(h admin.Host) bool { return h.State == boot.StateDiscovered && h.Role == "" }

func (a *app) warnOfProblems(cmd *cobra.Command) {
	printLines(cmd.ErrOrStderr(), a.siteProblems(cmd.Context())...)
}

// siteProblems gives nothing if bootd cannot tell: the list says so itself.
func (a *app) siteProblems(ctx context.Context) (lines []textLine) {
	status, _ := a.client().Status(ctx)
	for _, p := range status.Problems {
		switch {
		case !p.Warning:
			lines = append(lines, textLine{{"problem: ", tintRed}, {text: p.String()}})
		case len(p.MACs) == 0: // `show` has a host's own
			lines = append(lines, textLine{{"warning: ", tintYellow}, {text: p.String()}})
		}
	}
	if more := len(lines) - mostProblems; more > 0 {
		lines = append(lines[:mostProblems], cells(fmt.Sprintf("and %d more: see `bootd check`", more)))
	}
	return lines
}

func printHosts(w io.Writer, hosts []admin.Host) {
	if len(hosts) == 0 {
		say(w, noHosts)
		return
	}
	printLines(w, hostTable(hosts, math.MaxInt)...)
}

// hostTable gives a heading and a line for each host. To leave room for the
// reasons, it gives up the hardware's own column, and then the addresses.
func hostTable(hosts []admin.Host, columns int) (table []textLine) {
	const roomForAReason = 16
	wide := []textLine{tinted(tintBold, "MAC", "STATE", "ROLE", "HOSTNAME", "IP", "HARDWARE", "REASON")}
	medium := []textLine{tinted(tintBold, "MAC", "STATE", "ROLE", "HOSTNAME", "IP", "NOTE")}
	narrow := []textLine{tinted(tintBold, "MAC", "STATE", "ROLE", "HOSTNAME", "NOTE")}
	for _, h := range hosts {
		role := orDash(h.Role)
		if h.Cluster != "" {
			role = h.Cluster + "/" + role
		}
		start := slices.Concat(cells(h.MAC.String()), stateCell(h.State), cells(role, orDash(h.Hostname)))
		ip, note, hardware := orDash(ipText(h.IP)), cmp.Or(reasonSummary(h), downloadText(h.Download)), phrases(hardwareSummary(h.Hardware), switchText(h.Switch))
		wide = append(wide, slices.Concat(start, cells(ip, orDash(hardware), note)))
		medium = append(medium, slices.Concat(start, cells(ip, cmp.Or(note, hardware))))
		narrow = append(narrow, slices.Concat(start, cells(cmp.Or(note, hardware))))
	}
	for _, rows := range [][]textLine{wide, medium, narrow} {
		if table = aligned("", rows); table[0].width() <= columns-roomForAReason {
			break
		}
	}
	return table
}

// reasonSummary gives a host's first reason, and says how many more there are.
func reasonSummary(h admin.Host) string {
	if len(h.Reasons) < 2 {
		return h.Reason
	}
	return fmt.Sprintf("%s (and %d more: see `bootd show %s`)", h.Reason, len(h.Reasons)-1, h.MAC)
}

func hardwareSummary(h *admin.Hardware) string {
	if h == nil {
		return ""
	}
	disks := "no disk"
	if h.Disks > 0 {
		disks = fmt.Sprintf("%s (%s)", amount(h.Disks, "disk"), inventory.DiskSize(h.DiskBytes))
	}
	return phrases(amount(h.Threads, "CPU"), inventory.MemorySize(h.MemoryBytes), disks)
}

func switchText(s *admin.Switch) string {
	if s == nil {
		return ""
	}
	return words(s.Name, labelled("port", s.Port))
}

func downloadText(d *admin.Download) string {
	if d == nil || d.SizeBytes <= 0 {
		return ""
	}
	return fmt.Sprintf("%d%% of %s", 100*min(d.SentBytes, d.SizeBytes)/d.SizeBytes, d.File)
}

func hostName(hostname string, mac boot.MAC) string { return cmp.Or(hostname, mac.String()) }

func (a *app) forgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget HOST",
		Short: "Drop a host with its timeline, lease and order",
		Long: "Drop a host with its timeline, lease and order. Its disks and its profile stay as they are.\n" +
			"If the machine boots from the network again, its stamp keeps it from being reinstalled.",
		Example: "  bootd forget worker-3",
	}
	show := report(cmd, func(w io.Writer, was admin.Detail) {
		say(w, "Forgot %s.", was.MAC)
		if was.Profile != "" {
			say(w, "It stays in the list until you remove %s.", was.Profile)
		}
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return show(a.client().Forget(cmd.Context(), args[0])) }
	return cmd
}
