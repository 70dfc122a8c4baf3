package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/inventory"
)

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [HOST...]",
		Short: "Show what the files as they stand would do to each disk",
		Long: "Show what the files as they stand would do to each disk, and change nothing. With no HOST it shows every host\n" +
			"that is to be installed. For an installed HOST it shows what `bootd reinstall` would do.\n" +
			"With --from it shows what another copy of the files, such as a Git checkout, would change on the running site.",
		Example: "  bootd plan\n  bootd plan worker-3 --json\n  bootd plan --from ~/site",
	}
	show := report(cmd, func(w io.Writer, plans []admin.Plan) { printPlans(w, plans, cmd.Flags().NArg() > 0) })
	from := cmd.Flags().String("from", "", "compare the checkout in `DIR` with the running site")
	showCheckout := report(cmd, printCheckoutPlan)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if cmd.Flags().Changed("from") {
			if len(names) > 0 || *from == "" {
				return usageError(cmd, errors.New("--from takes a directory, and is for the whole site: name no host"))
			}
			return a.planFrom(cmd, *from, showCheckout)
		}
		if len(names) == 0 {
			return show(a.client().Plans(cmd.Context()))
		}
		var plans []admin.Plan
		for _, name := range names {
			plan, err := a.client().Plan(cmd.Context(), name)
			if err != nil {
				return err
			}
			plans = append(plans, plan)
		}
		return show(plans, nil)
	}
	return cmd
}

// printPlans only counts the hosts that stay as they are, unless they were named.
func printPlans(w io.Writer, plans []admin.Plan, named bool) {
	shown := plans
	if !named {
		shown = slices.DeleteFunc(slices.Clone(plans), needsOrder)
	}
	for i, plan := range shown {
		if i > 0 {
			say(w, "")
		}
		if needsOrder(plan) {
			say(w, "%s is %s, and stays as it is. `bootd reinstall` would do this:", planTitle(plan), plan.State)
		} else {
			say(w, "%s is %s. Its install would do this:", planTitle(plan), plan.State)
		}
		if plan.State != boot.StateHeld {
			printChanges(w, plan.Plan)
			continue
		}
		printDiskChanges(w, plan.Plan)
		for _, reason := range condition.CuresOnce(plan.Reasons) {
			say(w, "  It is held: %s", reason)
		}
	}
	if len(shown) == 0 {
		say(w, "No host is to be installed, so no disk would be changed.")
	}
	if rest := len(plans) - len(shown); rest > 0 {
		say(w, "Left alone until `bootd reinstall`: %s.", amount(rest, "host"))
	}
}

func needsOrder(plan admin.Plan) bool {
	return plan.State.Installed() || plan.State == boot.StateFailed
}

func planTitle(plan admin.Plan) string {
	if plan.Hostname == "" {
		return plan.MAC.String()
	}
	return plan.Hostname + " (" + plan.MAC.String() + ")"
}

// printChanges is how every command shows a plan.
func printChanges(w io.Writer, plan host.Plan) {
	printDiskChanges(w, plan)
	if plan.Blocker != "" {
		say(w, "  It cannot start yet: %s", plan.Blocker)
	}
}

func printDiskChanges(w io.Writer, plan host.Plan) {
	if machine := phrases(plan.Machine.Product, labelled("serial", plan.Machine.Serial)); machine != "" {
		say(w, "  Machine: %s", machine)
	}
	for _, change := range plan.Disks {
		say(w, "  %s: %s", change.Name, phrases(inventory.DiskSize(change.SizeBytes), change.Model, labelled("serial", change.Serial)))
		holds := textLine{{text: "holds"}, {text: change.Holds}}
		if change.Destroys {
			holds[1].tint = tintRed
		}
		table(w, "    ", []textLine{holds, cells("plan", change.Effect)})
	}
	switch {
	case plan.Blind:
		say(w, "  bootd has not read its disks. An order covers only its own stamped install and empty disks.")
	case plan.Blocker == "" && plan.Erase != "":
		say(w, "  The erase changes no other disk.")
	case plan.Blocker == "":
		say(w, "  The install changes no other disk.")
	}
	for _, warning := range plan.Warnings {
		say(w, "  Warning: %s", warning)
	}
}

// losses words the question's warning for a plan that has just been printed.
func losses(plan host.Plan) string {
	var names []string
	for _, change := range plan.Disks {
		if change.Destroys {
			names = append(names, change.Name)
		}
	}
	switch {
	case plan.Blind:
		return "Its own install is lost."
	case len(names) == 0:
		return "No data is lost."
	}
	return "What is on " + phrases(names...) + " is given up."
}

const destroysWithoutOrder = "This profile lets the machine destroy data when it starts, and needs no order for that."

// confirmSaves asks, on a terminal, about all the hosts that would lose data by a
// change to their profiles. It gives the ID of each plan that was agreed to.
func confirmSaves(cmd *cobra.Command, yes bool, names []string, preview func(name string) (admin.Plan, error)) (map[string]admin.PlanID, error) {
	agreed := map[string]admin.PlanID{}
	if yes || !isTerminal(cmd.InOrStdin()) {
		return agreed, nil
	}
	for _, name := range names {
		plan, err := preview(name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if plan.Confirm {
			agreed[name] = plan.ID
			printEndangered(cmd.ErrOrStderr(), plan)
		}
	}
	if len(agreed) > 0 && !ask(cmd, destroysWithoutOrder) {
		return nil, errNotSaved
	}
	return agreed, nil
}

func printEndangered(w io.Writer, plan admin.Plan) {
	switch {
	case plan.Blind && plan.Script:
		say(w, "%s would get its own script at every boot, and bootd has not read its disks. The script may write any of them.", planTitle(plan))
	case plan.Blind:
		say(w, "%s would have `overwrite: true`, and bootd has not read its disks. Those that its profile chooses are erased.", planTitle(plan))
	default:
		say(w, "With this profile, %s would do this:", planTitle(plan))
		printChanges(w, plan.Plan)
	}
}
