package main

import (
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/agent/agentbin"
	"github.com/bootd/bootd/internal/doctor"
)

var doctorTints = map[doctor.State]tint{
	doctor.Passed: tintGreen, doctor.Next: tintCyan, doctor.Warning: tintYellow, doctor.Failed: tintRed,
}

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find what would stop a boot, and say how to mend it",
		Long: "Find what would stop a boot, and say how to mend it. It works with bootd stopped or running, changes nothing,\n" +
			"and exits 1 on a fault. Only root can read the firewall, so run it as root.",
		Example: "  sudo bootd doctor\n  sudo bootd doctor --interface eth1 --json",
	}
	iface := cmd.Flags().String("interface", "", "the interface on the PXE VLAN, in place of the one in bootd.yaml")
	noProbe := cmd.Flags().Bool("no-probe", false, "send no DHCP request, and so do not look for other servers")
	show := report(cmd, printDoctor)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir, err := filepath.Abs(a.dir)
		if err != nil {
			return err
		}
		found, err := doctor.Examine(cmd.Context(), doctor.Options{
			Dir: dir, Interface: *iface, Service: a.service(), NoProbe: *noProbe, Now: time.Now,
			Agent: func(arch boot.Arch) ([]byte, error) { return agentbin.Get(string(arch)) },
		})
		if err := show(found, err); err != nil || found.OK {
			return err
		}
		return errReported
	}
	return cmd
}

// service gives bootd.service if it is installed and this is its site, or else nil.
func (a *app) service() doctor.Service {
	if dir, _ := filepath.Abs(a.dir); dir != defaultDir {
		return nil
	}
	return doctor.FindService()
}

func printDoctor(w io.Writer, found doctor.Report) {
	var rows []textLine
	count := map[doctor.State]int{}
	for _, c := range found.Checks {
		var lines []string
		if c.Detail != "" {
			lines = append(lines, c.Detail)
		}
		for _, f := range c.Findings {
			count[f.State]++
			lines = append(lines, f.Cause, "  -> "+f.Cure)
		}
		head := append(tinted(doctorTints[c.State], string(c.State)), span{text: c.Name})
		for _, line := range lines {
			rows, head = append(rows, append(head, span{text: line})), cells("", "")
		}
	}
	table(w, "", rows)
	verdict := "Nothing was found that stops a boot."
	if !found.OK {
		verdict = "Mend the faults, and run `bootd doctor` again."
	}
	fmt.Fprintln(w)
	say(w, "Faults: %d. Warnings: %d. %s", count[doctor.Failed], count[doctor.Warning], verdict)
}
