package main

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/site"
)

// planFrom reads the checkout itself, as bootd's user may not be able to.
func (a *app) planFrom(cmd *cobra.Command, dir string, show func(admin.CheckoutPlan, error) error) error {
	checkout, err := site.ReadCheckout(dir)
	if err != nil {
		return err
	}
	plan, err := a.client().PlanCheckout(cmd.Context(), checkout)
	if err := show(plan, err); err != nil {
		return err
	}
	if slices.ContainsFunc(plan.Problems, func(p site.Problem) bool { return !p.Warning }) {
		return errors.New("the checkout has problems: mend them before you put it in force")
	}
	return nil
}

func printCheckoutPlan(w io.Writer, plan admin.CheckoutPlan) {
	if len(plan.Disks) == 0 {
		say(w, "No host would start to install, so no further disk would be changed.")
	}
	if len(plan.Disks)+len(plan.Hosts)+len(plan.Settings)+len(plan.RestartDue) == 0 {
		say(w, "No host and no setting would change.")
	}
	for _, p := range plan.Disks {
		if p.State == boot.StatePending {
			say(w, "%s would start to install:", planTitle(p))
		} else {
			say(w, "%s would be %s, and then needs no order for this:", planTitle(p), p.State)
		}
		printChanges(w, p.Plan)
		if p.Confirm && p.Blind {
			say(w, "  %s", destroysWithoutOrder)
		} else if !p.Blind {
			say(w, "  %s", losses(p.Plan))
		}
	}
	var holds, drift, keys, hosts, settings, problems, kept []textLine
	for _, h := range plan.Hosts {
		name := hostName(h.Hostname, h.MAC)
		for _, reason := range h.Reasons {
			holds = append(holds, cells(name, string(h.State), reason.String()))
		}
		for _, text := range h.Drift {
			drift = append(drift, cells(name, text))
		}
		for _, k := range h.Keys {
			keys = append(keys, cells(name, k.Key, cmp.Or(k.From, "(none)")+" -> "+cmp.Or(k.To, "(none)")))
		}
		if h.Config {
			keys = append(keys, cells(name, "config", "its Ignition config, script, network or another key changes"))
		}
		if text := comingAndGoing(h); text != "" {
			hosts = append(hosts, cells(name, h.MAC.String(), text))
		}
	}
	for _, key := range plan.Settings {
		settings = append(settings, cells(key+" changes"))
	}
	if len(plan.RestartDue) > 0 {
		settings = append(settings, cells("Not in force until bootd is restarted: "+strings.Join(plan.RestartDue, ", ")))
	}
	for _, p := range plan.Problems {
		if p.Warning {
			problems = append(problems, cells("warning: "+p.String()))
		} else {
			problems = append(problems, cells(p.String()))
		}
	}
	for _, file := range plan.Kept {
		kept = append(kept, cells(file))
	}
	section(w, "New holds and other reasons", holds)
	section(w, "New drift, which stays until a reinstall", drift)
	section(w, "Names, addresses and other keys", keys)
	section(w, "Hosts", hosts)
	section(w, "Settings", settings)
	section(w, "Problems", problems)
	section(w, "Ignored by Git, so taken from the running site", kept)
}

func comingAndGoing(h ops.HostChange) string {
	switch {
	case h.Profile == "added":
		return "gets a profile, and would be " + string(h.State)
	case h.Profile == "removed" && h.State.Installed():
		return "loses its profile, and stays installed"
	case h.Profile == "removed":
		return "loses its profile, and would be " + cmp.Or(string(h.State), "gone")
	case h.Was != h.State:
		return "is " + string(h.Was) + ", and would be " + string(h.State)
	}
	return ""
}
