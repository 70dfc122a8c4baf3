package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/ops"
)

func (a *app) eraseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "erase [HOST...]",
		Short: "Erase a machine's disks, after removing it from its cluster",
		Long: "Erase each fixed local disk of a machine, and read it back. A host with a role is removed first, as by `bootd remove`.\n" +
			"It shows the plan and the steps first, and follows them to the end. --yes agrees to the plan as it stands." + manyHelp,
		Example: "  bootd erase worker-3\n  bootd erase worker-3 --disk S6KN0A1 --quick\n  bootd erase worker-3 --cancel",
	}
	var request admin.EraseRequest
	chosen := a.addChoice(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cancel := cmd.Flags().Bool("cancel", false, "withdraw the order, or stop the erase")
	cmd.Flags().BoolVar(&request.Quick, "quick", false, "clear only partition tables and signatures, and leave the data readable")
	cmd.Flags().StringArrayVar((*[]string)(&request.Disks), "disk", nil, "erase only the disk with this `SERIAL`, WWN or link, even a removable or shared one")
	cmd.Flags().BoolVar(&request.Force, "force", false, forceUsage)
	show := reportEach(cmd, describeErase)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if *cancel && chosen.filtered() {
			defer a.warnOfErases(cmd)
		}
		hosts, err := chosen.hosts(names)
		if err != nil {
			return err
		}
		if *cancel {
			return show(forEach(cmd.Context(), hosts, a.client().CancelErase))
		}
		if len(request.Disks) > 0 && len(hosts) > 1 {
			return usageError(cmd, errors.New("--disk is for one host"))
		}
		results, err := a.erase(cmd, hosts, request, *yes)
		if err != nil {
			return err
		}
		return show(results)
	}
	return cmd
}

// erase shows each plan, asks once, and follows the operations to their ends. Those leave
// their clusters in turn, and erase side by side.
func (a *app) erase(cmd *cobra.Command, hosts []admin.Host, request admin.EraseRequest, yes bool) ([]hostResult[ops.Progress], error) {
	client := a.client()
	turns, err := lineUp(cmd.Context(), hosts, func(ctx context.Context, mac string) (admin.Plan, error) {
		return client.PreviewErase(ctx, mac, request)
	})
	if err := cmp.Or(err, keepControlPlane(turns, request.Force)); err != nil {
		return nil, err
	}
	w, disks := cmd.ErrOrStderr(), 0
	for _, t := range turns {
		say(w, "%s is %s. An erase does this:", planTitle(t.plan), t.plan.State)
		printChanges(w, t.plan.Plan)
		printProposal(w, *t.plan.Proposal)
		disks += len(t.plan.Disks)
	}
	if !yes && !ask(cmd, fmt.Sprintf("What is on %s of %s is given up.%s", amount(disks, "disk"), amount(len(hosts), "host"), sequence(turns))) {
		return nil, errNotAgreed
	}
	results := roll[ops.Progress]{
		start: func(ctx context.Context, t turn, after string) (ops.Progress, string, error) {
			agreed := request
			agreed.Plan, agreed.After = t.plan.ID, after
			return startedOperation(client.Erase(ctx, t.MAC.String(), agreed))
		},
		// A disk that fails stops no other node, so each is followed below, whatever came of the last.
		follow: func(op ops.Progress, _ bool) (ops.Progress, error) { return op, nil },
	}.run(cmd.Context(), turns)
	for i, started := range results {
		if started.OK {
			op, err := a.followErase(cmd, *started.Result)
			results[i] = resultOf(turns[i].Host, &op, err)
		}
	}
	return results, interrupted(cmd)
}

// warnOfErases names the erases that go on. A host that is being erased has lost its role,
// so a choice that started an erase may not find it again.
func (a *app) warnOfErases(cmd *cobra.Command) {
	all, _ := a.client().Operations(cmd.Context()) // The command has failed for the same cause.
	for _, op := range all {
		if op.Open() && op.Kind == ops.KindErase && op.Error == "" {
			warn(cmd.ErrOrStderr(), "%s goes on, as the choice does not match its host: `bootd operations %s --cancel` ends it", op.Title, op.ID)
		}
	}
}

// followErase does not wait for a machine that could not be restarted.
func (a *app) followErase(cmd *cobra.Command, op ops.Progress) (ops.Progress, error) {
	op, err := a.follow(cmd, op, func(op ops.Progress) bool { return op.AwaitsMachine && op.Restart().State == ops.Failed })
	if err == nil && op.Open() {
		err = fmt.Errorf("%s; the order stands, and `bootd operations %s --watch` follows it once you have started the machine from the network", op.Restart().Note, op.ID)
	}
	return op, err
}

// describeErase gives what has become of each disk, which is the last step's note.
func describeErase(op ops.Progress) string {
	if op.State == ops.Done {
		return op.Steps[len(op.Steps)-1].Note
	}
	return string(op.State)
}
