package main

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

type checkResult struct {
	Profiles []checkedProfile `json:"profiles"`
	// Problems are faults. Warnings do not fail the check.
	Problems []site.Problem `json:"problems"`
	Warnings []site.Problem `json:"warnings"`
}

type checkedProfile struct {
	MAC      boot.MAC   `json:"mac"`
	Role     boot.Role  `json:"role"`
	Hostname string     `json:"hostname"`
	IP       netip.Addr `json:"ip"`
	File     string     `json:"file"`
}

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Validate the site's files, and exit 1 on a fault",
		Long:    "Validate the site's files, and exit 1 on a fault. It needs no running bootd and writes nothing.",
		Example: "  bootd check\n  bootd check --dir ./site --json",
		Args:    takes(0, 0),
	}
	show := report(cmd, printCheck)
	cmd.RunE = func(*cobra.Command, []string) error {
		if _, err := os.Stat(a.dir); err != nil {
			return fmt.Errorf("there is no site to check: %w: name one with --dir, or run `bootd init`", err)
		}
		result := check(a.dir)
		if err := show(result, nil); err != nil || len(result.Problems) == 0 {
			return err
		}
		return errReported
	}
	return cmd
}

func check(dir string) checkResult {
	result := checkResult{Profiles: []checkedProfile{}, Problems: []site.Problem{}, Warnings: []site.Problem{}}
	cfg, err := config.Load(dir)
	if err != nil {
		problem := site.Problem{File: config.FileName, Message: err.Error()}
		if fault, ok := errors.AsType[*yamlfile.Error](err); ok {
			problem.Line, problem.Message = fault.Line, fault.Message
		}
		// The profiles are still worth checking, as far as that needs no settings.
		result.Problems, cfg = append(result.Problems, problem), &config.Config{}
	}
	snap := site.Load(dir, cfg)
	problems := slices.Clone(snap.Problems)
	for _, p := range snap.Profiles {
		result.Profiles = append(result.Profiles, checkedProfile{p.MACs[0], p.Role, p.Hostname, p.IP, p.File})
		if !p.Role.Installs() || p.Blocked != "" {
			continue
		}
		if err := fleet.CheckIgnition(cfg, snap, p); err != nil {
			problems = append(problems, site.Problem{File: p.File, Message: err.Error(), MACs: p.MACs})
		}
	}
	for _, problem := range problems {
		if problem.Warning {
			result.Warnings = append(result.Warnings, problem)
		} else {
			result.Problems = append(result.Problems, problem)
		}
	}
	return result
}

func printCheck(w io.Writer, result checkResult) {
	for _, warning := range result.Warnings {
		printLines(w, textLine{{"warning: ", tintYellow}, {text: warning.String()}})
	}
	for _, problem := range result.Problems {
		printLines(w, tinted(tintRed, problem.String()))
	}
	say(w, "Profiles: %d. Problems: %d.", len(result.Profiles), len(result.Problems))
}
