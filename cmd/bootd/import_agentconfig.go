package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/convert/agentconfig"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

func (a *app) importAgentConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agent-config FILE",
		Short: "Make profiles from the agent-based installer's agent-config.yaml",
		Long: "Make profiles from the hosts in agent-config.yaml: names, roles, disk hints, addresses, bonds and VLANs.\n" +
			"It lists what cannot be carried over, and the lines that bootd.yaml lacks. It checks every host before it writes,\n" +
			"replaces no file, and needs no running bootd. A FILE of - is standard input.\n" +
			"A machine that gets a role installs at its next network boot, if its disk is empty or a group says `overwrite: true`.",
		Example: "  bootd import agent-config agent-config.yaml --dry-run\n  bootd import agent-config agent-config.yaml",
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would be written, and write nothing")
	cluster := cmd.Flags().String("cluster", "", "the `NAME` of the cluster that the hosts are for")
	show := report(cmd, printAgentConfigImport)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		result, err := agentconfig.Import(cmd.Context(), args[0], cmd.InOrStdin(), a.dir, strings.ToLower(*cluster), *dryRun)
		if err := show(result, err); err != nil || len(result.Problems) == 0 {
			return err
		}
		for _, problem := range result.Problems {
			say(cmd.ErrOrStderr(), "%s", &yamlfile.Error{File: args[0], Line: problem.Line, Message: problem.Message})
		}
		return errors.New("nothing was written: mend that, and import again")
	}
	return cmd
}

func printAgentConfigImport(w io.Writer, r agentconfig.Report) {
	if len(r.Leftovers) > 0 {
		say(w, "Not carried over, or different under bootd:")
		for _, l := range r.Leftovers {
			say(w, "  %s: %s", lineNumbers(l.Lines), l.Reason)
			say(w, "      To do: %s.", l.Cure)
		}
		say(w, "")
	}
	if r.Settings != "" {
		say(w, "Lines for bootd.yaml, to merge into the sections that it has:")
		for line := range strings.SplitSeq(r.Settings, "\n") {
			say(w, "%s", line)
		}
	}
	if len(r.Problems) > 0 {
		return
	}
	counts := map[agentconfig.Action]int{}
	var rows []textLine
	var exposed []boot.MAC
	for _, h := range r.Hosts {
		counts[h.Action]++
		if h.Overwrites {
			exposed = append(exposed, h.MAC)
		}
		rows = append(rows, cells(string(h.Action), h.File, string(h.Role), h.Hostname, orDash(ipText(h.IP))))
	}
	table(w, "", rows)
	say(w, "New: %d. The same already: %d. Kept, though the file differs: %d.", counts[agentconfig.Create], counts[agentconfig.Same], counts[agentconfig.Keep])
	warnOfOverwrites(w, exposed)
	switch {
	case !r.Written:
		say(w, "This was a dry run, so nothing was written.")
	case counts[agentconfig.Create] > 0:
		say(w, "A machine that has CoreOS keeps it until `bootd reinstall`. Next, run `bootd check`.")
	}
}

func lineNumbers(lines []int) string {
	list := strings.ReplaceAll(strings.Trim(fmt.Sprint(lines), "[]"), " ", ", ")
	if len(lines) == 1 {
		return "line " + list
	}
	return "lines " + list
}
